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

if(PROJECT_IS_TOP_LEVEL)
  option(BUILD_TESTING "Build the C tests, which need HIP and clang" ON)
  if(BUILD_TESTING)
    enable_testing()
    add_subdirectory(c_tests)
  endif()
endif()
