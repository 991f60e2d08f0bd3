#!/bin/sh
# Builds numfuse with some of GCC's sanitizers, and runs tests with that build.
#
#   sh scripts/sanitize.sh address,undefined|thread [PYTEST ARGUMENTS]
set -eu
cd "$(dirname "$0")/.."
sanitizers=$1
shift
site=$PWD/build/${sanitizers%,*}
pip install --quiet --no-build-isolation --no-deps --upgrade --target "$site/package" . \
  --config-settings build-dir="$site/build" --config-settings install.strip=false \
  --config-settings cmake.define.NUMFUSE_SANITIZERS="$sanitizers"

if [ "$sanitizers" = thread ]; then
  runtime=libtsan.so
  [ $# -gt 0 ] || set -- tests/test_concurrency.py tests/test_tiling.py tests/test_jit_loop_nests.py
else
  runtime=libasan.so
  # The tests that are left out limit memory, or link and run other programs.
  [ $# -gt 0 ] || set -- --ignore tests/test_limits.py --ignore tests/test_export.py \
    --ignore-glob 'tests/test_distributed*'
fi
# Without Python's start-up files, the editable package stays out of the way. LLVM's own libraries
# are not instrumented, so its allocators must not poison memory, and Python never frees everything.
packages=$(python -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
python -m venv --without-pip "$site/venv"
PYTHONPATH="$site/package:$packages" \
  ASAN_OPTIONS=detect_leaks=0:allow_user_poisoning=0:allocator_may_return_null=1 \
  TSAN_OPTIONS=die_after_fork=0 OPENBLAS_NUM_THREADS=1 \
  LD_PRELOAD="$(c++ -print-file-name=$runtime) $(c++ -print-file-name=libstdc++.so)" \
  "$site/venv/bin/python" -m pytest -q -n auto --capture=sys "$@"
