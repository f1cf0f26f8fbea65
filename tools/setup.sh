#!/usr/bin/env bash
# Installs what is missing on Debian or Ubuntu.
#   setup.sh packages GROUP...   system packages; the groups are listed below
#   setup.sh compiler BUILD      NVRTC and its headers, inside BUILD, unless BUILD/bin/kiln finds a toolkit
set -euo pipefail

declare -A groups=(
    [build]="gcc g++ make libc6-dev cmake pkg-config libxxhash-dev libjansson-dev"
    [test]="libcmocka-dev git libopenmpi-dev openmpi-bin"
    [package]="dpkg-dev file"
    [ci]="clang clang-format clang-tidy libclang-rt-dev llvm ninja-build python3-venv shellcheck"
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

install_compiler() {
    local build=$1 report client version
    report=$(KILN_DRIVER=emulator "$build/bin/kiln" devices --json)
    [[ -z ${KILN_NVRTC:-} && $report =~ \"(nvrtc|headers)\":\ null ]] || return 0

    # The library looks in this folder of its own prefix. Code from a newer major version than the driver's does not load.
    local prefix
    prefix=$(realpath "$build"/lib*/kiln)/cuda
    version=$(nvidia-smi 2>/dev/null | sed -n 's/.*CUDA Version: \([0-9]*\).*/\1/p' || true)
    version=${version:-13}
    echo "No CUDA toolkit was found: fetching NVRTC $version and its headers into $prefix"
    client=$(command -v micromamba mamba conda | head -n 1 || true)
    if [[ -n $client ]]; then
        "$client" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "cuda-version=$version" \
            cuda-nvrtc libnvjitlink cuda-cudart-dev_linux-64 cuda-cccl_linux-64 cuda-crt-dev_linux-64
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

case ${1:-} in
packages) install_packages "${@:2}" ;;
compiler) install_compiler "$2" ;;
*) echo "Usage: $0 packages GROUP... | compiler BUILD" >&2 && exit 2 ;;
esac
