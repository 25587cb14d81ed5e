/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "fleet/servers.h"

#include <stdint.h>

#include "base/span.h"

#define NAME_BYTES "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"

bool bg_server_host(char host[NI_MAXHOST], const char *server)
{
	struct bg_span rest = bg_span_of(server);
	bool is_ipv6;
	size_t length;

	if (!bg_span_take(&rest, "tls://"))
		bg_span_take(&rest, "nats://");
	is_ipv6 = bg_span_take(&rest, "[");
	length = strspn(rest.at, is_ipv6 ? "abcdefABCDEF0123456789:." : NAME_BYTES);
	snprintf(host, NI_MAXHOST, "%.*s", (int)length, rest.at);
	rest.at += length;
	if (!length || length > 253 || (is_ipv6 && !bg_span_take(&rest, "]")))
		return false;
	return bg_span_is_empty(rest) || (bg_span_take(&rest, ":") && bg_span_is_number(rest) &&
					  strtoul(rest.at, NULL, 10) - 1 < UINT16_MAX);
}

int bg_server_check(const char *server, struct bg_error *err)
{
	char host[NI_MAXHOST];

	if (strchr(server, '@'))
		return bg_fail(
			err, -EINVAL,
			"credentials do not belong in an address: set 'user' and 'password_file'");
	return bg_server_host(host, server)
		       ? 0
		       : bg_fail(err, -EINVAL, "a server is HOST, HOST:PORT or [IPV6]:PORT");
}

json_t *bg_servers_resolve(const json_t *servers)
{
	bg_autojson json_t *addresses = json_array();

	for (size_t i = 0; i < json_array_size(servers); i++) {
		struct addrinfo *found;
		char text[NI_MAXHOST];

		if (!bg_server_host(text, json_string_value(json_array_get(servers, i))) ||
		    getaddrinfo(text, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found))
			continue;
		for (const struct addrinfo *each = found; each; each = each->ai_next)
			if (!getnameinfo(each->ai_addr, each->ai_addrlen, text, sizeof(text), NULL,
					 0, NI_NUMERICHOST))
				json_array_append_new(addresses,
						      json_stringn(text, strcspn(text, "%")));
		freeaddrinfo(found);
	}
	return json_array_size(addresses) ? bg_move(&addresses) : NULL;
}
