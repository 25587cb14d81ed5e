/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* What the daemon owes the system that runs it. */

#include "base/error.h"

/* For good, and for the programs that it starts. Call it before there is a second thread. */
int bg_service_drop_capabilities(struct bg_error *err);
/*
 * From the one call to the other, the right to listen on a port below 1024 is kept. Capabilities
 * belong to a thread, so threads that start in between keep it for as long as they run.
 */
void bg_service_await_port(void);
void bg_service_have_port(void);
/* Sends a line such as "READY=1" to the service manager, if one is listening. */
void bg_service_notify(const char *state);
