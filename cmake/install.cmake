# `cmake --install`, the package that `find_package(segfold)` reads, and the CPack archive.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/segfold)
install(TARGETS segfold EXPORT segfold-targets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/segfold TYPE INCLUDE)
install(EXPORT segfold-targets NAMESPACE segfold:: DESTINATION ${package_folder})
write_basic_package_version_file(segfold-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/segfold-config.cmake ${PROJECT_BINARY_DIR}/segfold-config-version.cmake
        DESTINATION ${package_folder})
install(FILES README.md CHANGELOG.md TYPE DOC)
install(DIRECTORY docs TYPE DOC)

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_SYSTEM_NAME ${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR})
  set(CPACK_STRIP_FILES ON)
  include(CPack)
endif()
