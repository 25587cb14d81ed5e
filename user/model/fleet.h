/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* The [fleet] section of the configuration. */

#include <netdb.h>

#include "model/option.h"

#define BG_WITHOUT_FLEETS "this bloomgated was built without fleets (WITH_FLEET=0)"

/* Each text is owned, and NULL when absent. */
struct bg_fleet_settings {
	char *name, *host;
	bg_strings server, trust;
	/* Paths. */
	char *signing_key, *ca, *credentials, *password_file, *certificate, *certificate_key;
	char *user;
	bool insecure, host_metrics;
	double replicas;
	int64_t heartbeat;
};

extern const struct bg_option bg_fleet_option_table[];

/* A server is "[tls://|nats://]HOST[:PORT]". The message never repeats it, as it may hold a
 * password. */
int bg_server_check(const char *server, struct bg_error *err);
/* The host of a server that has passed that check, without brackets. */
bool bg_server_host(char host[NI_MAXHOST], const char *server);

#define BG_PUBLIC_KEY_PREFIX "ed25519:"
enum { BG_KEY_BYTES = 32 };

/* That prefix, and the key in hex. The message never repeats the text, which may be a secret. */
int bg_public_key_check(const char *text, struct bg_error *err);
