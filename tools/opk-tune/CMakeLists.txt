opk_add_tool(opk-tune opk-tune.cpp LINK OpkRunProgram OpkStagedFile)
target_compile_definitions(opk-tune PRIVATE OPK_VERSION="${PROJECT_VERSION}")
