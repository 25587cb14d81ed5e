/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* Preloaded, it makes every link's driver give the name in DRIVER_NAME. */

#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

int ioctl(int fd, unsigned long request, struct ifreq *argument);

int ioctl(int fd, unsigned long request, struct ifreq *argument)
{
	int rc = syscall(SYS_ioctl, fd, request, argument);
	struct ethtool_drvinfo *info =
		!rc && request == SIOCETHTOOL ? (void *)argument->ifr_data : NULL;

	if (info && info->cmd == ETHTOOL_GDRVINFO)
		snprintf(info->driver, sizeof(info->driver), "%s", getenv("DRIVER_NAME"));
	return rc;
}
