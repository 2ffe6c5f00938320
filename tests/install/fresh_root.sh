#!/usr/bin/env bash
# Usage, as root: tests/install/fresh_root.sh FOLDER [PROOF]...
# Too slow for CI. In a minimal Debian root under FOLDER, with no CUDA toolkit, an ordinary user with sudo takes the
# last commit through these proofs, by default all:
#   demo    make demo
#   test    make test
#   deb     make deb; then, in a second root that has never built ptxlab, installs the package and uses it
#   pip     pip install from a git URL; and the wheel that pip made, in the second root
#   fetch   a CMake project with FetchContent
# CMAKE_FLAGS, CTEST_FLAGS and JOBS are passed on. CCACHE_DIR names a ccache to read from.
set -euo pipefail
# Mounts end with this script.
[[ -v IN_NAMESPACE ]] || IN_NAMESPACE=1 exec unshare --mount "$0" "$@"
source=$(realpath "$(dirname "$0")/../..") folder=$(realpath -m "${1:?name a folder}")
shift
(($#)) || set -- demo test deb pip fetch

# make_root NAME: the host lends its name server and certificates, for networks that have their own.
make_root() {
    local root=$folder/$1
    if [[ ! -d $root ]]; then
        [[ -d $folder/base ]] || debootstrap --variant=minbase --include=sudo,make,ca-certificates bookworm "$folder/base"
        cp -a "$folder/base" "$root"
        cp -L /etc/resolv.conf /etc/hosts "$root/etc"
        cp /etc/ssl/certs/ca-certificates.crt "$root/etc/host.crt"
        chroot "$root" useradd --create-home user
        echo "user ALL=(ALL) NOPASSWD: ALL" >"$root/etc/sudoers.d/user"
    fi
    mount --bind "$root" "$root"
    mount --rbind /dev "$root/dev"
    mount -t proc proc "$root/proc"
}

# within ROOT SCRIPT: runs it as the user, at home.
within() {
    local extra=()
    [[ $1 == customer ]] || extra=("${caching[@]}")
    chroot --userspec=user:user "$folder/$1" env -i -C /home/user HOME=/home/user PATH=/usr/bin:/bin \
        PIP_CERT=/etc/host.crt CMAKE_FLAGS="${CMAKE_FLAGS-}" CTEST_FLAGS="${CTEST_FLAGS-}" JOBS="${JOBS:-$(nproc)}" \
        "${extra[@]}" bash -euxo pipefail -c "
        install() { sudo apt-get update -qq; sudo apt-get install -qq --no-install-recommends \"\$@\" >/dev/null; }
        $2"
}

mkdir -p "$folder"
make_root builder
make_root customer
builder=$folder/builder/home/user customer=$folder/customer/home/user caching=()
if [[ -v CCACHE_DIR ]]; then
    mkdir -p "$folder/builder/ccache"
    mount --bind -o ro "$CCACHE_DIR" "$folder/builder/ccache"
    caching=(CMAKE_C_COMPILER_LAUNCHER=ccache CCACHE_DIR=/ccache CCACHE_READONLY=1 CCACHE_NOSTATS=1 CCACHE_TEMPDIR=/tmp
        CCACHE_BASEDIR=/home/user CCACHE_NOHASHDIR=1)
    within builder 'install ccache'
fi
[[ -d $builder/ptxlab ]] || git init -q "$builder/ptxlab"
git -c safe.directory="$builder/ptxlab" -C "$builder/ptxlab" fetch -q "$source" HEAD
git -c safe.directory="$builder/ptxlab" -C "$builder/ptxlab" checkout -qfB main FETCH_HEAD
cp -r "$source/tests/install" "$customer"
chroot "$folder/builder" chown -R user: /home/user/ptxlab

prove_demo() {
    within builder '! command -v nvcc || exit 1; make -C ptxlab demo; test -s ptxlab/build/demo.png'
}

prove_test() {
    within builder 'make -C ptxlab test'
}

prove_deb() {
    within builder 'make -C ptxlab deb'
    cp "$builder"/ptxlab/build-deb/*.deb "$customer"
    within customer '
        install ./ptxlab_*.deb
        ! grep -l /home/user $(dpkg -L ptxlab | grep -E "/(bin|lib|libexec)/") --directories=skip || exit 1
        ptxlab doctor
        timeout 5 ptxlab studio --port 0 >url || grep "^http://127.0.0.1" url
        install gcc g++ libc6-dev cmake ninja-build pkg-config liblz4-dev libxxhash-dev libzstd-dev
        install/check_tree.sh /usr
        sudo apt-get purge -qq ptxlab
        test -z "$(find /usr -name "*ptxlab*")"'
}

prove_pip() {
    within builder '
        ptxlab/tools/setup build
        install git python3-venv
        rm -rf venv pip; mkdir pip; python3 -m venv venv
        commit=$(git -C ptxlab rev-parse HEAD)
        TMPDIR=$PWD/pip CMAKE_ARGS=$CMAKE_FLAGS venv/bin/pip install --cache-dir pip/cache \
            --config-settings build-dir=build "git+file://$PWD/ptxlab@$commit"
        venv/bin/ptxlab doctor
        venv/bin/python ptxlab/tests/install/consumer/main.py'
    find "$builder/pip/cache" -name 'ptxlab-*.whl' -exec cp {} "$customer" \;
    within customer '
        install python3-venv libjansson4 libpng16-16 libstdc++6
        rm -rf venv; python3 -m venv venv
        venv/bin/pip install -q "$(echo ptxlab-*.whl)[cuda]"
        ! grep -rl /home/user/pip venv/lib/*/site-packages/ptxlab/prefix || exit 1
        venv/bin/ptxlab doctor
        venv/bin/python install/consumer/main.py cuda'
}

prove_fetch() {
    within builder '
        ptxlab/tools/setup build
        install git
        cmake -S ptxlab/tests/install/consumer -B fetching -G Ninja -DFROM_GIT="file://$PWD/ptxlab" \
            -DCMAKE_PREFIX_PATH="$PWD/ptxlab/.tools/cuda" $CMAKE_FLAGS
        cmake --build fetching --parallel "$JOBS" --target shared static
        for program in shared static; do
            test "$(fetching/$program)" = "42 $PWD/fetching/_deps/ptxlab-build/ptxlab-compile"
        done'
}

for proof; do
    "prove_$proof"
    echo "== $proof: passed"
done
