/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <getopt.h>
#include <malloc.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/log.h"
#include "base/paths.h"
#include "config/config.h"
#include "daemon/config_keeper.h"
#include "daemon/core/service.h"
#include "daemon/core/state.h"
#include "daemon/doctor/doctor.h"
#include "daemon/enforce/interfaces.h"
#include "daemon/sources/refresh.h"
#include "fleet/keys.h"
#include "http/http.h"

static const char usage[] =
	"usage: bloomgated [OPTION]...\n"
	"Enforces bloomgate's lists in the kernel. Filtering goes on when it stops.\n\n"
	"  -c, --config FILE        read this file, not /etc/bloomgate/bloomgate.conf\n"
	"  -i, --interface IFACE    attach to it and remember it; may be a pattern, and repeated\n"
	"      --mode MODE          auto (the default), native, generic or tc\n"
	"      --metrics ADDR:PORT  where to serve /metrics (127.0.0.1:9827), or 'off'\n"
	"      --check-config       check the configuration and exit\n"
	"      --detach PATTERN     what 'bloomgate detach' runs when the daemon is down\n"
	"      --doctor STATE       what 'bloomgate doctor' runs; the daemon is running or stopped\n"
	"      --keygen FILE        what 'bloomgate fleet keygen' runs\n"
	"  -V, --version\n"
	"  -h, --help\n";

struct arguments {
	const char *config, *mode, *metrics, *detach, *doctor, *keygen;
	json_t *interfaces;
	bool check_config;
};

static int parse_arguments(struct arguments *arguments, int argc, char **argv, struct bg_error *err)
{
	static const struct option options[] = {
		{"config", required_argument, NULL, 'c'},
		{"interface", required_argument, NULL, 'i'},
		{"mode", required_argument, NULL, 'm'},
		{"metrics", required_argument, NULL, 'M'},
		{"check-config", no_argument, NULL, 'C'},
		{"detach", required_argument, NULL, 'D'},
		{"doctor", required_argument, NULL, 'X'},
		{"keygen", required_argument, NULL, 'K'},
		{"version", no_argument, NULL, 'V'},
		{"help", no_argument, NULL, 'h'},
		{0},
	};
	int rc = 0, mode;

	for (int option;
	     !rc && (option = getopt_long(argc, argv, "c:i:Vh", options, NULL)) != -1;) {
		switch (option) {
		case 'c':
			arguments->config = optarg;
			break;
		case 'i':
			rc = bg_check_interface_pattern(optarg, err);
			json_object_set_new(arguments->interfaces, optarg, json_null());
			break;
		case 'm':
			rc = bg_parse_choice(bg_mode_names, optarg, &mode, err);
			arguments->mode = rc ? NULL : bg_mode_names[mode];
			break;
		case 'M':
			rc = bg_check_listen_address(optarg, err);
			arguments->metrics = optarg;
			break;
		case 'C':
			arguments->check_config = true;
			break;
		case 'D':
			arguments->detach = optarg;
			break;
		case 'X':
			arguments->doctor = optarg;
			break;
		case 'K':
			arguments->keygen = optarg;
			break;
		case 'V':
		case 'h':
			fputs(option == 'h' ? usage : "bloomgated " BG_VERSION "\n", stdout);
			exit(0);
		default:
			return bg_fail(err, -EINVAL, "see 'bloomgated --help'");
		}
	}
	if (!rc && optind < argc)
		rc = bg_fail(err, -EINVAL, "'%s' is not an option: see 'bloomgated --help'",
			     argv[optind]);
	return rc;
}

static int detach_offline(struct bg_daemon *daemon, const char *pattern, struct bg_error *err)
{
	bg_autojson json_t *result = json_pack("{s[]}", "detached");
	int rc = bg_state_lock(daemon, err);

	if (rc == -EBUSY)
		return bg_fail_in(err, rc, "stop the daemon first, as it does not answer");
	if (geteuid())
		return rc;
	/* Detaching is the way out of any trouble, so it needs neither the lock nor the catalog. */
	if (bg_catalog_open(&daemon->catalog, bg_path(BG_PLACE_STATE, "catalog.db").text, false,
			    err) == -EBADMSG)
		bg_log("%s", err->message);
	rc = bg_interfaces_detach_offline(daemon, pattern, json_object_get(result, "detached"),
					  err);
	bg_catalog_close(daemon->catalog);
	if (!rc)
		json_dumpf(result, stdout, JSON_COMPACT);
	return rc;
}

static int examine(struct bg_daemon *daemon, const char *state, struct bg_error *err)
{
	bg_autojson json_t *result = json_pack("{s[]}", "findings");
	int is_running;
	int rc = bg_parse_choice((const char *const[]){"stopped", "running", NULL}, state,
				 &is_running, err)
			 ?: bg_doctor_examine(daemon, is_running,
					      json_object_get(result, "findings"), err);

	if (!rc)
		json_dumpf(result, stdout, JSON_COMPACT);
	return rc;
}

