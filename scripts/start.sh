#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
# Filters IFACE with the list LIST, a file or URL, starting the daemon from BUILD if none runs.
set -euo pipefail

: "${IFACE:?name the interface, as in: make run IFACE=eth0 LIST=FILE}"
: "${LIST:?name the list, as in: make run IFACE=eth0 LIST=FILE}"
build=$(realpath "${BUILD:-build}")
log=${BLOOMGATE_DIR:-/var/log}/bloomgated.log

if ! "$build/bloomgate" status >/dev/null 2>&1; then
	mkdir -p "$(dirname "$log")"
	setsid "$build/bloomgated" </dev/null >>"$log" 2>&1 &
	daemon=$!
	until "$build/bloomgate" status >/dev/null 2>&1; do
		kill -0 $daemon 2>/dev/null || { tail -n 3 "$log" >&2; exit 2; }
	done
	echo "Started bloomgated as process $daemon. Its log is $log."
fi

# The list comes first, so that nothing is attached if it is refused.
"$build/bloomgate" push main "$LIST"
"$build/bloomgate" attach "$IFACE"
echo
"$build/bloomgate" status
echo
echo "Filtering goes on without the daemon. To end it: sudo $build/bloomgate detach $IFACE"
