# The hipshim command and the files that the library writes, driven from Python as a user would drive them.
hipshim_add_program(actor SOURCES actor.c LIBRARIES actor_plugin)
add_library(actor_plugin SHARED plugin.c)
target_link_libraries(actor_plugin PRIVATE hip_headers)
add_library(broken_runtime MODULE broken_runtime.c)
add_library(crashing_load MODULE crashing_load.c)
add_library(idle_launches MODULE idle_launches.c)
target_link_libraries(idle_launches PRIVATE hip_headers)
add_dependencies(actor broken_runtime crashing_load idle_launches)
add_custom_target(command)
add_dependencies(command actor)

foreach(runtime IN LISTS HIP_RUNTIMES)
  command_test_environment(environment ${runtime})
  foreach(subject doctor report advice timeline dump job early_death python)
    hipshim_add_test(command.${subject} ${runtime}
      ENV ${environment} TEST_BROKEN_RUNTIME=$<TARGET_FILE:broken_runtime> TEST_CRASHING_LOAD=$<TARGET_FILE:crashing_load>
        TEST_IDLE_LAUNCHES=$<TARGET_FILE:idle_launches>
      COMMAND Python3::Interpreter -B -m unittest c_tests.command.test_${subject})
  endforeach()
endforeach()

# These do not depend on the runtime.
list(GET HIP_RUNTIMES 0 runtime)
command_test_environment(environment ${runtime})
foreach(subject run signals merge needs)
  hipshim_add_test(command.${subject} ${runtime}
    ENV ${environment} TEST_BROKEN_RUNTIME=$<TARGET_FILE:broken_runtime>
    COMMAND Python3::Interpreter -B -m unittest c_tests.command.test_${subject})
endforeach()

# With the libraries of c_tests/compiled_in, which need this hipcc.
if(ROCM7 AND EXISTS "${HIP_${ROCM7}_HIPCC}")
  command_test_environment(environment ${ROCM7})
  add_dependencies(command compiled_in_compressed compiled_in_complete)
  hipshim_add_test(command.compiled_in ${ROCM7}
    ENV ${environment} TEST_COMPILED_IN=$<TARGET_FILE_DIR:compiled_in_compressed> TEST_CRASHING_LOAD=$<TARGET_FILE:crashing_load>
    COMMAND Python3::Interpreter -B -m unittest c_tests.command.test_compiled_in)
endif()

# These two releases give their compiler libraries the same soname.
if("5.2" IN_LIST HIP_RUNTIMES AND "6.3" IN_LIST HIP_RUNTIMES)
  hipshim_add_test(command.doctor_names_a_compiler_from_another_install 6.3
    ENV LD_PRELOAD=/usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}/libamd_comgr.so.2 COMMAND ${HIPSHIM_COMMAND} doctor)
  set_tests_properties(command.doctor_names_a_compiler_from_another_install@6.3 PROPERTIES
    PASS_REGULAR_EXPRESSION "problem.mixed-installs.: [^\n]*libamdhip64[^\n]* uses [^\n]*libamd_comgr")
endif()
