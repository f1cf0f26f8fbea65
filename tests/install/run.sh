#!/usr/bin/env bash
# run.sh BUILD: builds and runs an application in each way that Kiln can be taken in. FetchContent takes the last commit.
set -euo pipefail
build=$(realpath "$1")
here=$(dirname "$(realpath "$0")")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp -r "$here" "$work/application"
export KILN_DRIVER=emulator KILN_CACHE_DIR=$work/cache
KILN_NVRTC=$("$build/bin/kiln" devices | sed -n 's/^NVRTC *\(.*\), version.*/\1/p')
export KILN_NVRTC

transposes() {
    [[ $("$@") == "1 4 2 5 3 6" ]]
    echo "ok: ${*: -1}"
}

with_cmake() {
    cmake -S "$work/application" -B "$work/$1" "${@:2}" >/dev/null
    cmake --build "$work/$1" --parallel "$(nproc)" >/dev/null
    transposes "$work/$1/with_kiln"
}

cpack --config "$build/CPackConfig.cmake" -B "$work/packages" >/dev/null
dpkg-deb --extract "$work"/packages/*.deb "$work/root"
with_cmake deb -DCMAKE_PREFIX_PATH="$work/root/usr"
# A static program finds the worker and the emulator from its own place.
cp "$work/deb/with_static" "$work/root/usr/bin"
transposes "$work/root/usr/bin/with_static"

cmake --install "$build" --prefix "$work/prefix" >/dev/null
mv "$work/prefix" "$work/moved"
"$work/moved/bin/kiln" run iota n=3 >/dev/null
grep -q 'kiln prebuild' "$work/moved/share/man/man1/kiln.1"
"$here/embedding/run.sh" "$work/moved"
export PKG_CONFIG_PATH=$work/moved/lib/pkgconfig
read -ra flags < <(pkg-config --cflags --libs kiln)
cc "$work/application/main.c" "${flags[@]}" -o "$work/with_pkg_config"
transposes env LD_LIBRARY_PATH="$work/moved/lib" "$work/with_pkg_config"

with_cmake fetched -DKILN_URL="file://$(git -C "$here" rev-parse --show-toplevel)" -DKILN_TAG="$(git -C "$here" rev-parse HEAD)"
transposes "$work/fetched/with_static"
