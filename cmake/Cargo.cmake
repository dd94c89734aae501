# Builds the library and the command with cargo, and lays them out in the build directory as installed.
#
#   hipshim_cargo    the target. It always runs: cargo knows best what is stale
#   HIPSHIM_LIBRARY  lib/libhipshim.so, with its SONAME beside it
#   HIPSHIM_COMMAND  bin/hipshim
#   HIPSHIM_BUILD    the cargo command line

find_program(HIPSHIM_CARGO cargo PATHS "$ENV{CARGO_HOME}/bin" "$ENV{HOME}/.cargo/bin" REQUIRED)

set(target_dir "$ENV{CARGO_TARGET_DIR}")
if(NOT target_dir)
  set(target_dir "${PROJECT_BINARY_DIR}/cargo")
endif()
cmake_path(ABSOLUTE_PATH target_dir BASE_DIRECTORY "${PROJECT_SOURCE_DIR}")
set(HIPSHIM_CARGO_TARGET_DIR "${target_dir}" CACHE PATH "Where cargo builds")
set(HIPSHIM_BUILD "${HIPSHIM_CARGO}" build --release --workspace --locked --target-dir "${HIPSHIM_CARGO_TARGET_DIR}")
set(built "${HIPSHIM_CARGO_TARGET_DIR}/release")

set(HIPSHIM_COMMAND "${PROJECT_BINARY_DIR}/bin/hipshim")
set(HIPSHIM_LIBRARY "${PROJECT_BINARY_DIR}/lib/libhipshim.so")
set(HIPSHIM_SONAME "libhipshim.so.${PROJECT_VERSION_MAJOR}")
set(HIPSHIM_FILE_NAME "libhipshim.so.${PROJECT_VERSION}")
set(HIPSHIM_FILE "${PROJECT_BINARY_DIR}/lib/${HIPSHIM_FILE_NAME}")

file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/bin" "${PROJECT_BINARY_DIR}/lib")
add_custom_target(hipshim_cargo ALL
  COMMAND ${HIPSHIM_BUILD}
  COMMAND "${CMAKE_COMMAND}" -E copy_if_different "${built}/hipshim" "${HIPSHIM_COMMAND}"
  COMMAND "${CMAKE_COMMAND}" -E copy_if_different "${built}/libhipshim.so" "${HIPSHIM_FILE}"
  COMMAND "${CMAKE_COMMAND}" -E create_symlink ${HIPSHIM_FILE_NAME} "${PROJECT_BINARY_DIR}/lib/${HIPSHIM_SONAME}"
  COMMAND "${CMAKE_COMMAND}" -E create_symlink ${HIPSHIM_SONAME} "${HIPSHIM_LIBRARY}"
  BYPRODUCTS "${HIPSHIM_COMMAND}" "${HIPSHIM_FILE}" "${HIPSHIM_LIBRARY}"
  WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
  COMMENT "Building hipshim with cargo"
  USES_TERMINAL VERBATIM)
