# It is built with the tools, so that a wheel can take all that needs LLVM from
# any build tree.
add_library(opk_emulator MODULE EmulatorLibrary.cpp)
target_link_libraries(opk_emulator PRIVATE OpkEmulator)
# Other packages in the process have an LLVM of their own.
target_link_options(opk_emulator PRIVATE LINKER:--version-script=${OPK_EXPORTS}
                    LINKER:--no-undefined)
