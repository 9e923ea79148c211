# What `cmake --install` and `cpack` deliver: the library, its headers and the command.
include(CMakePackageConfigHelpers)

set(bundle_folder ${CMAKE_INSTALL_LIBDIR}/relight)
file(RELATIVE_PATH library_from_command ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(relight PROPERTIES
  INSTALL_RPATH $ORIGIN/${library_from_command}/relight)
set_target_properties(relight_library PROPERTIES INSTALL_RPATH $ORIGIN/relight)
install(TARGETS relight)
install(TARGETS relight_library EXPORT relight INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/relight TYPE INCLUDE)
install(FILES THIRD_PARTY.md TYPE DOC)
set(fortran_folder ${CMAKE_INSTALL_DATADIR}/relight/fortran)
install(DIRECTORY fortran/ DESTINATION ${fortran_folder})

set(config_folder ${CMAKE_INSTALL_LIBDIR}/cmake/relight)
install(EXPORT relight NAMESPACE relight:: FILE relight-config.cmake DESTINATION ${config_folder})
write_basic_package_version_file(relight-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/relight-config-version.cmake DESTINATION ${config_folder})

# Its paths start from its own, since the prefix may be chosen as late as at installation.
file(RELATIVE_PATH headers_from_library ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
file(RELATIVE_PATH fortran_from_library ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_PREFIX}/${fortran_folder})
configure_file(cmake/relight.pc.in relight.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/relight.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

# Each release of Debian and Ubuntu has other versions of these, so the .deb brings its own.
get_target_property(fmt_library fmt::fmt LOCATION)
foreach(library ${fmt_library} ${highway_LINK_LIBRARIES} ${libzip_LINK_LIBRARIES})
  file(REAL_PATH ${library} file)
  string(REGEX MATCH "lib[a-z_]+[.]so[.][0-9]+" soname ${file})
  install(FILES ${file} DESTINATION ${bundle_folder} RENAME "${soname}" COMPONENT deb EXCLUDE_FROM_ALL)
  # The library looks for them beside the link through which it was opened.
  file(CREATE_LINK ../../../${soname} ${PROJECT_BINARY_DIR}/libtorch/${soname} SYMBOLIC)
  install(FILES ${PROJECT_BINARY_DIR}/libtorch/${soname}
    DESTINATION ${bundle_folder}/libtorch/lib/relight COMPONENT deb EXCLUDE_FROM_ALL)
endforeach()
install(FILES THIRD_PARTY.md TYPE DOC RENAME copyright COMPONENT deb EXCLUDE_FROM_ALL)

set(CPACK_GENERATOR DEB)
set(CPACK_INSTALL_CMAKE_PROJECTS
  ${PROJECT_BINARY_DIR} relight ALL / ${PROJECT_BINARY_DIR} relight deb /)
set(CPACK_PACKAGE_CONTACT "The relight maintainers")
set(CPACK_PACKAGE_DESCRIPTION "A library with C and C++ interfaces, and the relight command.")
if(NOT RELIGHT_WITH_LLVM)
  set(CPACK_PACKAGE_NAME relight-small)
  set(CPACK_DEBIAN_PACKAGE_CONFLICTS relight)
  set(CPACK_DEBIAN_PACKAGE_REPLACES relight)
endif()
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
# As Ubuntu 22.04 has them. dpkg-shlibdeps would ask for the builder's own versions.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libc6 (>= 2.35), libstdc++6 (>= 12), libgcc-s1, libbz2-1.0, \
libssl3, libzstd1 (>= 1.4.0), zlib1g")
include(CPack)
