opk_add_library(OpkCubin Assemble.cpp
                LINK OpkKernelDialect OpkToolkit MLIRNVVMDialect MLIRPass MLIRTargetLLVMIRExport)

set(OPK_CUDA_ROOT "" CACHE PATH "The last place that the tools look for ptxas")
opk_add_library(OpkToolkit Toolkit.cpp NO_MLIR)
target_compile_definitions(OpkToolkit PRIVATE OPK_CUDA_ROOT="${OPK_CUDA_ROOT}")
