# Static, so that a program takes only the parts that it uses: one with its own main() needs no runner,
# and one that calls nothing in device.h needs no HIP.
add_library(harness STATIC check.c device.c images.c messages.c runner.c)
set_target_properties(harness PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_include_directories(harness PUBLIC . ../kernels ../simgpu)
target_compile_definitions(harness PUBLIC _GNU_SOURCE
  KERNEL_DIR="${KERNEL_DIR}" THIS_ARCH="${HIPSHIM_TEST_ARCH}" OTHER_ARCH="${OTHER_ARCH}")
target_link_libraries(harness PUBLIC hip_headers Threads::Threads ${CMAKE_DL_LIBS})
