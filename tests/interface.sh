#!/usr/bin/env bash
# interface.sh BUILD [--accept]: each header compiles alone, only kiln_ names are exported, and no program that was
# built against the baseline breaks. --accept makes today's ABI the baseline.
set -euo pipefail
build=$(realpath "$1")
cd "$(dirname "$0")/.."

strict=(-Iinclude -Wall -Wextra -Wconversion -pedantic -Werror -fsyntax-only)
for compiler in gcc clang; do
    "$compiler" "${strict[@]}" -x c -std=c99 include/kiln/*.h
    "$compiler" "${strict[@]}" -x c -std=c11 include/kiln/*.h
    "$compiler" "${strict[@]}" -x c++ -std=c++17 include/kiln/*.h include/kiln/*.hpp
done

if nm --defined-only --extern-only --format=just-symbols "$build"/lib/libkiln.{so,a} | grep -v -e ^kiln_ -e ^KILN_ -e '^$' -e ':$'; then
    echo "Those names are exported, and are not Kiln's" >&2
    exit 1
fi

describe() {
    abidw --headers-dir include/kiln --drop-private-types --drop-undefined-syms --no-show-locs --no-corpus-path \
        --no-comp-dir-path --no-elf-needed --short-locs --type-id-style hash "$build/lib/libkiln.so"
}
if [[ ${2:-} == --accept ]]; then
    describe >cmake/kiln.abi
fi
abidiff --no-added-syms cmake/kiln.abi <(describe)
