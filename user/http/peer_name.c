/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/*
 * libevent 2.1 gives every HTTP client's address to getnameinfo(), and exits if that fails. Only
 * glibc's takes a Unix socket's, so with another C library libevent finds this one first.
 */

#include <dlfcn.h>
#include <netdb.h>
#include <stdio.h>

#ifndef __GLIBC__
__attribute__((visibility("default"))) int getnameinfo(const struct sockaddr *address,
						       socklen_t size, char *host,
						       socklen_t host_size, char *port,
						       socklen_t port_size, int flags)
{
	__typeof__(getnameinfo) *next = dlsym(RTLD_NEXT, "getnameinfo");

	if (address->sa_family != AF_UNIX)
		return next(address, size, host, host_size, port, port_size, flags);
	snprintf(host, host_size, "localhost");
	snprintf(port, port_size, "0");
	return 0;
}
#endif
