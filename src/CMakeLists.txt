# One target for each folder. Each depends only on those above it.

add_library(nf_options INTERFACE)
target_include_directories(nf_options INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
target_include_directories(nf_options SYSTEM INTERFACE ${CMAKE_CURRENT_BINARY_DIR})
target_compile_options(nf_options INTERFACE
  -Wall -Wextra -Wno-missing-field-initializers -Wno-parentheses)

function(nf_folder name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.cpp)
  add_library(nf_${name} STATIC ${sources})
  target_link_libraries(nf_${name} PUBLIC nf_options ${ARGN})
endfunction()

nf_folder(support)
nf_folder(runtime nf_support Threads::Threads ${CMAKE_DL_LIBS})
nf_folder(array nf_runtime)

# The runtime of exported libraries, as one object with the parts of C++'s library that it uses.
file(GLOB loop_sources CONFIGURE_DEPENDS standalone/*_loops.cpp)
file(GLOB runtime_sources CONFIGURE_DEPENDS runtime/*.cpp support/*.cpp)
add_library(nf_small_runtime STATIC ${runtime_sources})
target_link_libraries(nf_small_runtime PRIVATE nf_options)
target_compile_options(nf_small_runtime PRIVATE -Os)
set_target_properties(nf_small_runtime PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
add_library(nf_standalone OBJECT standalone/call.cpp ${loop_sources})
set_source_files_properties(standalone/call.cpp PROPERTIES COMPILE_OPTIONS -Os)
target_link_libraries(nf_standalone PRIVATE nf_options)
foreach(variant no_threads with_threads)
  add_library(nf_${variant} OBJECT standalone/${variant}.cpp)
  target_link_libraries(nf_${variant} PRIVATE nf_options)
  set(objects $<TARGET_OBJECTS:nf_standalone> $<TARGET_OBJECTS:nf_${variant}>)
  add_custom_command(
    OUTPUT ${variant}.o
    COMMAND ${CMAKE_CXX_COMPILER} -r -nostdlib -o ${variant}.o ${objects} $<TARGET_FILE:nf_small_runtime> -Wl,--force-group-allocation,-S,-Bstatic -lstdc++ -lgcc_eh -lgcc
    # Export could not make GCC's "unique" symbols local.
    COMMAND ${CMAKE_OBJCOPY} --wildcard --weaken-symbol=_Z* ${variant}.o
    DEPENDS ${objects} nf_small_runtime
    COMMAND_EXPAND_LISTS VERBATIM)
  add_custom_target(nf_runtime_${variant} ALL DEPENDS ${variant}.o)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${variant}.o DESTINATION numfuse/standalone)
endforeach()
install(FILES standalone/library.h DESTINATION numfuse/standalone)

nf_folder(dialect nf_support MLIRIR MLIRArithDialect MLIRFuncDialect MLIRSCFDialect)
target_include_directories(nf_dialect SYSTEM PUBLIC ${MLIR_INCLUDE_DIRS} ${LLVM_INCLUDE_DIRS})
function(nf_tablegen output generator)
  set(path ${CMAKE_CURRENT_BINARY_DIR}/dialect/${output})
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/dialect)
  add_custom_command(
    OUTPUT ${path}
    COMMAND ${NUMFUSE_MLIR_PREFIX}/bin/mlir-tblgen ${generator} -I ${NUMFUSE_MLIR_PREFIX}/include
            -I ${CMAKE_CURRENT_SOURCE_DIR}/dialect ${CMAKE_CURRENT_SOURCE_DIR}/dialect/ops.td
            -o ${path}
    DEPENDS dialect/ops.td dialect/derivative_ops.td dialect/thread_ops.td)
  target_sources(nf_dialect PRIVATE ${path})
endfunction()
nf_tablegen(dialect.h.inc -gen-dialect-decls)
nf_tablegen(dialect.cpp.inc -gen-dialect-defs)
nf_tablegen(types.h.inc -gen-typedef-decls)
nf_tablegen(types.cpp.inc -gen-typedef-defs)
nf_tablegen(ops.h.inc -gen-op-decls)
nf_tablegen(ops.cpp.inc -gen-op-defs)

nf_folder(staging nf_array nf_dialect)
nf_folder(autodiff nf_dialect nf_runtime)
nf_folder(transforms nf_dialect nf_runtime)
nf_folder(codegen nf_dialect nf_runtime MLIRLLVMDialect)
nf_folder(engine nf_staging nf_autodiff nf_transforms nf_codegen MLIRParser MLIRPass
          MLIRTargetLLVMIRExport
          MLIRBuiltinToLLVMIRTranslation MLIRLLVMToLLVMIRTranslation ${NUMFUSE_LLVM_ARCHIVES})

target_precompile_headers(nf_dialect PRIVATE
  <llvm/ADT/TypeSwitch.h> <mlir/Dialect/Arith/IR/Arith.h> <mlir/Dialect/Func/IR/FuncOps.h>
  <mlir/Dialect/SCF/IR/SCF.h> <mlir/IR/BuiltinOps.h> <dialect/builders.h>)
foreach(target nf_staging nf_autodiff nf_transforms nf_codegen nf_engine)
  target_precompile_headers(${target} REUSE_FROM nf_dialect)
endforeach()

file(GLOB_RECURSE all_sources CONFIGURE_DEPENDS *)
set(source_hash ${CMAKE_CURRENT_BINARY_DIR}/engine/source_hash.h)
add_custom_command(
  OUTPUT ${source_hash}
  COMMAND ${CMAKE_COMMAND} -DSOURCES=${CMAKE_CURRENT_SOURCE_DIR} -DOUTPUT=${source_hash}
          -P ${PROJECT_SOURCE_DIR}/cmake/SourceHash.cmake
  DEPENDS ${all_sources})
target_sources(nf_engine PRIVATE ${source_hash})

file(GLOB binding_sources CONFIGURE_DEPENDS bindings/*.cpp)
if(NUMFUSE_DEVELOP OR NUMFUSE_SANITIZERS)
  set(symbols NOSTRIP)
endif()
nanobind_add_module(_core ${symbols} NB_STATIC NOMINSIZE NB_SUPPRESS_WARNINGS ${binding_sources})
target_link_libraries(_core PRIVATE nf_engine Python::NumPy)
install(TARGETS _core LIBRARY DESTINATION numfuse)
