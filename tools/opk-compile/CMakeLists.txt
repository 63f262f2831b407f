opk_add_tool(opk-compile Header.cpp Object.cpp opk-compile.cpp
             LINK OpkCompiler OpkStagedFile OpkTool LLVMObjectYAML)
add_executable(Opk::compile ALIAS opk-compile)
set_target_properties(opk-compile PROPERTIES EXPORT_NAME compile)
set_source_files_properties(opk-compile.cpp PROPERTIES COMPILE_DEFINITIONS
                            OPK_VERSION="${PROJECT_VERSION}")
