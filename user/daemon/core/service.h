/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* What the daemon owes the system that runs it. */

#include "base/error.h"
#include <stdbool.h>

/*
 * For good, and for the programs that it starts. With `awaits_port` it keeps the right to listen on
 * a port below 1024. Capabilities belong to a thread, so the first call must come before there is
 * a second thread. A later call affects the caller and the threads that it then starts.
 */
int bg_service_drop_capabilities(bool awaits_port, struct bg_error *err);
/* Sends a line such as "READY=1" to the service manager, if one is listening. */
void bg_service_notify(const char *state);
