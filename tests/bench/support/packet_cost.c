/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "bench/support/packet_cost.h"

#include <bpf/bpf.h>
#include <err.h>
#include <libgen.h>
#include <limits.h>
#include <linux/pkt_cls.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "base/scope.h"
#include "bench/support/quiet_time.h"

/*
 * Contenders take turns, so that all meet the same noise. A turn has many slices, so that each
 * contender has the caches to itself for most of it.
 */
enum { ROUNDS = 5, TURN_SLICES_MIN = 16, TURN_SLICES = DRIVER_STAMPS - 1 };
enum { TURN_NS = 80 * 1000 * 1000, CHECKED_PACKETS = 2000, LOOPBACK_IFINDEX = 1 };

struct driver {
	enum bg_hook hook;
	const struct traffic *traffic;
	struct bpf_object *object;
	struct driver_state *state;
	int program, empty;
};

struct slices {
	int64_t nanoseconds[ROUNDS * TURN_SLICES];
	size_t count;
};

struct rig *bench_rig_new(void)
{
	void *rig;

	if (rig_setup(&rig))
		errx(1, "out of memory");
	return rig;
}

void bench_rig_load(struct rig *rig)
{
	static const char *const protected[] = {
		BENCH_HOST4,         "198.18.0.254",      "198.18.0.53",
		"127.0.0.0/8",       "169.254.0.0/16",    BENCH_HOST6,
		"2001:db8:ffff::fe", "2001:db8:ffff::53", "::1",
		"fe80::/10",         "ff02::/16"};

	rig_load(rig);
	/* Test runs come from the loopback device. Slot 0 is the one that the rig reads. */
	bg_datapath_control(rig->datapath)->links[LOOPBACK_IFINDEX].ifindex = LOOPBACK_IFINDEX;
	for (size_t i = 0; i < bg_count_of(protected); i++)
		rig_mark(rig, BG_IS_PROTECTED, protected[i], BG_FOREVER);
	rig_mark(rig, BG_IS_ON_LINK, "198.18.0.0/24", BG_FOREVER);
	rig_mark(rig, BG_IS_ON_LINK, "2001:db8:ffff::/64", BG_FOREVER);
}

void bench_rig_free(struct rig *rig)
{
	rig_teardown((void **)&rig);
}

struct bpf_object *bench_object_open(const char *name)
{
	char self[PATH_MAX], path[2 * PATH_MAX];
	struct bpf_object *object;

	if (!realpath("/proc/self/exe", self))
		err(1, "cannot find this program");
	snprintf(path, sizeof(path), "%s/../../bpf/tests/bench/%s.bpf.o", dirname(self), name);
	object = bpf_object__open(path);
	if (!object)
		err(1, "cannot open %s", path);
	return object;
}

int bench_program(const struct bpf_object *object, const char *name)
{
	return bpf_program__fd(bpf_object__find_program_by_name(object, name));
}

static void *map_memory(const struct bpf_object *object, const char *name, size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED,
			    bpf_object__find_map_fd_by_name(object, name), 0);

	if (memory == MAP_FAILED)
		err(1, "cannot map the driver's %s", name);
	return memory;
}

static struct driver load_driver(enum bg_hook hook, const struct traffic *traffic)
{
	struct bpf_object *object = bench_object_open("driver");
	struct bpf_map *pool = bpf_object__find_map_by_name(object, "pool");
	struct driver_config config = {.key_count = traffic->key_count};
	bool xdp = hook == BG_HOOK_XDP;
	size_t size;

	for (int i = 0; i < DRIVER_SPANS; i++) {
		config.spans[i] = traffic->spans[i];
		config.key_size += config.spans[i].length;
		if (config.spans[i].length % 4 || config.spans[i].length > DRIVER_SPAN_MAX)
			errx(1, "a span is a multiple of 4 bytes, up to %d", DRIVER_SPAN_MAX);
	}
	size = config.key_size * traffic->key_count;
	bpf_program__set_autoload(
		bpf_object__find_program_by_name(object, xdp ? "tc_driver" : "xdp_driver"), false);
	if (bpf_map__set_value_size(pool, roundup(size, 8)) ||
	    bpf_map__set_initial_value(bpf_object__find_map_by_name(object, ".rodata.config"),
				       &config, sizeof(config)) ||
	    bpf_object__load(object))
		err(1, "cannot load the driver (BLOOMGATE_DEBUG=1 shows why)");
	munmap(memcpy(map_memory(object, "pool", size), traffic->keys, size), size);
	return (struct driver){hook,
			       traffic,
			       object,
			       map_memory(object, ".bss", sizeof(struct driver_state)),
			       bench_program(object, xdp ? "xdp_driver" : "tc_driver"),
			       bench_program(object, xdp ? "xdp_empty" : "tc_empty")};
}

