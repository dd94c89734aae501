# The hipshim command and the files that the library writes, driven from Python as a user would drive them.
hipshim_add_program(actor SOURCES actor.c LIBRARIES actor_plugin)
add_library(actor_plugin SHARED plugin.c)
target_link_libraries(actor_plugin PRIVATE hip_headers)
add_library(broken_runtime MODULE broken_runtime.c)
add_dependencies(actor broken_runtime)

foreach(runtime IN LISTS HIP_RUNTIMES)
  command_test_environment(environment ${runtime})
  foreach(subject run doctor report advice merge timeline dump)
    hipshim_add_test(command.${subject} ${runtime}
      ENV ${environment} TEST_BROKEN_RUNTIME=$<TARGET_FILE:broken_runtime>
      COMMAND Python3::Interpreter -B -m unittest c_tests.command.test_${subject})
  endforeach()
endforeach()
