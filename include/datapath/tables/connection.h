/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

#include "datapath/base/address.h"

/* A key of map bg_connections. Its value is when it was last seen, on the coarse monotonic clock.
 */
struct bg_connection {
	struct bg_address starter, responder;
	__u16 starter_port, responder_port;
	__u16 family, protocol;
};
