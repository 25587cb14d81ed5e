/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* Logs events while the configuration asks for it, at a rate that cannot fill a disk. */

#include "daemon/events/events.h"

int bg_event_log_new(struct bg_core *core, struct bg_events *events, struct bg_error *err);
