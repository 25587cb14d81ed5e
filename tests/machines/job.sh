#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
# Runs tests in a virtual machine, which vm-run.sh's variables describe, and keeps their
# output in REPORTS/MACHINE.log.
#
#   job.sh MACHINE BUILD REPORTS TEST...      where a test is a CMocka program or a pytest file
set -euo pipefail

machine=$1 build=$2 reports=$3
shift 3
programs=() files=()
for test in "$@"; do
	if [[ $test == *.py ]]; then files+=("$test"); else programs+=("$test"); fi
done

job="echo \"kernel: \$(uname -rm)\"; status=0
	python3 -B tests/run_cmocka.py ${programs[*]} || status=1"
[ ${#files[@]} = 0 ] || job+="
	python3 -B -m pytest -p no:cacheprovider --color=no -rs --durations=5 ${files[*]} || status=1"

mkdir -p "$reports"
log=$reports/$machine.log
echo "compiler: $(grep -aom1 'clang version [0-9]*' "$build/bpf/bpf/tc.o" | sed -n 1p)" | tee "$log"
VM_TIMEOUT=${VM_TIMEOUT:-3600} scripts/vm-run.sh env BLOOMGATE_MACHINE="$machine" \
	BLOOMGATE_BUILD="$build" BLOOMGATE_PATIENCE=120 PATH=/usr/sbin:/usr/bin \
	PYTEST_ADDOPTS="${PYTEST_ADDOPTS:-}" sh -c "$job; exit \$status" | tee -a "$log"
