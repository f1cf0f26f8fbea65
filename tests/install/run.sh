#!/usr/bin/env bash
# run.sh BUILD: builds and runs an application in each way that Kiln can be taken in. FetchContent takes the last commit.
set -euo pipefail
build=$(realpath "$1")
here=$(dirname "$(realpath "$0")")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'echo "$0:$LINENO failed" >&2; tail -n 30 "$work/log" >&2' ERR
set -o errtrace
cp -r "$here" "$work/application"
export KILN_DRIVER=emulator KILN_CACHE_DIR=$build/tests/cache KILN_RECORDS_DIR=off
KILN_NVRTC=$("$build/bin/kiln" devices | sed -n 's/^NVRTC *\(.*\), version.*/\1/p')
export KILN_NVRTC

quietly() {
    "$@" >"$work/log" 2>&1
}

transposes() {
    [[ $("$work/$1") == "1 4 2 5 3 6" ]]
    echo "ok: $1"
}

# with_cmake FOLDER SETTING...: builds only the application's own targets.
with_cmake() {
    quietly cmake -S "$work/application" -B "$work/$1" "${@:2}"
    quietly cmake --build "$work/$1" --parallel "$(nproc)" --target with_kiln with_static
    transposes "$1/with_kiln"
}

quietly cpack --config "$build/CPackConfig.cmake" -B "$work/packages"
[[ $(dpkg-deb --field "$work"/packages/*.deb Depends) == *libjansson*libxxhash* ]]
[[ $(dpkg-deb --info "$work"/packages/*.deb shlibs) == "libkiln "*" kiln (>= "* ]]
dpkg-deb --extract "$work"/packages/*.deb "$work/root"
with_cmake deb -DLANGUAGE=C -DCMAKE_PREFIX_PATH="$work/root/usr"
# A static program finds the worker and the emulator from its own place.
cp "$work/deb/with_static" "$work/root/usr/bin"
transposes root/usr/bin/with_static

tar -xf "$work"/packages/*.tar.gz -C "$work"
with_cmake tarball -DLANGUAGE=CXX -DCMAKE_PREFIX_PATH="$(echo "$work"/kiln-*/)"

quietly cmake --install "$build" --prefix "$work/prefix"
moved=$work/moved
mv "$work/prefix" "$moved"
quietly "$moved/bin/kiln" run iota n=3
grep -q 'kiln prebuild' "$moved/share/man/man1/kiln.1"
while IFS=: read -r page link; do
    quietly ls "$(dirname "$page")/${link#](}"
done < <(grep -rIoP --include='*.md' '\]\((?!http)[^)#]+(?=[)#])' "$moved/share/doc/kiln")
"$here/embedding/run.sh" "$moved"
PKG_CONFIG_PATH=$(echo "$moved"/lib*/pkgconfig)
export PKG_CONFIG_PATH
read -ra flags < <(pkg-config --cflags --libs kiln)
cc "$work/application/main.c" "${flags[@]}" -Wl,-rpath,"$(pkg-config --variable libdir kiln)" -o "$work/with_pkg_config"
transposes with_pkg_config
read -ra flags < <(pkg-config --static --cflags --libs kiln)
cc "$work/application/main.c" "${flags[@]/#-lkiln/-l:libkiln.a}" -o "$moved/bin/with_pkg_config_static"
transposes moved/bin/with_pkg_config_static

git init --quiet --bare "$work/kiln.git"
git -C "$work/kiln.git" fetch --quiet --depth 1 --update-shallow "file://$(git -C "$here" rev-parse --show-toplevel)" HEAD:refs/tags/application
with_cmake fetched -DLANGUAGE=CXX -DKILN_URL="file://$work/kiln.git"
transposes fetched/with_static
quietly cmake --install "$work/fetched" --prefix "$work/shipped"
[[ $(find "$work/shipped" -not -type d -printf '%f\n' | sed 's/\.so\..*//' | sort -u | xargs) == "kiln-worker libkiln" ]]
echo "ok: a subproject installs only what runs"
