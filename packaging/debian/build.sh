#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
# Makes a Debian package from what `make install` staged. `make deb` runs it.
#
#   build.sh STAGE VERSION OUTPUT_DIRECTORY
set -euo pipefail
umask 022

stage=$1 version=$2 output=$3
here=$(dirname "$(realpath "$0")")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

mapfile -t binaries < <(find "$stage"/usr/{bin,sbin,libexec} "$stage"/usr/lib/*/*.so.* -type f)
strip --strip-unneeded "${binaries[@]}"
strip --strip-debug "$stage"/usr/lib/*/*.a
find "$stage/usr/share/man" -type f -exec gzip -9n {} +
mv "$stage"/usr/share/doc/bloomgate/{LICENSE,copyright}

# dpkg-shlibdeps insists on a source package's control file.
mkdir "$work/debian" "$stage/DEBIAN"
touch "$work/debian/control"
# The feed reader loads these two only when it needs them, so a stand-in links them.
echo 'int main(void) { return 0; }' |
	"${CC:-cc}" -x c -o "$work/loaded-later" - -Wl,--no-as-needed -lcurl -lzip
libraries=$(cd "$work" && dpkg-shlibdeps --warnings=0 -O "${binaries[@]}" loaded-later)

control=$(<"$here/control.in")
control=${control/@VERSION@/$version}
control=${control/@ARCHITECTURE@/$(dpkg --print-architecture)}
control=${control/@MAINTAINER@/"${DEBFULLNAME:-bloomgate} <${DEBEMAIL:-root@localhost}>"}
control=${control/@SIZE@/$(du -sk "$stage" | cut -f1)}
echo "${control/@LIBRARIES@/${libraries#*=}}" >"$stage/DEBIAN/control"

install -m 755 -t "$stage/DEBIAN" "$here"/{postinst,prerm,postrm}
echo 'activate-noawait ldconfig' >"$stage/DEBIAN/triggers"
(
	cd "$stage"
	find etc -type f -printf '/%p\n' | sort >DEBIAN/conffiles
	find lib usr -type f -exec md5sum {} + | sort -k2 >DEBIAN/md5sums
)
chmod 755 "$stage"
dpkg-deb --root-owner-group --build "$stage" "$output"
