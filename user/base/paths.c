/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "base/paths.h"

#include <fcntl.h>
#include <libgen.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/socket.h>

#include "base/scope.h"

struct bg_path bg_path(enum bg_place place, const char *format, ...)
{
	static const char *const defaults[] = {
		[BG_PLACE_CONFIG] = "/etc/bloomgate",
		[BG_PLACE_STATE] = "/var/lib/bloomgate",
		[BG_PLACE_RUN] = "/run/bloomgate",
	};
	const char *instance = getenv("BLOOMGATE_DIR");
	struct bg_path path;
	va_list args;
	size_t length = snprintf(path.text, sizeof(path.text), "%.3000s/",
				 instance && *instance ? instance : defaults[place]);

	va_start(args, format);
	vsnprintf(path.text + length, sizeof(path.text) - length, format, args);
	va_end(args);
	return path;
}

struct bg_path bg_program_path(const char *name)
{
	static const char *const places[] = {".", "../sbin", "../libexec/bloomgate"};
	struct bg_path path = {0};
	char self[PATH_MAX / 2] = "";
	const char *directory;

	if (readlink("/proc/self/exe", self, sizeof(self) - 1) < 0)
		return path;
	directory = dirname(self);
	for (size_t i = 0; i < bg_count_of(places); i++) {
		snprintf(path.text, sizeof(path.text), "%s/%s/%s", directory, places[i], name);
		if (!access(path.text, X_OK))
			break;
	}
	return path;
}

int bg_socket_address(struct sockaddr_un *address)
{
	struct bg_path path = bg_path(BG_PLACE_RUN, BG_SOCKET_NAME);
	int directory = -1;

	*address = (struct sockaddr_un){AF_UNIX};
	if (strlen(path.text) >= sizeof(address->sun_path)) {
		directory = open(dirname(path.text), O_PATH | O_CLOEXEC);
		snprintf(path.text, sizeof(path.text), "/proc/self/fd/%d/" BG_SOCKET_NAME,
			 directory);
	}
	memcpy(address->sun_path, path.text, strlen(path.text));
	return directory;
}
