/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <nettle/sha2.h>
#include <string.h>
#include <sys/socket.h>

#include "base/scope.h"
#include "kernel/attach.h"

uint64_t bg_instance_id(const char *state_directory)
{
	bg_autofree char *real = realpath(state_directory, NULL);
	bg_autoclose int probe = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	const char *path = real ?: state_directory;
	uint64_t namespace = 0, id;
	struct sha256_ctx hash;

	getsockopt(probe, SOL_SOCKET, SO_NETNS_COOKIE, &namespace, &(socklen_t){sizeof(namespace)});
	sha256_init(&hash);
	sha256_update(&hash, sizeof(namespace), (const uint8_t *)&namespace);
	sha256_update(&hash, strlen(path), (const uint8_t *)path);
	sha256_digest(&hash, sizeof(id), (uint8_t *)&id);
	return id;
}
