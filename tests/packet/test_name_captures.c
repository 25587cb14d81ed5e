/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* Recorded traffic in the real program. Each capture has a file of the names that it carries. */

#include <glob.h>
#include <pcap/pcap.h>

#include "base/buffer.h"
#include "base/scope.h"
#include "support/wire.h"

struct expectation {
	struct bg_buffer events, rules, look_alikes;
};

/* A line is a frame number, a protocol, a name, and a path or "-". */
static void expect_line(struct expectation *expected, char *line)
{
	const char *protocol = (strsep(&line, "\t"), strsep(&line, "\t"));
	const char *name = strsep(&line, "\t"), *path = strsep(&line, "\n");
	char text[2 * BG_URL_MAX];
	struct bg_error err;
	struct bg_rule key;

	snprintf(text, sizeof(text), "%s%s", name, *path == '-' ? "" : path);
	assert_int_equal(bg_key_parse(&key, text, strlen(text), &err), 0);
	bg_buffer_printf(&expected->events, "%s %s\n", protocol, key.text);
	bg_buffer_printf(&expected->rules, "%s ", *name == '[' ? text : name);
	if (*name != '[' && strlen(name) < 60)
		bg_buffer_printf(&expected->look_alikes, "x%s %sx ", name, name);
}

static void forget_flows(const struct rig *rig)
{
	struct bg_array_map sets;
	struct bg_error err;

	assert_int_equal(bg_array_map_open(&sets,
					   dup(bg_datapath_map(rig->datapath, "bg_n_flow_sets")),
					   &err),
			 0);
	memset(sets.data, 0, sets.size);
	bg_array_map_close(&sets);
}

/* The events without their action. */
static const char *play(void **state, const char *capture, enum bg_action action, const char *rules)
{
	static struct bg_buffer found;
	static struct frame frame;
	char error[PCAP_ERRBUF_SIZE];
	struct rig *rig = wire_reset(state);
	pcap_t *pcap = pcap_open_offline(capture, error);
	struct pcap_pkthdr *header;
	const u_char *bytes;

	assert_non_null(pcap);
	forget_flows(rig);
	rig_add_list(rig, action, rules);
	rig_load(rig);
	found.length = 0;
	while (pcap_next_ex(pcap, &header, &bytes) == 1) {
		assert_in_range(header->caplen, 14, FRAME_MAX);
		memcpy(frame.bytes, bytes, frame.length = header->caplen);
		rig_run(rig, BG_HOOK_XDP, &frame);
		for (const char *line = wire_events(); *line; line = strchr(line, '\n') + 1)
			bg_buffer_printf(&found, "%.*s\n", (int)strcspn(line + 5, "\n"), line + 5);
	}
	pcap_close(pcap);
	return bg_buffer_string(&found);
}

static void check_capture(void **state, const char *labels)
{
	bg_autofree char *line = NULL, *capture = NULL;
	struct expectation expected = {0};
	FILE *file = fopen(labels, "r");
	size_t size = 0;

	assert_non_null(file);
	while (getline(&line, &size, file) > 0)
		expect_line(&expected, line);
	fclose(file);
	assert_true(asprintf(&capture, "%.*s.pcap", (int)(strrchr(labels, '.') - labels), labels) >
		    0);
	for (enum bg_action action = BG_FLAG; action <= BG_DROP; action++)
		assert_string_equal(play(state, capture, action, bg_buffer_string(&expected.rules)),
				    bg_buffer_string(&expected.events));
	assert_string_equal(play(state, capture, BG_DROP, bg_buffer_string(&expected.look_alikes)),
			    "");
	bg_buffer_free(&expected.events);
	bg_buffer_free(&expected.rules);
	bg_buffer_free(&expected.look_alikes);
}

static void every_name_is_found_once_and_no_look_alike(void **state)
{
	bg_scoped(globfree) glob_t found = {0};

	if (glob("../shared/captures/*.expect", 0, NULL, &found))
		skip();
	/* QUIC needs the daemon. */
	for (size_t i = 0; i < found.gl_pathc; i++)
		if (!strstr(found.gl_pathv[i], "quic"))
			check_capture(state, found.gl_pathv[i]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_name_is_found_once_and_no_look_alike),
	};

	return cmocka_run_group_tests(tests, wire_setup, wire_teardown);
}
