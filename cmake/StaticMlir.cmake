# Finds MLIR 22 and makes its targets link LLVM's static archives, so that the extension carries
# its own LLVM and can share a process with Numba's, JAX's or Triton's.

execute_process(
  COMMAND sh ${CMAKE_CURRENT_LIST_DIR}/find-mlir.sh
  OUTPUT_VARIABLE NUMFUSE_MLIR_PREFIX
  OUTPUT_STRIP_TRAILING_WHITESPACE
  ERROR_VARIABLE advice
  RESULT_VARIABLE missing)
if(missing)
  message(FATAL_ERROR "${advice}")
endif()
list(APPEND CMAKE_PREFIX_PATH ${NUMFUSE_MLIR_PREFIX})
set(LLVM_DIR ${NUMFUSE_MLIR_PREFIX}/lib/cmake/llvm)
find_package(MLIR REQUIRED CONFIG PATHS ${NUMFUSE_MLIR_PREFIX} NO_DEFAULT_PATH)

llvm_map_components_to_libnames(NUMFUSE_LLVM_ARCHIVES
  Core Support Passes OrcJIT nativecodegen BitWriter IRReader FrontendOpenMP
  Linker ipo NVPTXCodeGen NVPTXDesc NVPTXInfo)
foreach(target IN LISTS MLIR_EXPORTED_TARGETS ITEMS LLVMSupport)
  if(NOT TARGET ${target})
    continue()
  endif()
  get_target_property(libraries ${target} INTERFACE_LINK_LIBRARIES)
  if(NOT libraries)
    continue()
  endif()
  if("LLVM" IN_LIST libraries)
    list(REMOVE_ITEM libraries LLVM)
    list(APPEND libraries ${NUMFUSE_LLVM_ARCHIVES})
  endif()
  list(FILTER libraries EXCLUDE REGEX "libz3")  # Debian names it, and nothing here calls it.
  set_target_properties(${target} PROPERTIES INTERFACE_LINK_LIBRARIES "${libraries}")
endforeach()
add_link_options(LINKER:--as-needed LINKER:--exclude-libs,ALL)
