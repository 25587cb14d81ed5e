/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

#include "kernel/datapath.h"

/*
 * Tells the programs who started the UDP connections that are already running with addresses
 * that `policy` lists in one direction. The programs only learn of those that they see start.
 */
int bg_connections_seed(const struct bg_datapath *datapath, const struct bg_image *image,
			const struct bg_policy *policy, struct bg_error *err);
