#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
# Sourced by the scripts that keep kernels and roots between runs.

cache=$(realpath -m "${VM_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/vm-run}")
mkdir -p "$cache"

# cached NAME COMMAND...
# Prints the directory NAME of the cache. If that is missing, the command first fills "$made",
# with "$scratch" to work in, while others that want the same directory wait.
cached() {
	local directory=$cache/$1 scratch=$cache/$1.partial made=$cache/$1.partial/made
	shift
	(
		flock 9
		[ ! -d "$directory" ] || exit 0
		rm -rf --one-file-system "$scratch"
		mkdir -p "$made"
		"$@" >&2
		mv -T "$made" "$directory"
		rm -rf --one-file-system "$scratch"
	) 9>"$directory.lock"
	echo "$directory"
}

# unpack ROOT PACKAGE: a command for cached, which fetches what the apt of that root offers.
unpack() {
	(cd "$scratch" && apt-get -qq -o Dir="$1" -o APT::Sandbox::User=root download "$2")
	dpkg -x "$scratch"/*.deb "$made"
}

# Names a cached directory after what it is made from, which comes on stdin.
digest() { sha256sum | cut -c1-8; }
