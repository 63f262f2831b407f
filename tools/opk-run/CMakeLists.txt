# What opk-tune shares.
opk_add_library(OpkRunProgram Inputs.cpp Program.cpp
                LINK OpkCompiler OpkHost OpkReference OpkTool)
target_include_directories(OpkRunProgram INTERFACE .)

opk_add_tool(opk-run Options.cpp Report.cpp opk-run.cpp LINK OpkEmulator OpkRunProgram)
set_source_files_properties(Options.cpp PROPERTIES COMPILE_DEFINITIONS
                            OPK_VERSION="${PROJECT_VERSION}")
