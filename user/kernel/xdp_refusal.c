/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "kernel/xdp_refusal.h"

#include <string.h>

int bg_xdp_explain(int rc, enum bg_xdp_mode mode, struct bg_error *err)
{
	if (rc == -EBUSY || rc == -EEXIST)
		return bg_fail(err, -EBUSY, "another program holds the XDP hook");
	if (rc == -EOPNOTSUPP && mode == BG_XDP_NATIVE)
		return bg_fail(err, rc, "the driver has no native XDP");
	if (rc == -ERANGE)
		return bg_fail(err, rc, "the MTU is too large for XDP here");
	return bg_fail(err, rc, "%s XDP was refused: %s",
		       mode == BG_XDP_NATIVE ? "native" : "generic", strerror(-rc));
}
