/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* The first thing that the programs need and the kernel lacks, or NULL. Needs root. */
const char *bg_kernel_missing_feature(void);
