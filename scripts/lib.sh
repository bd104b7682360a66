# shellcheck shell=bash
# Shared by the scripts here and by .ci/run. Sourcing it sets strict mode and the variables below.

set -euo pipefail

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
CACHE=${GLIM_CACHE:-${XDG_CACHE_HOME:-${HOME:-/root}/.cache}/glim}
# The distribution's interpreter is the one that sees the python3-* packages.
PYTHON=/usr/bin/python3
# Run from ROOT. Neither pytest nor Python may write there: as root they would leave root's files behind.
# shellcheck disable=SC2034
PYTEST=("$PYTHON" -m pytest -p no:cacheprovider)
export PYTHONDONTWRITEBYTECODE=1

say() { printf '==> %s\n' "$*" >&2; }

die() {
    printf '%s: %s\n' "$0" "$*" >&2
    exit 1
}

have() { command -v "$1" >/dev/null; }

# Prints the comment at the top of the running script.
usage() { sed -n '2,/^$/s/^# \?//p' "$0"; }

bad_usage() {
    usage >&2
    exit 2
}

# Prints NAME=VALUE, NUL-terminated, for the variables that must survive sudo or a change of machine.
settings() {
    local name
    for name in $(compgen -e); do
        case $name in
        GLIM | GLIM_* | PATH | CI | NO_COLOR | PYTHONDONTWRITEBYTECODE | [A-Z]*SAN_OPTIONS)
            printf '%s=%s\0' "$name" "${!name}"
            ;;
        esac
    done
}

as_root() {
    if ((EUID == 0)); then
        "$@"
        return
    fi
    have sudo || die "$1 needs root, and sudo is not installed: run this as root"
    local kept
    mapfile -d '' kept < <(settings)
    sudo env "${kept[@]}" "$@"
}

# Debian packages

apt_get() {
    as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 "$@" \
        </dev/null >/dev/null
}

# Refreshes the package lists, once per run. One unreachable third-party source must not stop an install.
apt_update() {
    [[ -z ${APT_UPDATED:-} ]] || return 0
    apt_get update || say "Some package lists could not be refreshed; trying with what there is"
    export APT_UPDATED=1
}

missing_packages() {
    local package
    for package; do
        [[ $(dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null) =~ (^|$'\n')installed ]] ||
            echo "$package"
    done
}

install_packages() {
    if ! have apt-get; then
        say "No apt here; assuming that the equivalents of these are installed: $*"
        return
    fi
    local missing
    mapfile -t missing < <(missing_packages "$@")
    ((${#missing[@]})) || return 0
    say "Installing missing packages: ${missing[*]}"
    apt_update
    apt_get install -y --no-install-recommends "${missing[@]}"
}

need_packages() { install_packages "$@" || die "could not install the packages named above"; }

# For packages that not every release has.
want_packages() {
    local package
    for package; do
        install_packages "$package" || say "Going on without $package"
    done
}

need_build_tools() {
    need_packages gcc libc6-dev clang llvm cmake ninja-build pkg-config \
        libbpf-dev libdw-dev libelf-dev libdeflate-dev libzydis-dev zlib1g-dev liblzma-dev libzstd-dev libiberty-dev \
        libmicrohttpd-dev libcmocka-dev
}

need_go() { have go || need_packages golang-go; }

need_test_tools() {
    need_build_tools
    need_go
    need_packages python3 python3-pytest python3-pytest-timeout python3-pytest-xdist binutils util-linux \
        bpftrace g++ libc++-dev libc++abi-dev lld rustc gdb dwz xz-utils elfutils debuginfod \
        systemtap-sdt-dev libc6-dbg runc crun strace systemd curl git busybox-static \
        chromium chromium-driver python3-selenium python3-yaml
    need_packages dpkg-dev file man-db bash-completion zsh fish skopeo umoci # for the packages
    want_packages python3.11-dbg
}

# conda_bin NAME SPEC...: installs conda-forge packages under the cache, once; prints their bin directory.
conda_bin() {
    local prefix=$CACHE/conda/$1
    shift
    if [[ $(cat "$prefix/.specs" 2>/dev/null) != "$*" ]]; then
        have micromamba || die "micromamba must be on PATH to install $* from conda-forge"
        say "Installing from conda-forge into $prefix: $*"
        rm -rf "$prefix"
        micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$@" \
            </dev/null >&2 || die "could not install $* from conda-forge"
        echo "$*" >"$prefix/.specs"
    fi
    echo "$prefix/bin"
}

# debian_root PACKAGE...: unpacks Debian packages under the cache, once, and prints the folder. They are not
# installed, so no service starts, and the tests probe files that nothing else runs.
debian_root() {
    local root=$CACHE/debian deb
    if [[ $(cat "$root/.packages" 2>/dev/null) != "$*" ]]; then
        say "Unpacking into $root: $*"
        apt_update
        rm -rf "$root"
        mkdir -p "$root"
        (cd "$root" && apt-get -qq -o APT::Sandbox::User="$(id -un)" download "$@") >&2 ||
            die "could not download $*"
        for deb in "$root"/*.deb; do
            dpkg-deb --extract "$deb" "$root"
            rm "$deb"
        done
        echo "$*" >"$root/.packages"
    fi
    echo "$root"
}

# build DIRECTORY [CMAKE_OPTION...]: configures and builds glim in that directory of the checkout.
build() {
    local directory=$ROOT/$1
    say "Building in $1/"
    shift
    cmake -S "$ROOT" -B "$directory" -G Ninja --log-level=WARNING "$@" >/dev/null
    cmake --build "$directory" >&2
}

# Exports GLIM as an absolute path: the caller's choice, or else a fresh build.
need_glim() {
    if [[ -z ${GLIM:-} ]]; then
        need_build_tools
        build build
        GLIM=$ROOT/build/glim
    fi
    [[ -f $GLIM && -x $GLIM ]] || die "GLIM: not an executable: $GLIM"
    GLIM=$(realpath "$GLIM")
    export GLIM
}
