/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* Streams a pcap or pcapng file as Ethernet frames. A process without privileges parses it. */

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/types.h>

#include "kernel/replica.h"

struct bg_capture {
	const char *label;
	pid_t parser;
	FILE *frames;
	/* The frame that was read last. They count from 1, as in Wireshark. */
	uint64_t number;
	struct bg_captured {
		/* Microseconds since 1970. */
		int64_t time;
		uint32_t length;
		/* The capture holds only its start. */
		uint16_t cut_short;
		/* There are no more frames. The bytes are a message if that is an error. */
		uint16_t is_end;
	} frame;
	uint8_t bytes[BG_REPLICA_FRAME_MAX];
};

/* It forks, so call it before opening anything that the parser must not have. "-" is stdin. */
int bg_capture_open(struct bg_capture *capture, const char *path, struct bg_error *err);
/* 1 for a frame, 0 at the end. */
int bg_capture_next(struct bg_capture *capture, struct bg_error *err);
void bg_capture_close(struct bg_capture *capture);
