#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
# Installs whichever Debian packages of the named groups are missing.
#
#   install-packages.sh build|run|test|browser|kernels|fuzz|lint|bench ...
set -euo pipefail

declare -A groups=(
	[build]="gcc make clang bpftool pkg-config libbpf-dev libxdp-dev libmnl-dev libevent-dev
		libjansson-dev libsqlite3-dev libinih-dev libidn2-dev libpsl-dev nettle-dev
		libcurl4-openssl-dev zlib1g-dev liblzma-dev libzstd-dev libzip-dev libxxhash-dev
		libunistring-dev libpcap-dev libnats-dev libcap-dev scdoc dpkg-dev"
	[run]="iproute2 iputils-ping curl python3"
	[test]="libfaketime libcmocka-dev python3-pytest openssl ethtool nftables xdp-tools prometheus
		bind9-dnsutils dnsmasq-base ngtcp2-client ngtcp2-server openssl
		squid fail2ban zsh systemd nats-server"
	[browser]="chromium"
	[kernels]="qemu-system-x86 cpio kmod qemu-user gcc-s390x-linux-gnu libc6-dev-s390x-cross"
	[package]="debootstrap git"
	[fuzz]="libclang-rt-dev"
	[lint]="clang-format clang-tidy shellcheck flake8"
	[bench]="ipset iptables nftables dnsmasq-base grepcidr libbloom-dev
		golang-github-dcso-bloom-cli iperf3 wrk"
)

missing=()
for group in "$@"; do
	for package in ${groups[$group]}; do
		status=$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null || true)
		[ "$status" = installed ] || missing+=("$package")
	done
done
[ ${#missing[@]} -gt 0 ] || exit 0

echo "Installing ${missing[*]}" >&2
# Tests start the servers that they need. Installing one must not start it on this machine.
policy=/usr/sbin/policy-rc.d
if [ ! -e $policy ]; then
	trap 'rm -f $policy' EXIT
	printf '#!/bin/sh\nexit 101\n' >$policy
	chmod +x $policy
fi
export DEBIAN_FRONTEND=noninteractive
apt-get update -qq
apt-get install -y -qq --no-install-recommends "${missing[@]}"
