#!/usr/bin/env bash
# Usage: check_model.sh SPIN CC MODEL
# The model must hold in every state, and must fail with each of its safeguards taken out.
set -euo pipefail
spin=$1 cc=$2 model=$3 scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

search() {
    "$spin" "$@" -a "$model"
    "$cc" -w -DSAFETY pan.c -o pan
    ./pan -m1000000 -w20 | tee report | grep -E 'errors:|states, stored'
}

search
grep -q 'errors: 0' report
if grep -E 'too small|not completed' report; then exit 1; fi
for fault in $(grep -o 'FAULT_[A-Z_]*' "$model" | sort -u); do
    echo "with $fault:"
    search "-D$fault"
    grep -q 'assertion violated' report
done
