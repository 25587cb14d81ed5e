/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "kernel/quic_port.h"

#include <bpf/bpf.h>
#include <fcntl.h>

#include "base/scope.h"
#include "kernel/object.h"

struct bg_quic_port {
	struct bpf_object *object;
	int lookup;
	struct ring_buffer *ring;
	struct bg_array_map service;
};

void bg_quic_port_close(struct bg_quic_port *port)
{
	if (!port)
		return;
	ring_buffer__free(port->ring);
	bg_array_map_close(&port->service);
	bg_object_close(&port->object);
	free(port);
}

static void release(struct bg_quic_port **port)
{
	bg_quic_port_close(*port);
}

static int load_lookup(struct bg_quic_port *port, const struct bg_datapath *datapath,
		       struct bg_error *err)
{
	struct bpf_program *filter, *lookup;
	int rc = bg_datapath_open_object(datapath, BG_HOOK_TC_INGRESS, &port->object, &filter, err);

	if (rc)
		return rc;
	lookup = bpf_object__find_program_by_name(port->object, "quic_lookup");
	bpf_program__set_autoload(filter, false);
	bpf_program__set_autoload(lookup, true);
	rc = bg_object_load(port->object, err);
	port->lookup = bpf_program__fd(lookup);
	return rc;
}

static int map_of(const struct bg_quic_port *port, const char *name)
{
	return bpf_object__find_map_fd_by_name(port->object, name);
}

int bg_quic_port_open(struct bg_quic_port **port, const struct bg_datapath *datapath,
		      bg_quic_reader *reader, void *context, struct bg_error *err)
{
	bg_scoped(release) struct bg_quic_port *made = calloc(1, sizeof(*made));
	int rc;

	if (!made)
		return bg_fail_memory(err);
	rc = load_lookup(made, datapath, err)
		     ?: bg_array_map_open(
				&made->service,
				fcntl(map_of(made, "bg_n_quic_serve"), F_DUPFD_CLOEXEC, 3), err);
	if (rc)
		return rc;
	made->ring = ring_buffer__new(map_of(made, "bg_n_quic_ring"), reader, context, NULL);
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
