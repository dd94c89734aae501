# The C tests. docs/testing.md says how to run them and how to add one.
enable_language(CXX)
find_package(Threads REQUIRED)
find_package(Python3 3.9 REQUIRED COMPONENTS Interpreter)
add_compile_options(-Wall -Wextra -Werror -g)

include(cmake/Runtimes.cmake)
include(cmake/Kernels.cmake)
include(cmake/Tests.cmake)

if(NOT HIPSHIM_TEST_GPU)
  add_subdirectory(simgpu)
endif()
add_subdirectory(kernels)
add_subdirectory(harness)

# Every other directory holds the tests of one concern.
file(GLOB concerns RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS */CMakeLists.txt)
list(TRANSFORM concerns REPLACE "/CMakeLists.txt" "")
list(REMOVE_ITEM concerns simgpu kernels harness)
foreach(concern IN LISTS concerns)
  add_subdirectory(${concern})
endforeach()

# Added from here because it is built on the harness and the runtimes above.
if(NOT HIPSHIM_TEST_GPU)
  add_subdirectory(../bench ../bench)
endif()
