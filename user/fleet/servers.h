/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* NATS servers as the configuration names them: "[tls://|nats://]HOST[:PORT]". */

#include <netdb.h>

#include "base/json.h"

/* The message never repeats the text, which may hold a password. */
int bg_server_check(const char *server, struct bg_error *err);
/* The host of a server that has passed that check, without brackets. */
bool bg_server_host(char host[NI_MAXHOST], const char *server);
/* The addresses of an array of servers, as texts. It blocks. NULL if none resolves. */
json_t *bg_servers_resolve(const json_t *servers);
