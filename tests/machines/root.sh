#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
# Prints the directory of a Debian root. The first run makes it, from the mirror that apt uses.
#
#   root.sh debian13        builds bloomgate, runs the tests meant for other kernels, and has QEMU
#   root.sh debian13-full   starts with little but make, and gets what `make test` installs
#   root.sh arm64           Debian 12's libraries to link against, and what those tests run
set -euo pipefail
here=$(dirname "$(realpath "$0")")
# shellcheck source=tests/machines/cache.sh
. "$here/cache.sh"

# Packages of install-packages.sh, by group.
group() {
	(
		declare -A groups
		eval "$(sed -n '/^declare -A groups/,/^$/p' "$here/../../scripts/install-packages.sh")"
		xargs -n1 <<<"${groups[$1]}"
	)
}

# The tests that run in virtual machines need none of the large servers.
guest_tools() {
	group run
	group test | grep -vxE 'prometheus|squid|fail2ban|zsh|systemd|nats-server'
	printf '%s\n' kmod mount procps
}

# bootstrap SUITE OPTION...
bootstrap() {
	local mirror options
	options=$(apt-config dump Acquire::Check-Date Acquire::Check-Valid-Until \
		Acquire::http::Proxy Acquire::https::Proxy)
	# shellcheck disable=SC2016 # apt expands it
	mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
	[ -n "$mirror" ] || { echo "root.sh: apt knows no Debian mirror; run apt-get update"; exit 1; }
	echo "Making a root of Debian $1"
	# The mounts of mmdebstrap end with it, even if it is killed.
	unshare --mount mmdebstrap --quiet --mode=root --include="${packages//$'\n'/,}" \
		--skip=cleanup/apt/lists --dpkgopt=force-unsafe-io \
		${options:+--aptopt="$options"} \
		"${@:2}" "$1" "$made" "deb $mirror $1 main"
	echo "127.0.0.1 localhost" >>"$made/etc/hosts"
}

debian13() { bootstrap trixie --variant=apt; }

# Nothing in this root can run here, so we do the little that its packages' scripts would have.
arm64() {
	local link
	# shellcheck disable=SC2016 # mmdebstrap passes the root as $1
	bootstrap bookworm --variant=extract --architectures=arm64 \
		--setup-hook='for d in bin sbin lib; do mkdir -p "$1/usr/$d"; ln -s usr/$d "$1/$d"; done'
	cp "$made/usr/share/base-passwd/passwd.master" "$made/etc/passwd"
	cp "$made/usr/share/base-passwd/group.master" "$made/etc/group"
	# The linker would follow an absolute link out of the root.
	find "$made/usr/lib/aarch64-linux-gnu" -lname '/*' | while read -r link; do
		ln -sfnr "$made$(readlink "$link")" "$link"
	done
	/usr/bin/python3 -m compileall -qq -s "$made" -p / "$made"/usr/lib/python3*
}

case ${1:-} in
debian13) packages=$(group build; guest_tools; echo qemu-system-x86) ;;
debian13-full) packages=make,mount ;;
arm64)
	packages=$(group build | grep -E '^(lib|nettle|zlib).*-dev$'; guest_tools
		printf '%s\n' libc6-dev base-passwd bash dash coreutils grep sed util-linux netbase \
			busybox-static)
	;;
*) echo "usage: root.sh debian13|debian13-full|arm64" >&2; exit 2 ;;
esac
cached "$1-root-$(sort -u <<<"$packages" | digest)" "${1%-full}"
