#!/usr/bin/env bash
# Usage: install_test.sh BUILD_FOLDER [NVCC]
# Installs, moves the tree, and uses it there: with the toolkit, or else on a GPU without one.
set -euo pipefail
root=$(mktemp -d)
trap 'rm -rf "$root"' EXIT
cmake --install "$1" --prefix "$root/first" >/dev/null
mv "$root/first" "$root/moved here"
if (($# == 1)); then
    "$(dirname "$0")/driver_only.sh" "$root/moved here"
else
    "$(dirname "$0")/check_tree.sh" "$root/moved here"
    "$root/moved here/bin/ptxlab" build -- "$2" -E -x cu /dev/null >/dev/null
fi
