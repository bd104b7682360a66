#!/usr/bin/env bash
# Usage: packaging/bundle.sh LIBRARY_FOLDER LICENCE_FOLDER PROGRAM...
#
# Copies the loader and every shared library that the programs need into one folder, and their licences into
# another. PACKAGES there names the Debian packages that they came from, and so where their source is.

set -euo pipefail
export LC_ALL=C
libraries=$1 licences=$2
shift 2

needed_by() {
    local listing
    listing=$(ldd "$1" 2>/dev/null) || return 0 # it is static
    if grep 'not found' <<<"$listing" >&2; then
        echo "$0: $1 needs the libraries above: install them" >&2
        return 1
    fi
    sed -n 's/^\t\(.* => \)\?\(\/.*\) (0x[0-9a-f]*)$/\2/p' <<<"$listing"
}

# dpkg knows a file by one of its names, with or without /usr.
packages_of() {
    local file names=()
    for file; do
        file=$(realpath "$file")
        names+=("$file" "${file#/usr}")
    done
    { dpkg-query --search "${names[@]}" 2>/dev/null || true; } | sed -n 's/^\([^ ,]*\): .*/\1/p' | sort -u
}

copy_licences() {
    local package common
    for package; do
        install -m 644 "/usr/share/doc/${package%:*}/copyright" "$licences/${package%:*}.copyright"
    done
    for common in /usr/share/common-licenses/*; do
        if grep -qF "$common" "$licences"/*.copyright; then install -m 644 "$common" "$licences"; fi
    done
    dpkg-query --show -f '${Package} ${Version}, from the source package ${source:Package} ${source:Version}\n' \
        "$@" >"$licences/PACKAGES"
}

needed=$(for program; do needed_by "$program" || exit; done | sort -u)
mapfile -t files < <(grep . <<<"$needed")
install -d "$libraries" "$licences"
for file in "${files[@]}"; do install -m 755 "$file" "$libraries"; done
# What is loaded later, such as libdebuginfod, must not bring in parts of another glibc.
if libc=$(grep '/libc\.so\.6$' <<<"$needed"); then
    for file in "${libc%/*}"/lib{dl.so.2,pthread.so.0,resolv.so.2,rt.so.1,util.so.1}; do
        [[ ! -e $file ]] || install -m 755 "$file" "$libraries"
    done
fi

# libiberty is linked statically.
mapfile -t packages < <(packages_of "$@" "${files[@]}" "$(cc -print-file-name=libiberty.a 2>/dev/null || echo "$1")")
if ((${#packages[@]})); then
    copy_licences "${packages[@]}"
else
    echo "$0: dpkg does not know these libraries: add their licences before you pass them on" >&2
fi
