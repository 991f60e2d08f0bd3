cmake_minimum_required(VERSION 3.25)
project(numfuse LANGUAGES C CXX)

option(NUMFUSE_DEVELOP "Build numfuse-opt too" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

include(cmake/StaticMlir.cmake)
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
find_package(nanobind CONFIG REQUIRED)
find_package(Threads REQUIRED)

add_compile_options(-ffunction-sections -fdata-sections)
add_link_options(LINKER:--gc-sections)
add_subdirectory(src)

if(NUMFUSE_DEVELOP)
  add_subdirectory(tools/numfuse-opt)
endif()
