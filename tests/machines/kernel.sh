#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
# Prints the directory of a kernel, laid out as a Debian package. The first run makes it.
#
#   kernel.sh [PACKAGE]      from this machine's apt, by default what linux-image-amd64 points to
#   kernel.sh debian13       Debian 13's own
#   kernel.sh no-btf|arm64   a tiny one, built from Debian's source
set -euo pipefail
PATH=$PATH:/usr/sbin:/sbin
here=$(dirname "$(realpath "$0")")
# shellcheck source=tests/machines/cache.sh
. "$here/cache.sh"

name=${1:-} root=/

unpack_package() {
	unpack "$root" "$name"
	[ -d "$made/lib" ] || ln -s usr/lib "$made/lib"
	depmod -b "$made" "${name#linux-image-}"
}

unpack_source() {
	local version
	version=$(apt-cache show --no-all-versions $package | sed -n 's/^Version: //p')
	mkdir -p "$cache/sources"
	(cd "$cache/sources" && apt-get -qq -o APT::Sandbox::User=root download "$package=$version")
	dpkg --fsys-tarfile "$cache/sources/${package}_${version}_all.deb" |
		tar -xO ./usr/src/$package.tar.xz | tar -xJ -C "$scratch"
}

# The options and jobs of a make that called us are not meant for the kernel's.
kbuild() { env -i PATH="$PATH" make -s -j"${JOBS:-$(nproc)}" "${target[@]}" "$@"; }

build() {
	local release modules
	echo "Building a kernel from $package, which takes some minutes"
	unpack_source
	cd "$scratch/$package"
	kbuild tinyconfig >/dev/null
	echo "$options" >>.config
	kbuild olddefconfig 2>/dev/null
	if grep '=' <<<"$options" | grep -vxFf .config; then
		echo "kernel.sh: $package did not accept those options"
		exit 1
	fi
	kbuild "${image##*/}"

	release=$(kbuild kernelrelease)
	modules=$made/lib/modules/$release
	install -D $image "$made/boot/vmlinuz-$release"
	cp .config "$made/boot/config-$release"
	# With these, modprobe succeeds for what is built in.
	install -D -t "$modules" modules.builtin modules.builtin.modinfo
	touch "$modules/modules.order"
	depmod -b "$made" "$release"
}

case $name in
no-btf) package=linux-source-6.1 image=arch/x86/boot/bzImage target=(ARCH=x86) ;;
arm64)
	package=linux-source-6.12 image=arch/arm64/boot/Image
	target=(ARCH=arm64 CROSS_COMPILE=aarch64-linux-gnu-)
	;;
debian13) name="" root=$("$here/root.sh" debian13) ;&
*)
	[ -n "$name" ] || name=$(apt-cache -o Dir="$root" depends linux-image-amd64 |
		awk '/Depends:/ && !n++ { print $2 }')
	[ -n "$name" ] || { echo "kernel.sh: apt knows no kernel; run apt-get update" >&2; exit 1; }
	cached "${name#linux-image-}" unpack_package
	exit
	;;
esac
options=$(grep -h CONFIG_ "$here/tiny.config" "$here/$name.config")
cached "$name-kernel-$(digest <<<"$package $options")" build
