/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* The daemon's end of the kernel's QUIC path. It stays usable after its datapath is freed. */

#include "datapath/parse/quic.h"
#include "kernel/datapath.h"

struct bg_quic_port;

/* A negative result ends bg_quic_port_drain() early. */
typedef int bg_quic_reader(void *context, void *record, size_t size);

/* The datapath must have names. */
int bg_quic_port_open(struct bg_quic_port **port, const struct bg_datapath *datapath,
		      bg_quic_reader *reader, void *context, struct bg_error *err);
void bg_quic_port_close(struct bg_quic_port *port);

/* Readable while records wait. */
int bg_quic_port_fd(const struct bg_quic_port *port);
void bg_quic_port_drain(struct bg_quic_port *port);
/* Runs quic_lookup. */
uint32_t bg_quic_port_look_up(const struct bg_quic_port *port,
			      const struct bg_quic_finding *finding);
struct bg_quic_service *bg_quic_port_service(const struct bg_quic_port *port);

struct bg_quic_stats bg_quic_kernel_stats(const struct bg_datapath *datapath);
