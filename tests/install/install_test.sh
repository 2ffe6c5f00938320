#!/usr/bin/env bash
# Usage: install_test.sh CMAKE BUILD_FOLDER BINDIR LIBDIR INCLUDEDIR NVCC
# Installs into a scratch folder. Both libraries must define exactly the header's functions, and the command must
# find its helper there.
set -euo pipefail
root=$(mktemp -d)
trap 'rm -rf "$root"' EXIT
DESTDIR=$root "$1" --install "$2" >/dev/null
programs=$root$3 libraries=$root$4 headers=$root$5

declared() { grep -hoP '^PTXL_API .*?\Kptxl_\w+(?=\()' "$headers"/ptxlab/*.h | sort; }
defined() { nm --defined-only --extern-only "$@" | awk 'NF == 3 { print $3 }' | sort; }

declared | grep -x ptxl_launch >/dev/null
diff <(declared) <(defined --dynamic "$libraries/libptxlab.so")
diff <(declared) <(defined "$libraries/libptxlab.a")
PTXLAB_CACHE_DIR=$root/cache "$programs/ptxlab" doctor | grep "^helper *found *$(realpath "$root")/"
# The same goes for the preloaded library, the steps of a build and the CMake package.
ASAN_OPTIONS=verify_asan_link_order=0:detect_leaks=0 "$programs/ptxlab" exec --quick printenv LD_PRELOAD 2>/dev/null |
    grep "^$(realpath "$libraries")/"
"$programs/ptxlab" build -- "$6" -E -x cu /dev/null >/dev/null
"$1" -P "$libraries/cmake/ptxlab/ptxlabConfig.cmake"
