#!/usr/bin/env bash
# Installs what is missing on Debian or Ubuntu.
#   setup.sh packages GROUP...   system packages; the groups are listed below
#   setup.sh compiler BUILD      NVRTC and its headers, inside BUILD, unless BUILD/bin/kiln finds one that suits the machine
#   setup.sh python BUILD PYTHON what the Python package's tests need, and BUILD/python.cmake to configure with
set -euo pipefail

declare -A groups=(
    [build]="gcc g++ make libc6-dev cmake pkg-config libxxhash-dev libjansson-dev"
    [test]="libcmocka-dev git libopenmpi-dev openmpi-bin"
    [package]="dpkg-dev file"
    [ci]="clang clang-format clang-tidy libclang-rt-dev lld llvm ninja-build python3-venv shellcheck"
    [aarch64]="gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user"
    [python]="python3-dev python3-venv"
    [pip]="python3-pip"
)

install_packages() {
    local group package missing=() as_root=()
    if ! command -v dpkg-query >/dev/null; then
        echo "Not Debian or Ubuntu: assuming that the equivalents of these are installed: ${groups[$1]}" >&2
        return
    fi
    for group in "$@"; do
        for package in ${groups[$group]}; do
            [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] || missing+=("$package")
        done
    done
    ((${#missing[@]})) || return 0
    if ((EUID != 0)); then
        if ! sudo -n true 2>/dev/null; then
            echo "Some packages are missing. Install them, then run this again:" >&2
            echo "    sudo apt-get update && sudo apt-get install -y ${missing[*]}" >&2
            exit 1
        fi
        as_root=(sudo -n)
    fi
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
}

# The major version of CUDA for this machine. Code from a newer one than the driver's does not load, and CUDA 13 compiles
# for no GPU before sm_75.
suitable_version() {
    local driver oldest
    driver=$(nvidia-smi 2>/dev/null | sed -n 's/.*CUDA Version: \([0-9]*\).*/\1/p' || true)
    oldest=$(nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null | tr -d . | grep -x '[0-9]\+' | sort -n | head -n 1 || true)
    if ((${driver:-13} < 13 || ${oldest:-75} < 75)); then echo 12; else echo 13; fi
}

install_compiler() {
    local build=$1 report client version platform=linux-64
    report=$("$build/bin/kiln" devices --json)
    [[ -z ${KILN_NVRTC:-} ]] || return 0
    [[ $report =~ \"(nvrtc|headers)\":\ null || $report != *'"mismatches": []'* ]] || return 0

    # The library looks in this folder of its own prefix.
    local prefix
    prefix=$(realpath "$build"/lib*/kiln)/cuda
    [[ ! -e $prefix || $report == *'"nvrtc": null'* ]] || return 0
    version=$(suitable_version)
    [[ $(uname -m) != aarch64 ]] || platform=linux-aarch64
    echo "No CUDA toolkit that suits this machine was found: fetching NVRTC $version and its headers into $prefix"
    client=$(command -v micromamba mamba conda | head -n 1 || true)
    if [[ -n $client ]]; then
        "$client" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "cuda-version=$version" \
            cuda-nvrtc libnvjitlink cuda-{cudart-dev,cudart-static,cccl,crt-dev}_"$platform"
    elif ((version == 13)); then
        # With no conda client, NVIDIA's own wheels hold the same files.
        install_packages pip
        python3 -m pip install --quiet --upgrade --target "$prefix-wheels" \
            nvidia-{cuda-nvrtc,nvjitlink,cuda-runtime,cuda-cccl,cuda-crt}"==13.0.*"
        ln -sfn cuda-wheels/nvidia/cu13 "$prefix"
    else
        echo "Install a CUDA $version toolkit, or micromamba or conda, then run this again." >&2
        exit 1
    fi
}

# Prints a Python that can build and test the package: the one that was named if it has all that needs, or else one in a
# new environment. It prints nothing where none was named, or that one is too old.
choose_python() {
    local build=$1 python=$2 has_headers='import os, sysconfig; os.stat(sysconfig.get_path("include") + "/Python.h")'
    [[ -n $python ]] || return 0
    "$python" -c "import ensurepip; $has_headers" 2>/dev/null || install_packages python >&2
    "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' || return 0
    if ! "$python" -c 'import numpy, pytest' 2>/dev/null; then
        "$python" -m venv "$build/python"
        python=$build/python/bin/python
        "$python" -m pip install --quiet --disable-pip-version-check numpy pytest >&2
    fi
    "$python" -c 'import sys; print(sys.executable)'
}

install_python() {
    local python
    mkdir -p "$1"
    python=$(set -e && choose_python "$@")
    [[ -n $python ]] || echo "With no Python of 3.11 or later, only the library is built and tested." >&2
    printf 'set(%s CACHE STRING "" FORCE)\n' "KILN_PYTHON \"${python:+ON}\"" "Python_EXECUTABLE \"$python\"" >"$1/python.cmake"
}

case ${1:-} in
packages) install_packages "${@:2}" ;;
compiler) install_compiler "$2" ;;
python) install_python "$2" "$3" ;;
*) echo "Usage: $0 packages GROUP... | compiler BUILD | python BUILD PYTHON" >&2 && exit 2 ;;
esac
