/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/*
 * The thread that answers the kernel about QUIC. It shares no lock and no table with the rest of
 * the daemon, because the kernel does the lookup, so no push or batch of bans can hold it up.
 */

#include "kernel/quic_port.h"
#include "quic/tracker.h"

struct bg_quic_options {
	/* As in struct bg_quic_service. */
	bool pass_when_down;
	/* XDP may be shown frames whose VLAN tag was taken off, which cannot be sent on. */
	bool xdp_hides_tags;
};

struct bg_quic_worker;

int bg_quic_worker_new(struct bg_quic_worker **worker, struct bg_error *err);
/* The kernel learns at once that nobody answers. */
void bg_quic_worker_free(struct bg_quic_worker *worker);

/*
 * Call it for each new datapath, before its programs are attached. The thread runs only while the
 * datapath has names. After a failure it goes on with the one before.
 */
int bg_quic_worker_serve(struct bg_quic_worker *worker, const struct bg_datapath *datapath,
			 struct bg_error *err);
void bg_quic_worker_configure(struct bg_quic_worker *worker, struct bg_quic_options options);

uint64_t bg_quic_worker_count(const struct bg_quic_worker *worker, enum bg_quic_counter counter);
