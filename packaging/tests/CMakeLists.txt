# A user's project, which scripts/test-install builds against each way of getting hipshim.
cmake_minimum_required(VERSION 3.16)
project(consumer C)

add_compile_options(-Wall -Wextra -Werror)
add_link_options(LINKER:--as-needed)

add_executable(job job.c)
# The script copies these two from docs/install.md.
if(SHIM_URL)
  include(fetch_content.cmake)
else()
  include(find_package.cmake)
endif()

add_executable(version version.c)
target_link_libraries(version PRIVATE hipshim::hipshim)

# The worst case: HIP is listed first, and the program itself calls neither library.
file(GENERATE OUTPUT idle.c CONTENT "int main(void) { return 0; }\n")
add_executable(idle "${PROJECT_BINARY_DIR}/idle.c")
target_link_libraries(idle PRIVATE "${HIPSHIM_HIP_LIBRARY}" hipshim::hipshim)

# The same program, reaching the shim only through a static library.
add_library(middle STATIC "${PROJECT_BINARY_DIR}/idle.c")
target_link_libraries(middle PRIVATE hipshim::hipshim)
add_executable(idle_behind_library "${PROJECT_BINARY_DIR}/idle.c")
target_link_libraries(idle_behind_library PRIVATE middle)

include(GNUInstallDirs)
set_target_properties(job version idle idle_behind_library PROPERTIES INSTALL_RPATH "$ORIGIN/../${CMAKE_INSTALL_LIBDIR}")
install(TARGETS job version idle idle_behind_library)
