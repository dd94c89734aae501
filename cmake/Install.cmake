# What `cmake --install` puts in the prefix. Every path in it is relative, so that the prefix can be moved.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(generated "${PROJECT_BINARY_DIR}/generated")
set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/hipshim")

add_custom_command(
  OUTPUT "${generated}/hipshim.1" "${generated}/hipshim.bash" "${generated}/_hipshim" "${generated}/hipshim.fish"
  COMMAND "${HIPSHIM_COMMAND}" man > hipshim.1
  COMMAND "${HIPSHIM_COMMAND}" completions bash > hipshim.bash
  COMMAND "${HIPSHIM_COMMAND}" completions zsh > _hipshim
  COMMAND "${HIPSHIM_COMMAND}" completions fish > hipshim.fish
  DEPENDS hipshim_cargo "${HIPSHIM_COMMAND}"
  WORKING_DIRECTORY "${generated}"
  VERBATIM)
add_custom_command(
  OUTPUT "${generated}/NOTICES"
  COMMAND sh packaging/notices "${generated}/NOTICES" ${HIPSHIM_BUILD}
  DEPENDS hipshim_cargo Cargo.lock packaging/notices
  WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
  VERBATIM)
add_custom_target(hipshim_manual ALL DEPENDS "${generated}/hipshim.1" "${generated}/NOTICES")

configure_package_config_file(cmake/hipshimConfig.cmake.in "${generated}/hipshimConfig.cmake"
  INSTALL_DESTINATION "${package_dir}"
  PATH_VARS CMAKE_INSTALL_BINDIR CMAKE_INSTALL_INCLUDEDIR CMAKE_INSTALL_LIBDIR
  NO_SET_AND_CHECK_MACRO)
# The same promise as the SONAME makes.
write_basic_package_version_file("${generated}/hipshimConfigVersion.cmake" COMPATIBILITY SameMajorVersion)

file(RELATIVE_PATH libdir_to_includedir "${CMAKE_INSTALL_FULL_LIBDIR}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
configure_file(cmake/hipshim.pc.in "${generated}/hipshim.pc" @ONLY)

install(PROGRAMS "${HIPSHIM_COMMAND}" TYPE BIN)
install(FILES "${HIPSHIM_FILE}" "${PROJECT_BINARY_DIR}/lib/${HIPSHIM_SONAME}" "${HIPSHIM_LIBRARY}" TYPE LIB)
install(FILES include/hipshim.h TYPE INCLUDE)
install(FILES "${generated}/hipshim.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
install(FILES "${generated}/hipshimConfig.cmake" "${generated}/hipshimConfigVersion.cmake"
  cmake/hipshimTargets.cmake DESTINATION "${package_dir}")

set(share "${CMAKE_INSTALL_DATADIR}")
install(FILES "${generated}/hipshim.1" DESTINATION "${CMAKE_INSTALL_MANDIR}/man1")
install(FILES "${generated}/hipshim.bash" DESTINATION "${share}/bash-completion/completions" RENAME hipshim)
install(FILES "${generated}/_hipshim" DESTINATION "${share}/zsh/site-functions")
install(FILES "${generated}/hipshim.fish" DESTINATION "${share}/fish/vendor_completions.d")
install(FILES LICENSE "${generated}/NOTICES" DESTINATION "${share}/doc/hipshim")
