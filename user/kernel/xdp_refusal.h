/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

#include "kernel/attach.h"

/* Puts a driver's or libxdp's refusal into words. For use within kernel/. */
int bg_xdp_explain(int rc, enum bg_xdp_mode mode, struct bg_error *err);
