# What `cmake --install` and `cpack` deliver: the library, its headers and the command.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set_target_properties(relight PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS relight)
install(TARGETS relight_library EXPORT relight INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/relight TYPE INCLUDE)

set(config_folder ${CMAKE_INSTALL_LIBDIR}/cmake/relight)
install(EXPORT relight NAMESPACE relight:: FILE relight-config.cmake DESTINATION ${config_folder})
write_basic_package_version_file(relight-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/relight-config-version.cmake DESTINATION ${config_folder})

# Its paths start from its own, since the prefix may be chosen as late as at installation.
file(RELATIVE_PATH headers_from_library ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/relight.pc.in relight.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/relight.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The relight maintainers")
set(CPACK_PACKAGE_DESCRIPTION "A library with C and C++ interfaces, and the relight command.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS libblis4-serial)
include(CPack)
