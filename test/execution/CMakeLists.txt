find_package(GTest REQUIRED)

opk_add_library(OpkExecutionDevice Environment.cpp StagedCall.cpp NO_MLIR
                LINK OpkEmulator OpkHost)
target_include_directories(OpkExecutionDevice INTERFACE .)
# The one file that includes MLIR.
opk_add_library(
  OpkExecutionProgram Program.cpp
  LINK OpkCompiler OpkExecutionDevice OpkFormat OpkReference GTest::gtest)
opk_add_library(OpkExecutionHarness Harness.cpp NO_MLIR
                LINK OpkExecutionProgram)

set(tests
    AlgorithmTest.cpp
    BroadcastGradientTest.cpp
    BufferedTest.cpp
    CastTest.cpp
    ConditionalTest.cpp
    CopyTest.cpp
    CumSumTest.cpp
    DataErrorTest.cpp
    DenormalTest.cpp
    ExpansionTest.cpp
    FactsTest.cpp
    FiniteDifferenceTest.cpp
    FusionTest.cpp
    GlueTest.cpp
    HarnessTest.cpp
    HistogramTest.cpp
    HostScalarTest.cpp
    HugeTest.cpp
    InPlaceTest.cpp
    IndexTest.cpp
    InverseTest.cpp
    JoinTest.cpp
    KthValueTest.cpp
    LayerNormGradTest.cpp
    LayerNormTest.cpp
    LogSumExpTest.cpp
    MapTest.cpp
    MatrixRankTest.cpp
    MomentsTest.cpp
    OverflowTest.cpp
    PNormTest.cpp
    PaddingTest.cpp
    PipelineTest.cpp
    PreparedTest.cpp
    ProgramTest.cpp
    RandomBitsTest.cpp
    ReductionTest.cpp
    RefusalTest.cpp
    RmsNormTest.cpp
    RunTest.cpp
    SampleTest.cpp
    ScanTest.cpp
    ScatterTest.cpp
    ScheduleTest.cpp
    ShiftTest.cpp
    SoftmaxTest.cpp
    SortTest.cpp
    StorageTypeTest.cpp
    StridedTest.cpp
    TrafficTest.cpp
    WhileTest.cpp
    WindowTest.cpp)
opk_add_tool(opk-execution-tests Groups.cpp Lines.cpp Loops.cpp Main.cpp
             Matrices.cpp Sweep.cpp ${tests} NO_MLIR LINK OpkExecutionHarness)
# GoogleTest's templates take longer to optimise than that would save.
set_source_files_properties(${tests} PROPERTIES COMPILE_OPTIONS -O0)
set_source_files_properties(
  PreparedTest.cpp PROPERTIES COMPILE_DEFINITIONS
                              OPK_EXAMPLES="${PROJECT_SOURCE_DIR}/examples")

# Each test compiles programs of its own, so shards repeat little work. The
# emulator faults on any access past an allocation, which guard bytes would hide.
set(shards 8)
math(EXPR last "${shards} - 1")
foreach(shard RANGE ${last})
  add_test(NAME execution-${shard} COMMAND opk-execution-tests --exact --quick)
  set_tests_properties(
    execution-${shard} PROPERTIES
    ENVIRONMENT "GTEST_TOTAL_SHARDS=${shards};GTEST_SHARD_INDEX=${shard}")
endforeach()

opk_add_tool(opk-tuner-tests Main.cpp TunerTest.cpp LINK OpkExecutionHarness)
add_test(NAME tuner COMMAND opk-tuner-tests)
