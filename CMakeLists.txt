cmake_minimum_required(VERSION 3.21)

# Cargo.toml holds the one version number.
file(STRINGS Cargo.toml version REGEX "^version = \"" LIMIT_COUNT 1)
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version}")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS Cargo.toml)

project(hipshim
  VERSION ${version}
  DESCRIPTION "Shares, guards and explains HIP modules in front of AMD's libamdhip64"
  LANGUAGES C)

include(cmake/Cargo.cmake)
include(cmake/Install.cmake)

if(PROJECT_IS_TOP_LEVEL)
  include(cmake/Packages.cmake)
  option(BUILD_TESTING "Build the C tests, which need HIP and clang" ON)
  if(BUILD_TESTING)
    enable_testing()
    add_subdirectory(c_tests)
  endif()
else()
  # FetchContent and add_subdirectory get the same targets as find_package.
  include(cmake/hipshimTargets.cmake)
  hipshim_import_targets("${HIPSHIM_FILE}" ${HIPSHIM_SONAME} "${PROJECT_SOURCE_DIR}/include" "${HIPSHIM_COMMAND}")
  add_dependencies(hipshim::hipshim hipshim_cargo)
  add_dependencies(hipshim::command hipshim_cargo)
endif()
