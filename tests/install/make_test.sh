#!/usr/bin/env bash
# Usage: make_test.sh MAKEFILE
# A folder whose name holds a space must reach each command whole.
set -euo pipefail
root=$(mktemp -d)
trap 'rm -rf "$root"' EXIT
cd "$root"
mkdir my build "my build"
make -s -f "$1" clean BUILD="my build"
test -d my -a -d build -a ! -e "my build"
make -n -f "$1" install PREFIX="/my prefix" | grep -F 'PREFIX="/my prefix"'
