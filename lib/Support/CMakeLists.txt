opk_add_library(
  OpkSupport Builders.cpp Expr.cpp Monomial.cpp Words.cpp
  LINK MLIRArithDialect MLIRGPUDialect MLIRLLVMDialect MLIRMathDialect MLIRSCFDialect
       MLIRVectorDialect)
opk_add_library(OpkStagedFile StagedFile.cpp NO_MLIR)
opk_add_library(OpkTool Progress.cpp Tool.cpp NO_MLIR)
