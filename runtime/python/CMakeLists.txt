# The package is laid out in python/opk of the build tree, and installed as the
# component `python`, of which pyproject.toml makes the wheel.

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

set(package ${PROJECT_BINARY_DIR}/python/opk)
nanobind_add_module(
  OpkPython NOMINSIZE NB_SUPPRESS_WARNINGS
  src/Arrangement.cpp
  src/Bindings.cpp
  src/Call.cpp
  src/Dispatcher.cpp
  src/Emulation.cpp
  src/Errors.cpp
  src/Function.cpp
  src/Gpu.cpp
  src/Needs.cpp
  src/Program.cpp
  src/Reports.cpp
  src/Signature.cpp
  src/Tensor.cpp
  src/Torch.cpp)
set_target_properties(OpkPython PROPERTIES OUTPUT_NAME _native
                                           LIBRARY_OUTPUT_DIRECTORY ${package})
target_include_directories(OpkPython PRIVATE ../lib)
target_include_directories(OpkPython SYSTEM PRIVATE ${OPK_CUDA_INCLUDE_DIR})
target_link_libraries(OpkPython PRIVATE Opk::runtime OpkFormat)
target_link_options(OpkPython PRIVATE LINKER:--exclude-libs,ALL)

if(OPK_BUILD_COMPILER)
  set(tools ${PROJECT_BINARY_DIR})
elseif(OPK_PREBUILT_DIR)
  set(tools ${OPK_PREBUILT_DIR})
else()
  message(FATAL_ERROR "The Python package needs OPK_BUILD_COMPILER or OPK_PREBUILT_DIR")
endif()

file(MAKE_DIRECTORY ${package})
file(GLOB sources CONFIGURE_DEPENDS opk/*)
list(FILTER sources EXCLUDE REGEX /__pycache__$)
foreach(original IN LISTS sources ITEMS ${tools}/bin ${tools}/lib/libopk_emulator.so)
  cmake_path(GET original FILENAME name)
  file(CREATE_LINK ${original} ${package}/${name} SYMBOLIC)
endforeach()

# What pip would install, so that PyTorch finds the backend on PYTHONPATH too.
file(READ ${PROJECT_SOURCE_DIR}/pyproject.toml project)
string(REGEX MATCH "\nopk = \"([^\"]*)\"" _ "${project}")
file(WRITE ${package}.dist-info/entry_points.txt "[torch_dynamo_backends]\nopk = ${CMAKE_MATCH_1}\n")
file(WRITE ${package}.dist-info/METADATA "Name: opk\nVersion: ${PROJECT_VERSION}\n")

set(component COMPONENT python EXCLUDE_FROM_ALL)
install(TARGETS OpkPython DESTINATION opk ${component})
install(PROGRAMS ${tools}/lib/libopk_emulator.so DESTINATION opk ${component})
install(PROGRAMS ${tools}/bin/opk-compile ${tools}/bin/opk-opt ${tools}/bin/opk-run
                 ${tools}/bin/opk-tune DESTINATION opk/bin ${component})
install(CODE "execute_process(
  COMMAND \"${CMAKE_STRIP}\" libopk_emulator.so bin/opk-compile bin/opk-opt bin/opk-run
          bin/opk-tune
  WORKING_DIRECTORY \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/opk\"
  COMMAND_ERROR_IS_FATAL ANY)" ${component})
