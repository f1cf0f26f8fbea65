#!/usr/bin/env bash
# run.sh PREFIX: what is embedded follows an edit to a kernel or a header, and nothing is made again without one.
set -euo pipefail
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
project="$work/my project"

builds_and_prints() {
    cmake --build "$project/build" >/dev/null
    [[ $("$project/build/embedding") == "$1" ]]
}

for generator in Ninja "Unix Makefiles"; do
    rm -rf "$project"
    cp -r "$(dirname "$0")" "$project"
    cmake -G "$generator" -S "$project" -B "$project/build" -DCMAKE_PREFIX_PATH="$1" >/dev/null
    builds_and_prints "11 101"
    [[ $(cmake --build "$project/build") != *Prebuilding* ]]
    echo '#define VALUE 2' >"$project/kernels/deep/value.h"
    builds_and_prints "12 102"
    sed -i 's/VALUE +/2 * VALUE +/' "$project/kernels/put.cu"
    builds_and_prints "14 104"
    echo "ok: embedding with $generator"
done
