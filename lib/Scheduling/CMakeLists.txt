opk_add_library(OpkScheduling LINK OpkAnalysis MLIRAsmParser MLIRNVVMDialect MLIRPass)
set_source_files_properties(Tuning/TuningFile.cpp PROPERTIES COMPILE_DEFINITIONS
                            OPK_VERSION="${PROJECT_VERSION}")
