# What a release promised must keep working. Each numbered directory is frozen at its release: never edit one.
set(releases 0.1 0.2 0.3)

add_custom_target(compatibility)
add_dependencies(compatibility hipshim_cargo kernels)
list(GET HIP_RUNTIMES -1 runtime)

foreach(release IN LISTS releases)
  # The program includes the header beside it, and so is built as it was then.
  add_executable(program_${release} ${release}/program.c)
  target_link_libraries(program_${release} PRIVATE shim hip_${runtime})
  add_dependencies(compatibility program_${release})
  hipshim_add_test(compatibility.${release} ${runtime}
    ENV TEST_RELEASE=${release} TEST_PROGRAM=$<TARGET_FILE:program_${release}> TEST_KERNELS=${KERNEL_DIR}
        TEST_COMMAND=${HIPSHIM_COMMAND} TEST_LIBRARY=${HIPSHIM_LIBRARY} CC=${CMAKE_C_COMPILER}
    COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/test_promises.py)
endforeach()
