/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* The counters of the kernel's name parsers. */

#include "daemon/enforce/active.h"

/* Its part is the struct bg_active. */
extern const struct bg_module bg_names_report;
