#!/bin/sh
# Checks a built wheel on a GPU, without a network.
#
#   sh scripts/check-gpu.sh WHEEL [tests] [random] [sanitizer] [speed]
#
# It needs the packages of the extras "cuda" and "test", pytest-xdist, compute-sanitizer, and for
# "speed" CuPy, JAX and PyTorch.
set -eu

wheel=$(realpath "$1")
shift
[ $# -gt 0 ] || set -- tests random sanitizer speed
cd "$(dirname "$0")/.."
site=$(mktemp -d)
trap 'rm -rf "$site"' EXIT
python -m zipfile -e "$wheel" "$site"
export PYTHONPATH="$site" NUMFUSE_DEVICE="${NUMFUSE_DEVICE:-cuda}" XLA_PYTHON_CLIENT_PREALLOCATE=false

for part; do
  case $part in
    tests) python -m pytest -q -n 8 ;;
    random)
      printf 'tests/random_%s.py 1000 %s\n' programs 500 functions 100 loops 100 gradients 30 kernels 30 |
        xargs -P 5 -L 1 python
      ;;
    sanitizer)
      # One test exhausts the memory, which makes a call fail.
      for tool in memcheck racecheck synccheck; do
        compute-sanitizer --tool $tool --report-api-errors no --error-exitcode 1 \
          python -m pytest -q tests/test_devices.py tests/test_reductions.py tests/test_simt.py \
          -k 'not (32_bits or random)'
      done
      ;;
    speed) python benchmarks/gpu.py ;;
    *)
      echo "there is no check called $part" >&2
      exit 2
      ;;
  esac
done
