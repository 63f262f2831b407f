opk_add_tool(opk-opt opk-opt.cpp LINK OpkCompiler OpkStagedFile OpkTool MLIROptLib)