static void close_driver(struct driver *driver)
{
	munmap(driver->state, sizeof(*driver->state));
	bpf_object__close(driver->object);
}

static void choose(const struct driver *driver, const struct contender *contender)
{
	int program = contender->program, slot = 0;
	struct bg_error error;

	if (contender->rig)
		program = bg_datapath_program(contender->rig->datapath, driver->hook, &error);
	if (contender->rig && program < 0)
		errx(1, "%s", error.message);
	if (bpf_map_update_elem(bpf_object__find_map_fd_by_name(driver->object, "subject"), &slot,
				&program, BPF_ANY))
		err(1, "%s: cannot be called by the driver", contender->name);
}

/* Whether the last packet was passed. */
static bool run(const struct driver *driver, int packets)
{
	LIBBPF_OPTS(bpf_test_run_opts, options, .data_in = driver->traffic->frame->bytes,
		    .data_size_in = driver->traffic->frame->length, .repeat = packets);

	if (bpf_prog_test_run_opts(driver->program, &options))
		err(1, "cannot run the driver");
	if ((int)options.retval < TC_ACT_UNSPEC)
		errx(1, "a span lies outside the frame");
	if (driver->hook == BG_HOOK_XDP)
		return options.retval == XDP_PASS;
	return (int)options.retval <= TC_ACT_OK;
}

void packets_send_all(enum bg_hook hook, const struct traffic *traffic, struct rig *rig)
{
	bg_scoped(close_driver) struct driver driver = load_driver(hook, traffic);

	choose(&driver, &(struct contender){"bloomgate", rig});
	run(&driver, (int)traffic->key_count);
}

static void check_verdicts(const struct driver *driver, const struct contender *contender)
{
	choose(driver, contender);
	for (int i = 0; i < CHECKED_PACKETS; i++)
		if (run(driver, 1) != (driver->traffic->verdict != BG_DROP))
			errx(1, "%s: wrong verdict on packet %d", contender->name, i);
}

static uint64_t counted(const struct driver *driver, const struct rig *rig)
{
	return rig_counters(rig, driver->hook == BG_HOOK_TC_EGRESS)
		.verdicts[driver->traffic->verdict]
		.packets;
}

static double cost_of(struct slices *slices)
{
	return (double)quiet_time(slices->nanoseconds, slices->count) / DRIVER_SLICE_PACKETS;
}

static void take_turn(const struct driver *driver, const struct contender *contender,
		      struct slices *slices)
{
	int count = slices->count ? (int)(TURN_NS / cost_of(slices) / DRIVER_SLICE_PACKETS) : 0;
	const __u64 *stamps = driver->state->stamps;
	uint64_t expected;
	int packets;

	count = MIN(MAX(count, TURN_SLICES_MIN), TURN_SLICES);
	packets = count * DRIVER_SLICE_PACKETS + 1;
	expected = contender->rig ? counted(driver, contender->rig) + packets : 0;
	choose(driver, contender);
	driver->state->packets = 0;
	run(driver, packets);
	for (int i = 0; i < count; i++)
		slices->nanoseconds[slices->count++] = (int64_t)(stamps[i + 1] - stamps[i]);
	if (contender->rig && counted(driver, contender->rig) != expected)
		errx(1, "%s: %llu packets got the wrong verdict", contender->name,
		     (unsigned long long)(expected - counted(driver, contender->rig)));
}

void packet_costs_measure(enum bg_hook hook, const struct traffic *traffic,
			  struct contender *contenders, size_t count)
{
	bg_scoped(close_driver) struct driver driver = load_driver(hook, traffic);
	struct contender empty = {"the empty program", .program = driver.empty};
	bg_autofree struct slices *slices = calloc(count + 1, sizeof(*slices));

	if (!slices)
		errx(1, "out of memory");
	for (size_t i = 0; i < count; i++)
		check_verdicts(&driver, &contenders[i]);
	for (int round = 0; round < ROUNDS; round++)
		for (size_t i = 0; i <= count; i++)
			take_turn(&driver, i < count ? &contenders[i] : &empty, &slices[i]);
	for (size_t i = 0; i < count; i++)
		contenders[i].nanoseconds = cost_of(&slices[i]) - cost_of(&slices[count]);
}

void packet_costs_print(const struct contender *contenders, size_t count)
{
	for (size_t i = 0; i < count; i++)
		printf("%s\"%s\": %.2f", i ? ", " : "{", contenders[i].name,
		       contenders[i].nanoseconds);
	puts("}");
	fflush(stdout);
}
