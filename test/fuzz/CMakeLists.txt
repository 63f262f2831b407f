# Each fuzzer runs for a few seconds here. For a longer run, once the test has
# made its corpus:
#   build/test/fuzz/OpkFuzzModule build/test/fuzz/Module -max_total_time=900

if(NOT OPK_HAS_SANITIZERS)
  opk_skip_sanitized(fuzz)
  return()
endif()
set(sanitizers fuzzer-no-link,address,undefined)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_executable(OpkFuzzSeeds Seeds.cpp)
target_compile_options(OpkFuzzSeeds PRIVATE -O0)
target_link_libraries(OpkFuzzSeeds PRIVATE OpkFormat)
add_test(NAME fuzz-seeds COMMAND OpkFuzzSeeds
                                 ${PROJECT_SOURCE_DIR}/test/Compatibility/Inputs/format-1.opk)
set_tests_properties(fuzz-seeds PROPERTIES FIXTURES_SETUP seeds)

function(opk_add_fuzzer name library)
  add_executable(OpkFuzz${name} Fuzz${name}.cpp)
  target_link_libraries(OpkFuzz${name} PRIVATE ${library})
  target_link_options(OpkFuzz${name} PRIVATE -fsanitize=fuzzer)
  add_test(NAME fuzz-${name} COMMAND OpkFuzz${name} ${name} -seed=1 -max_total_time=4
                                     -timeout=20 -verbosity=0)
  set_tests_properties(fuzz-${name} PROPERTIES FIXTURES_REQUIRED seeds)
endfunction()

opk_add_sanitized_runtime(OpkRuntimeFuzzed ${sanitizers})
target_compile_definitions(OpkRuntimeFuzzed PRIVATE FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION)
opk_add_fuzzer(Module OpkRuntimeFuzzed)

if(OPK_BUILD_COMPILER)
  set(readers ElementType.cpp NpyHeader.cpp NpyReader.cpp Tensor.cpp)
  list(TRANSFORM readers PREPEND ${PROJECT_SOURCE_DIR}/lib/Host/)
  add_library(OpkReadersFuzzed STATIC ${readers})
  target_link_libraries(OpkReadersFuzzed PUBLIC LLVMSupport)
  opk_sanitize(OpkReadersFuzzed ${sanitizers})
  opk_add_fuzzer(Npy OpkReadersFuzzed)
  opk_add_fuzzer(TensorSpec OpkReadersFuzzed)
endif()
