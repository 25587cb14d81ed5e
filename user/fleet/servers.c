/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "fleet/servers.h"

json_t *bg_servers_resolve(const bg_strings *servers)
{
	bg_autojson json_t *addresses = json_array();

	bg_array_each(server, servers) {
		struct addrinfo *found;
		char text[NI_MAXHOST];

		if (!bg_server_host(text, *server) ||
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
