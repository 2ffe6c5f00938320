#!/usr/bin/env bash
# Usage: driver_only.sh PREFIX [PYTHON]
# Hides the CUDA toolkit, and runs a kernel on each GPU engine of an installation: from the command, from C and, given a
# Python that has the package, from that. Status 77 means that there is no sm_90, or no right to a mount namespace.
set -euo pipefail
trap 'echo "driver_only.sh: line $LINENO failed" >&2' ERR
prefix=$(realpath "$1") python=${2-} consumer=$(realpath "$(dirname "$0")/consumer")

skip() {
    echo "skipped: $1"
    exit 77
}

if [[ ! -v IN_NAMESPACE ]]; then
    [[ $("$prefix/bin/ptxlab" doctor) =~ quick\ +ready ]] || skip "no sm_90"
    unshare=(unshare --mount)
    ((EUID == 0)) || unshare+=(--map-root-user)
    "${unshare[@]}" true || skip "no mount namespace"
    IN_NAMESPACE=1 exec "${unshare[@]}" "$0" "$@"
fi

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
unset CUDA_HOME CUDA_PATH "${!PTXLAB_@}"
export PATH=$prefix/bin:/usr/sbin:/usr/bin:/sbin:/bin

# A toolkit's `compat` stays, since that is a driver.
for folder in /usr/local/cuda*/{bin,include,lib,lib64,nvvm,targets}; do
    [[ ! -d $folder ]] || mount -t tmpfs hidden "$folder"
done
# Each tool that is found elsewhere may hide another.
tools() { ptxlab doctor | sed -nE 's/^(ptxas|NVRTC|nvcc) +found +[^/]*//p'; }
while found=$(tools) && [[ $found ]]; do
    mount --bind /dev/null "${found%%$'\n'*}"
done
ptxlab doctor | tee report
[[ $(grep -cE '^(ptxas|NVRTC|nvcc) +missing' report) == 3 ]]
grep -q 'compiling with: driver' report

library=$(find "$prefix"/lib* -name libptxlab.so)
cc "$consumer/main.c" -I"$prefix/include" -L"${library%/*}" -lptxlab -Wl,-rpath,"${library%/*}" -o program

from_command() {
    local saxpy=("$prefix/share/doc/ptxlab/examples/saxpy.ptx" --block 4 4 2.5 iota:f32:4 list:f32:1,1,1,1 out:f32:4)
    [[ $(ptxlab run --engine "$1" "${saxpy[@]}" | xargs) == "1 3.5 6 8.5" ]]
}

from_c() { [[ $(./program "$1") == "42 $prefix"/* ]]; }

from_python() { "$python" "$consumer/main.py" "$1"; }

for engine in interp quick native; do
    for way in command c ${python:+python}; do
        PTXLAB_CACHE_DIR=$scratch/$engine-$way CUDA_CACHE_DISABLE=1 "from_$way" $engine
        echo "$engine from $way: right"
    done
done
