#!/bin/sh
# Builds dist/*.tar.gz, and from that a self-contained wheel for manylinux_2_28, with conda-forge's
# compiler and MLIR. It then runs the examples from the wheel, away from the checkout.
#
#   sh scripts/build-wheel.sh [PYTHON_VERSION]
#
# It needs micromamba.
set -eu
cd "$(dirname "$0")/.."
checkout=$PWD
work=$checkout/build/wheel
python=${1:-3.12}
tools=$work/python$python
export MAMBA_ROOT_PREFIX="$work/mamba"
unset PYTHONPATH

rm -rf "$work/raw" "$work/licenses"
[ -d "$tools" ] || micromamba create --yes --prefix "$tools" --override-channels \
  --channel conda-forge "python=$python" pip mlir=22 gxx_linux-64=16 sysroot_linux-64=2.28 zlib zstd
inside() { micromamba run --prefix "$tools" "$@"; }
inside pip install --quiet auditwheel build nanobind patchelf

for package in llvmdev zstd; do
  mkdir -p "$work/licenses/${package%dev}"
  find "$MAMBA_ROOT_PREFIX/pkgs" -type f -path "*/$package-[0-9]*/info/licenses/*" \
    -exec cp {} "$work/licenses/${package%dev}" ';'
done
mkdir "$work/licenses/nanobind"
find "$tools"/lib/python3*/site-packages/nanobind-*.dist-info -name 'LICENSE*' \
  -exec cp {} "$work/licenses/nanobind" ';'

inside env MLIR_PREFIX="$tools" CXXFLAGS= CPPFLAGS= python -m build --outdir "$work/raw" \
  --config-setting cmake.define.NUMFUSE_LICENSES="$work/licenses"
inside env LD_LIBRARY_PATH="$tools/lib" auditwheel repair --only-plat \
  --plat manylinux_2_28_x86_64 --wheel-dir "$work/raw/repaired" "$work"/raw/*.whl

trial=$(mktemp -d)
trap 'rm -rf "$trial"' EXIT
cd "$trial"
"$tools/bin/python" -m venv venv
wheel=$(echo "$work"/raw/repaired/*.whl)
venv/bin/pip install --quiet "${wheel}[demo]"
env PATH= venv/bin/python "$checkout/examples/shallow_water.py" --side=200 --steps=20
env PATH= venv/bin/python "$checkout/examples/seismic_inversion.py" --side=48 --iterations=5

mkdir -p "$checkout/dist"
cp "$wheel" "$work"/raw/*.tar.gz "$checkout/dist"
ls -l "$checkout/dist"
