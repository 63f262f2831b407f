opk_add_tool(opk-run Inputs.cpp Options.cpp Program.cpp Report.cpp opk-run.cpp
             LINK OpkCompiler OpkEmulator OpkHost OpkReference OpkTool)
set_source_files_properties(Options.cpp PROPERTIES COMPILE_DEFINITIONS
                            OPK_VERSION="${PROJECT_VERSION}")
