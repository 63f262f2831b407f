cmake_minimum_required(VERSION 3.25)

# Unless a compiler is chosen, take the one that opk is tested with.
if(NOT CMAKE_CXX_COMPILER AND NOT CMAKE_TOOLCHAIN_FILE AND NOT DEFINED ENV{CXX})
  find_program(CMAKE_CXX_COMPILER NAMES clang++-22 c++)
endif()
project(opk VERSION 0.1.0 LANGUAGES C CXX)

include(CMakeDependentOption)
set(OPK_PREBUILT_DIR "" CACHE PATH "A build tree whose tools the Python package takes")
cmake_dependent_option(OPK_BUILD_COMPILER "Build the compiler and its tools, which need MLIR"
                       ON "NOT OPK_PREBUILT_DIR" OFF)
option(OPK_BUILD_PYTHON "Build the Python package, which needs nanobind" OFF)
option(OPK_BUILD_TESTS "Build the tests and examples" ${PROJECT_IS_TOP_LEVEL})

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)
add_compile_options(-Wall -Wextra -Wno-unused-parameter)

set(OPK_EXPORTS ${PROJECT_SOURCE_DIR}/runtime/exports.map)
add_subdirectory(runtime)
include(OpkAddModule)

if(OPK_BUILD_COMPILER)
  include(OpkMlir)
  add_subdirectory(include/opk)
  add_subdirectory(lib)
  add_subdirectory(tools)
  add_subdirectory(runtime/python/emulator)
endif()

if(OPK_BUILD_PYTHON)
  add_subdirectory(runtime/python)
endif()

if(PROJECT_IS_TOP_LEVEL)
  include(OpkInstall)
endif()

if(OPK_BUILD_TESTS)
  enable_testing()
  add_subdirectory(examples)
  add_subdirectory(test)
endif()
