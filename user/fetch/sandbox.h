/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/* Gives up root and every capability for good, and ends this process when `parent` ends. */
int bg_sandbox_enter(pid_t parent, struct bg_error *err);
