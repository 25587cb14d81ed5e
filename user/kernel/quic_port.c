/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "kernel/quic_port.h"

#include <bpf/bpf.h>
#include <fcntl.h>

#include "base/scope.h"
#include "kernel/object.h"

struct bg_quic_port {
	int lookup, ring_map;
	struct ring_buffer *ring;
	struct bg_array_map service;
};

void bg_quic_port_close(struct bg_quic_port *port)
{
	if (!port)
		return;
	ring_buffer__free(port->ring);
	bg_array_map_close(&port->service);
	bg_close(&port->ring_map);
	bg_close(&port->lookup);
	free(port);
}

static void release(struct bg_quic_port **port)
{
	bg_quic_port_close(*port);
}

static int open_map(const struct bg_datapath *datapath, const char *name)
{
	return fcntl(bg_datapath_map(datapath, name), F_DUPFD_CLOEXEC, 3);
}

int bg_quic_port_open(struct bg_quic_port **port, const struct bg_datapath *datapath,
		      bg_quic_reader *reader, void *context, struct bg_error *err)
{
	bg_scoped(release) struct bg_quic_port *made = calloc(1, sizeof(*made));
	int rc;

	if (!made)
		return bg_fail_memory(err);
	made->ring_map = open_map(datapath, "bg_n_quic_ring");
	made->lookup = bg_datapath_open_quic_lookup(datapath, err);
	if (made->lookup < 0)
		return made->lookup;
	rc = bg_array_map_open(&made->service, open_map(datapath, "bg_n_quic_serve"), err);
	if (rc)
		return rc;
	made->ring = ring_buffer__new(made->ring_map, reader, context, NULL);
	if (!made->ring)
		return bg_fail_errno(err, "cannot read the kernel's QUIC records");
	*port = bg_move(&made);
	return 0;
}

int bg_quic_port_fd(const struct bg_quic_port *port)
{
	return ring_buffer__epoll_fd(port->ring);
}

void bg_quic_port_drain(struct bg_quic_port *port)
{
	ring_buffer__consume(port->ring);
}

uint32_t bg_quic_port_look_up(const struct bg_quic_port *port,
			      const struct bg_quic_finding *finding)
{
	LIBBPF_OPTS(bpf_test_run_opts, run, .data_in = finding, .data_size_in = sizeof(*finding));

	return bpf_prog_test_run_opts(port->lookup, &run) ? 0 : run.retval;
}

struct bg_quic_service *bg_quic_port_service(const struct bg_quic_port *port)
{
	return port->service.data;
}

struct bg_quic_stats bg_quic_kernel_stats(const struct bg_datapath *datapath)
{
	struct bg_quic_stats stats;

	bg_datapath_sum(datapath, "bg_n_quic_stats", 0, &stats, sizeof(stats));
	return stats;
}
