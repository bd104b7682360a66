#!/usr/bin/env bash
# Usage: packaging/image-root.sh GLIM FOLDER
#
# Fills a new folder with the image's files: glim, busybox, their libraries and their licences.

set -euo pipefail
umask 022
here=$(dirname "$0") glim=$1 root=$2
busybox=$(command -v busybox)

mkdir -p "$root"/{etc,proc,sys,dev,run,tmp,root,usr/{bin,lib,share/doc/glim}}
chmod 1777 "$root/tmp"
# One folder for programs and one for libraries, under every name that a loader looks for.
ln -s usr/bin "$root/bin"
ln -s usr/lib "$root/lib"
ln -s usr/lib "$root/lib64"
ln -s lib "$root/usr/lib64"
ln -s . "$root/usr/lib/glim"
echo 'root:x:0:0:root:/root:/bin/sh' >"$root/etc/passwd"
echo 'root:x:0:' >"$root/etc/group"

install -m 755 --strip "$glim" "$root/usr/bin/glim"
install -m 755 "$busybox" "$root/usr/bin/busybox"
for applet in $("$busybox" --list); do
    [[ -e $root/usr/bin/$applet ]] || ln -s busybox "$root/usr/bin/$applet"
done
install -m 644 "$here/../LICENSE" "$root/usr/share/doc/glim"
"$here/bundle.sh" "$root/usr/lib" "$root/usr/share/doc/glim/bundled" "$glim" "$busybox"
