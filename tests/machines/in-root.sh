#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
# Runs a command in another root, on this kernel. The command starts in this source tree, where
# it finds the directory BUILD as build/.
#
#   in-root.sh ROOT BUILD COMMAND [ARG...]
set -euo pipefail

if [ "${1:-}" != --unshared ]; then
	[ $# -ge 3 ] || { echo "usage: in-root.sh ROOT BUILD COMMAND [ARG...]" >&2; exit 2; }
	exec unshare --mount "$0" --unshared "$@"
fi
root=$(realpath -e "$2") build=$3
shift 3
PATH=/usr/sbin:/usr/bin

mkdir -p build "$build"
mount --bind "$root" "$root"
for directory in dev proc sys; do mount --rbind /$directory "$root/$directory"; done
mount -t tmpfs -o mode=755 run "$root/run"
mount -t tmpfs srv "$root/srv"
mount --mkdir --bind . "$root/srv/bloomgate"
mount --bind "$build" "$root/srv/bloomgate/build"
[ ! -d ../shared ] || mount --mkdir --bind -o ro ../shared "$root/srv/shared"
cp /etc/resolv.conf /etc/hosts "$root/etc/"

# After a mere chroot, the tests could not make namespaces of every kind.
cd "$root"
pivot_root . mnt
umount --lazy /mnt
cd /srv/bloomgate
exec env -i HOME=/root LANG=C.UTF-8 PATH=$PATH "$@"
