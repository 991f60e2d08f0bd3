#!/bin/sh
# Installs what `make build`, `make test` or `make lint` needs and does not find. Where there is no
# apt-get with MLIR 22, it says what to install instead.
set -eu
cd "$(dirname "$0")/.."

missing=""
prefix=$(sh cmake/find-mlir.sh 2>/dev/null) || prefix=""
need() { # need PROGRAM PACKAGE...
  program=$1
  shift
  [ -x "$prefix/bin/$program" ] || [ -x "$prefix/libexec/llvm/$program" ] || missing="$missing $*"
}

if [ "$1" = lint ]; then
  need clang++ clang-22
  need clang-format clang-format-22
  need run-clang-tidy clang-tidy-22
elif [ "$1" = test ]; then
  for tool in gfortran valgrind; do
    command -v $tool >/dev/null || missing="$missing $tool"
  done
  command -v ip >/dev/null || missing="$missing iproute2"
  [ -f "$(cc -print-file-name=liblapack.so)" ] || missing="$missing libblas-dev liblapack-dev"
else
  [ -n "$prefix" ] ||
    missing="libmlir-22-dev mlir-22-tools llvm-22-dev lld-22 zlib1g-dev libzstd-dev"
  need FileCheck llvm-22-tools
  command -v "${CXX:-c++}" >/dev/null || missing="$missing g++-16"
  "${PYTHON:-python3}" -c 'import ensurepip, os, sysconfig
assert os.path.exists(sysconfig.get_path("include") + "/Python.h")' 2>/dev/null ||
    missing="$missing python3-dev python3-venv"
fi
[ -n "$missing" ] || exit 0

root=""
[ "$(id -u)" = 0 ] || root=sudo
echo "Installing: $missing"
# shellcheck disable=SC2086
if ! { command -v apt-get >/dev/null && $root apt-get update -qq &&
  $root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends $missing; }; then
  echo "Please install your system's equivalents of these Debian packages: $missing" >&2
  [ -n "$prefix" ] || sh cmake/find-mlir.sh
  exit 1
fi
