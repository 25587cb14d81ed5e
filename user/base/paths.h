/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

#include <limits.h>
#include <sys/un.h>

#include "base/error.h"

struct bg_path {
	char text[PATH_MAX];
};

/* /etc/bloomgate, /var/lib/bloomgate and /run/bloomgate, or BLOOMGATE_DIR for all three. */
enum bg_place { BG_PLACE_CONFIG, BG_PLACE_STATE, BG_PLACE_RUN };

struct bg_path bg_path(enum bg_place place, const char *format, ...) bg_printf(2, 3);

#define BG_SOCKET_NAME "bloomgate.sock"

/* A path too long for an address goes through its directory: close the result after using it. */
int bg_socket_address(struct sockaddr_un *address);

/* One of our programs: beside the running one, or where `make install` puts it. */
struct bg_path bg_program_path(const char *name);
