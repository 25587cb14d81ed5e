#!/bin/sh
# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
# Names whichever of its arguments are missing, and then fails. `make check-dependencies` runs it.
#
#   check-dependencies.sh COMMAND|library:NAME[>=VERSION]|header:FILE|python:MODULE ...
set -u
PATH=$PATH:/usr/sbin:/sbin

is_present() {
	case $1 in
	library:*) $PKG_CONFIG --exists "$(echo "${1#*:}" | sed 's/>=/ >= /')" ;;
	header:*) echo "#include <${1#*:}>" | $CC -E -x c - ;;
	python:*) $PYTHON -c "import ${1#*:}" ;;
	*) command -v "$1" ;;
	esac >/dev/null 2>&1
}

status=0
for needed in "$@"; do
	is_present "$needed" && continue
	case $needed in
	library:*) echo "Missing: the library that pkg-config calls ${needed#*:}" ;;
	header:*) echo "Missing: the header <${needed#*:}>" ;;
	python:*) echo "Missing: the module ${needed#*:} for $PYTHON" ;;
	*) echo "Missing: the command $needed" ;;
	esac
	status=1
done >&2
[ $status = 0 ] || echo "docs/building.md says what each is for." >&2
exit $status
