/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <string.h>
#include <sys/socket.h>

#include "base/digest.h"
#include "base/scope.h"
#include "kernel/attach.h"

uint64_t bg_instance_id(const char *state_directory)
{
	bg_autofree char *real = realpath(state_directory, NULL);
	bg_autoclose int probe = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	const char *path = real ?: state_directory;
	uint8_t digest[SHA256_DIGEST_SIZE];
	uint64_t namespace = 0, id;

	getsockopt(probe, SOL_SOCKET, SO_NETNS_COOKIE, &namespace, &(socklen_t){sizeof(namespace)});
	bg_sha256(digest, &namespace, sizeof(namespace), path, strlen(path));
	memcpy(&id, digest, sizeof(id));
	return id;
}
