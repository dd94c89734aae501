# What ROCm 7 does differently, and the functions that it adds.
list(FILTER HIP_RUNTIMES EXCLUDE REGEX "^[56]\\.")
if(NOT HIP_RUNTIMES OR HIP_gpu_MAJOR LESS 7)
  return()
endif()

hipshim_add_tests(rocm7 SOURCES capture.c full_device.c last_error.c new_exports.c)
hipshim_add_tests(rocm7_api LINKED SOURCES rotation.c)
