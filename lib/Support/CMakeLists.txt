opk_add_library(
  OpkSupport Builders.cpp Expr.cpp Monomial.cpp
  LINK MLIRArithDialect MLIRLLVMDialect MLIRMathDialect MLIRSCFDialect MLIRVectorDialect)
opk_add_library(OpkStagedFile StagedFile.cpp NO_MLIR)
opk_add_library(OpkTool Progress.cpp Tool.cpp NO_MLIR)

set(OPK_CUDA_ROOT "" CACHE PATH "The last place that the tools look for ptxas")
opk_add_library(OpkToolkit Toolkit.cpp NO_MLIR)
target_compile_definitions(OpkToolkit PRIVATE OPK_CUDA_ROOT="${OPK_CUDA_ROOT}")