static int make_signing_key(const char *path, struct bg_error *err)
{
	bg_scoped(bg_signing_key_wipe) struct bg_signing_key key;
	int rc;

	bg_signing_key_generate(&key);
	rc = bg_signing_key_save(&key, path, err);
	if (!rc)
		printf("{\"public_key\":\"%s\"}", bg_public_key_format(&key.public).text);
	return rc;
}

static void on_signal(int number, bg_unused short events, void *context)
{
	struct bg_daemon *daemon = context;

	if (number == SIGHUP)
		bg_config_reload(daemon);
	else
		event_base_loopbreak(daemon->loop);
}

static void on_tick(bg_unused int fd, bg_unused short events, void *daemon)
{
	bg_state_watch(daemon);
	bg_config_keep(daemon);
	bg_modules_call(tick, daemon);
}

static int start_loop(struct bg_daemon *daemon, struct bg_error *err)
{
	static const int signals[] = {SIGHUP, SIGINT, SIGTERM};
	struct event_config *settings = event_config_new();
	struct event *event;

	if (!settings)
		return bg_fail_memory(err);
	/* With a cached clock, the reply to a request that took long would time out at once. */
	event_config_set_flag(settings, EVENT_BASE_FLAG_NO_CACHE_TIME);
	daemon->loop = event_base_new_with_config(settings);
	event_config_free(settings);
	event = daemon->loop ? event_new(daemon->loop, -1, EV_PERSIST, on_tick, daemon) : NULL;
	if (!event || event_add(event, &(struct timeval){.tv_sec = 1}))
		return bg_fail_errno(err, "cannot start the event loop");
	for (size_t i = 0; i < bg_count_of(signals); i++) {
		event = evsignal_new(daemon->loop, signals[i], on_signal, daemon);
		if (!event || event_add(event, NULL))
			return bg_fail_errno(err, "cannot handle signals");
	}
	return 0;
}

static void prepare_process(void)
{
	struct rlimit files;

	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	umask(022);
	json_object_seed(0);
#ifdef M_ARENA_MAX
	/* Memory goes back to the system after a build, as it does unasked with musl. */
	mallopt(M_MMAP_THRESHOLD, 4 << 20);
	mallopt(M_TRIM_THRESHOLD, 8 << 20);
	mallopt(M_ARENA_MAX, 2);
#endif
	if (!getrlimit(RLIMIT_NOFILE, &files))
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
}

static const char *metrics_address(const struct bg_daemon *daemon,
				   const struct arguments *arguments)
{
	return arguments->metrics
		       ?: json_string_value(json_object_get(
				  bg_config_section(daemon->config, "daemon"), "metrics"));
}

static int serve(struct bg_daemon *daemon, const struct arguments *arguments, struct bg_error *err)
{
	const char *pattern;
	json_t *mode;
	int rc;

	json_object_foreach(arguments->interfaces, pattern, mode)
		json_object_set_new(arguments->interfaces, pattern, json_string(arguments->mode));
	bg_interfaces_from_command_line(arguments->interfaces, arguments->mode);
	prepare_process();
	rc = bg_config_load(daemon, arguments->config, err) ?: bg_state_lock(daemon, err) ?: bg_state_open(daemon, err)
 ?: bg_config_recover(daemon, err) ?: start_loop(daemon, err)
		     ?: bg_http_start(daemon, metrics_address(daemon, arguments), err) ?: bg_service_drop_capabilities(err) ?: bg_ruleset_restore(daemon, err);
	for (const struct bg_module *const *module = bg_modules; !rc && *module; module++)
		rc = (*module)->start ? (*module)->start(daemon, err) : 0;
	if (rc)
		return rc;
	bg_config_keep(daemon);
	/* Nobody is answered from stored rules that a declared file has since replaced. */
	while (bg_refresh_is_loading_declared() && !event_base_got_break(daemon->loop))
		event_base_loop(daemon->loop, EVLOOP_ONCE);
	if (!event_base_got_break(daemon->loop)) {
		bg_http_accept();
		bg_log("ready, enforcing version %llu",
		       (unsigned long long)daemon->live.version.number);
		bg_service_notify("READY=1");
		event_base_dispatch(daemon->loop);
	}
	bg_http_stop();
	bg_modules_call(stop, daemon);
	bg_catalog_close(daemon->catalog);
	return 0;
}

int main(int argc, char **argv)
{
	static struct bg_daemon daemon;
	struct arguments arguments = {.mode = "auto", .interfaces = json_object()};
	struct bg_error err;
	int rc = parse_arguments(&arguments, argc, argv, &err);

	if (!rc && arguments.detach)
		rc = detach_offline(&daemon, arguments.detach, &err);
	else if (!rc && arguments.doctor)
		rc = examine(&daemon, arguments.doctor, &err);
	else if (!rc && arguments.keygen)
		rc = make_signing_key(arguments.keygen, &err);
	else if (!rc && arguments.check_config)
		rc = bg_config_read(&daemon.config, arguments.config, &err);
	else if (!rc)
		rc = serve(&daemon, &arguments, &err);
	if (rc)
		bg_log("%s", err.message);
	else if (arguments.check_config)
		puts("the configuration is valid");
	/* Builds may still be running, and nothing they do matters before it is committed. */
	fflush(stdout);
	_exit(rc ? 2 : 0);
}
