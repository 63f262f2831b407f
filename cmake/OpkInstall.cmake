# What `cmake --install` and CPack deliver. No file holds an absolute path.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

# The header needs that of DLPack, which a caller may have too.
set(bundled ${CMAKE_INSTALL_INCLUDEDIR}/opk/bundled)
install(FILES runtime/include/opk/runtime.h DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/opk)
install(FILES ${OPK_DLPACK_INCLUDE_DIR}/dlpack/dlpack.h DESTINATION ${bundled}/dlpack)
install(FILES LICENSE TYPE DOC)

foreach(library opk_runtime_static opk_runtime_shared)
  target_include_directories(${library} INTERFACE
                             $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  target_include_directories(${library} SYSTEM INTERFACE $<INSTALL_INTERFACE:${bundled}>)
  install(TARGETS ${library} EXPORT OpkTargets)
endforeach()
if(OPK_BUILD_COMPILER)
  install(TARGETS opk-compile EXPORT OpkTargets)
  install(TARGETS opk-opt opk-run opk-tune)
endif()

set(package ${CMAKE_INSTALL_LIBDIR}/cmake/Opk)
write_basic_package_version_file(OpkConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(EXPORT OpkTargets NAMESPACE Opk:: DESTINATION ${package})
install(FILES cmake/OpkAddModule.cmake cmake/OpkConfig.cmake
              ${PROJECT_BINARY_DIR}/OpkConfigVersion.cmake DESTINATION ${package})

# The component `compiler` of the package: the dialects and passes, for other
# MLIR projects. Only it needs MLIR, so its targets have a file of their own.
if(OPK_BUILD_COMPILER)
  get_property(libraries GLOBAL PROPERTY OPK_COMPILER_LIBRARIES)
  foreach(library IN LISTS libraries ITEMS OpkFormat OpkHeaders)
    string(REGEX REPLACE ^Opk "" name ${library})
    set_target_properties(${library} PROPERTIES EXPORT_NAME ${name})
    install(TARGETS ${library} EXPORT OpkCompilerTargets)
  endforeach()
  install(EXPORT OpkCompilerTargets NAMESPACE Opk:: DESTINATION ${package})
  configure_file(cmake/OpkComponent-compiler.cmake.in OpkComponent-compiler.cmake @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/OpkComponent-compiler.cmake DESTINATION ${package})

  install(DIRECTORY include/opk ${PROJECT_BINARY_DIR}/include/opk TYPE INCLUDE
          FILES_MATCHING REGEX "\\.(def|h|inc|td)$"
          REGEX "/opk/(CMakeFiles|Emulator|Host|Reference)$" EXCLUDE)
endif()

cmake_path(RELATIVE_PATH CMAKE_INSTALL_PREFIX OUTPUT_VARIABLE prefix_from_pc
           BASE_DIRECTORY ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig)
configure_file(cmake/opk.pc.in opk.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/opk.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(NOT OPK_BUILD_COMPILER)
  set(CPACK_PACKAGE_NAME opk-runtime)
endif()
set(CPACK_GENERATOR TGZ)
set(CPACK_STRIP_FILES ON)
set(CPACK_SYSTEM_NAME linux-${CMAKE_SYSTEM_PROCESSOR})
# The wheel's files are a component that stays out.
set(CPACK_MONOLITHIC_INSTALL ON)
include(CPack)
