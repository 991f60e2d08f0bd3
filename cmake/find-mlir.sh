#!/bin/sh
# Prints the prefix of an MLIR 22 installation, or says how to get one.
for prefix in "${MLIR_PREFIX:-}" "${CONDA_PREFIX:-}" \
  "$(llvm-config-22 --prefix 2>/dev/null)" "$(llvm-config --prefix 2>/dev/null)" \
  /usr/lib/llvm-22 /usr/lib64/llvm22 /usr/local /usr; do
  if [ -n "$prefix" ] && [ -f "$prefix/lib/cmake/mlir/MLIRConfig.cmake" ] &&
    grep -qs 'define LLVM_VERSION_MAJOR 22$' "$prefix/include/llvm/Config/llvm-config.h"; then
    echo "$prefix"
    exit 0
  fi
done
cat >&2 <<'END'
numfuse needs MLIR 22 with its headers and static libraries, and GCC 16. Install them with
  apt-get install libmlir-22-dev mlir-22-tools llvm-22-dev zlib1g-dev libzstd-dev g++-16
or, in an active conda environment, with
  conda install -c conda-forge mlir=22 llvmdev=22 zlib zstd gxx=16
or set MLIR_PREFIX to the folder that has lib/cmake/mlir.
END
exit 1
