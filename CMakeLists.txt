cmake_minimum_required(VERSION 4.4)
project(numfuse LANGUAGES C CXX)

if(NOT CMAKE_CXX_COMPILER_ID STREQUAL GNU OR CMAKE_CXX_COMPILER_VERSION VERSION_LESS 16)
  message(FATAL_ERROR "numfuse needs GCC 16 or later, and ${CMAKE_CXX_COMPILER} is "
    "${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}. Set CXX to choose the compiler.")
endif()

option(NUMFUSE_DEVELOP "Build numfuse-opt too, and keep symbols" OFF)
set(NUMFUSE_SANITIZERS "" CACHE STRING "What -fsanitize= gets, if anything")
set(NUMFUSE_LICENSES "" CACHE PATH "A folder with the licences of what is linked in, for a wheel")

set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

include(cmake/StaticMlir.cmake)
find_package(Python 3.12 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
find_package(nanobind CONFIG REQUIRED)
find_package(Threads REQUIRED)

add_compile_options(-ffunction-sections -fdata-sections)
add_link_options(LINKER:--gc-sections)
if(NUMFUSE_SANITIZERS)
  add_compile_options(-O1 -g1 -fsanitize=${NUMFUSE_SANITIZERS} -fno-sanitize=vptr -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${NUMFUSE_SANITIZERS})
else()
  # The system that runs numfuse may have an older C++ library.
  add_link_options(-static-libstdc++ -static-libgcc)
endif()
if(NUMFUSE_LICENSES)
  install(DIRECTORY ${NUMFUSE_LICENSES}/ DESTINATION ${SKBUILD_METADATA_DIR}/licenses)
endif()
add_subdirectory(src)

if(NUMFUSE_DEVELOP)
  add_subdirectory(tools/numfuse-opt)
endif()
