hipshim_add_tests(scratch LINKED SOURCES blocks.c backing.c streams.c throwing.cpp)

add_library(failing_destroy SHARED failing_destroy.c)
target_link_libraries(failing_destroy PRIVATE hip_headers)
hipshim_add_tests(scratch_failures LINKED SOURCES failures.c LIBRARIES failing_destroy)
add_dependencies(scratch scratch_failures)

hipshim_add_program(tuner LINKED SOURCES ${PROJECT_SOURCE_DIR}/examples/tuner.c)
hipshim_generate_kernel(candidates.hsaco --kernels 3)
hipshim_kernel_target(tuner_kernels ALL)
add_dependencies(tuner tuner_kernels)
foreach(runtime IN LISTS HIP_RUNTIMES)
  hipshim_add_test(tuner.times_each_candidate ${runtime}
    COMMAND tuner-${runtime} ${KERNEL_DIR}/candidates.hsaco kernel_1 absent kernel_2)
  set(time " +[0-9.]+ us\n")
  set_tests_properties(tuner.times_each_candidate@${runtime} PROPERTIES PASS_REGULAR_EXPRESSION
    "^kernel_1${time}absent +not in this file\nkernel_2${time}fastest over [1-9][0-9]* copies: kernel_[12]\n$")
endforeach()
