#!/usr/bin/env bash
# Usage: check_tree.sh PREFIX
# Uses an installation as a stranger would. It needs a C and a C++ compiler, CMake and pkg-config, and no toolkit.
set -euo pipefail
trap 'echo "check_tree.sh: line $LINENO failed" >&2' ERR
prefix=$(realpath "$1") consumer=$(realpath "$(dirname "$0")/consumer") scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
shared_library=$(find "$prefix"/lib* -name libptxlab.so)
libraries=${shared_library%/*} headers=$prefix/include/ptxlab examples=$prefix/share/doc/ptxlab/examples
export PATH=$prefix/bin:$PATH PKG_CONFIG_PATH=$libraries/pkgconfig PTXLAB_CACHE_DIR=$scratch/cache

# Both libraries define exactly the headers' functions.
declared() { grep -hoP '^PTXL_API .*?\Kptxl_\w+(?=\()' "$headers"/*.h | sort; }
defined() { nm --defined-only --extern-only "$@" | awk 'NF == 3 { print $3 }' | sort; }
declared | grep -x ptxl_launch >/dev/null
diff <(declared) <(defined --dynamic "$shared_library")
diff <(declared) <(defined "$libraries/libptxlab.a")
version=$(pkg-config --modversion ptxlab)
[[ $(ptxlab --version) == "ptxlab $version" ]]
[[ $(readelf -d "$shared_library") == *"soname: [libptxlab.so.${version%%.*}]"* ]]

# Each header stands alone, and from C++ every function has its C name.
strict=(-Wall -Wextra -pedantic -Werror -I"$prefix/include")
for header in "$headers"/*.h; do
    echo "#include <ptxlab/${header##*/}>" | tee -a all.cc >"${header##*/}.c"
done
cc -std=c11 "${strict[@]}" -fsyntax-only ./*.h.c
declared | sed 's/.*/auto *use_& = &;/' >>all.cc
c++ -std=c++11 "${strict[@]}" all.cc -x c++ "$consumer/main.c" -L"$libraries" -lptxlab -Wl,-rpath,"$libraries" -o cxx

# pkg-config, and CMake. pkg-config escapes spaces for the shell.
eval "cc \"\$consumer/main.c\" $(pkg-config --cflags --libs ptxlab) -Wl,-rpath,\"\$libraries\" -o shared"
eval "cc \"\$consumer/main.c\" $(pkg-config --static --cflags --libs ptxlab | sed 's/-lptxlab/-l:libptxlab.a/') -o static"
cmake -S "$consumer" -B made -G Ninja -DCMAKE_PREFIX_PATH="$prefix" >/dev/null
cmake --build made --target all version | grep -x "ptxlab $version" >/dev/null
for program in cxx shared static made/shared made/static; do
    read -r answer helper < <("./$program")
    [[ $answer == 42 && $(realpath "$helper") == "$prefix"/* ]]
done

# The command, and what it starts.
[[ $(ptxlab run "$examples/saxpy.ptx" --block 2 2 2.5 iota:f32:2 list:f32:1,1 out:f32:2 2>/dev/null | xargs) == "1 3.5" ]]
[[ $(ptxlab doctor) =~ helper\ +found\ +"$prefix"/ ]]
[[ $(ptxlab exec --quick cat /proc/self/maps 2>/dev/null) == *"$prefix"/*/libptxlab-preload.so* ]]

# The manual page has every option of every command, and bash offers them.
page=$(sed 's/\\-/-/g' "$prefix/share/man/man1/ptxlab.1")
source "$prefix/share/bash-completion/completions/ptxlab"
offers() {
    COMP_WORDS=(ptxlab "$@") COMP_CWORD=$#
    _ptxlab
    echo "${COMPREPLY[*]}"
}
[[ $(offers d) == "disasm debug doctor" && $(offers compile --engine '') == "native quick" ]]
[[ $(offers eval --loss = ma) == mae && $(offers exec -- ./app --) == "" ]]
for command in $(ptxlab --help | awk '/^  [a-z]/ { print $1 }'); do
    options=$(ptxlab "$command" --help | awk '/^  -[-A-Za-z]/ { print $1 }' | paste -sd' ')
    [[ $(offers "$command" -) == "$options" && $page == *".SS ptxlab $command"* ]]
    for option in $options; do
        [[ $page == *"$option"* ]]
    done
done
if command -v zsh >/dev/null; then
    zsh -n "$prefix"/share/zsh/*/_ptxlab
fi
if command -v fish >/dev/null; then
    completions=$prefix/share/fish/vendor_completions.d/ptxlab.fish
    [[ $(fish -Nc 'source $argv; complete -C "ptxlab run --gr"' "$completions") == --grid* ]]
fi
