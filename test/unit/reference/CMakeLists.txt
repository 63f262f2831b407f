find_package(GTest REQUIRED)

opk_add_tool(OpkReferenceTests BoundsTest.cpp Fixture.cpp MovementTest.cpp
             OpsTest.cpp OverflowTest.cpp PropagationTest.cpp ReductionsTest.cpp
             MatrixTest.cpp OrderTest.cpp RegionsTest.cpp ScanTest.cpp StatisticsTest.cpp
             LINK OpkCompiler OpkReference GTest::gtest_main)
set_target_properties(OpkReferenceTests PROPERTIES RUNTIME_OUTPUT_DIRECTORY
                                                   ${CMAKE_CURRENT_BINARY_DIR})
add_test(NAME reference COMMAND OpkReferenceTests)
