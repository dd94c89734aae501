add_library(plugin_objects OBJECT plugin.c)
set_target_properties(plugin_objects PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_link_libraries(plugin_objects PUBLIC harness)

hipshim_add_tests(reach SOURCES linked_to_hip.c)
hipshim_add_tests(reach_late NO_HIP SOURCES opens_hip.c no_runtime.c probes.c)

foreach(library own_pointers symbolic_own_pointers)
  add_library(${library} MODULE own_pointers.c)
  target_link_options(${library} PRIVATE LINKER:-z,relro,-z,now)
  string(TOUPPER ${library} name)
  target_compile_definitions(reach_late_objects PRIVATE ${name}="$<TARGET_FILE:${library}>")
  add_dependencies(reach_late ${library})
endforeach()
target_link_options(symbolic_own_pointers PRIVATE LINKER:-Bsymbolic)

add_library(reach_helper SHARED helper.c)
target_compile_definitions(reach_late_objects PRIVATE HELPER="$<TARGET_FILE:reach_helper>")

# With these, the program calls HIP through its GOT, bound at startup.
hipshim_add_tests(reach_no_plt SOURCES direct.c)
target_compile_options(reach_no_plt_objects PRIVATE -fno-plt)
hipshim_add_tests(reach_linked LINKED SOURCES direct.c)

# A launcher needs the ELF program, and python3 may be a script, such as pyenv's.
execute_process(COMMAND ${Python3_EXECUTABLE} -c "import sys; print(sys.executable)"
  OUTPUT_VARIABLE python OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)

foreach(runtime IN LISTS HIP_RUNTIMES)
  # reach_late-RUNTIME opens the libraries that are named after it.
  add_library(plugin-${runtime} MODULE)
  set_target_properties(plugin-${runtime} PROPERTIES PREFIX "" OUTPUT_NAME reach_late-${runtime} SUFFIX .plugin)
  target_link_libraries(plugin-${runtime} PRIVATE plugin_objects harness hip_${runtime})
  add_library(resolvers-${runtime} MODULE resolvers.c)
  set_target_properties(resolvers-${runtime} PROPERTIES
    PREFIX "" OUTPUT_NAME reach_late-${runtime} SUFFIX .amdhip64)
  target_link_libraries(resolvers-${runtime} PRIVATE hip_${runtime})
  add_library(with_helper-${runtime} MODULE)
  set_target_properties(with_helper-${runtime} PROPERTIES
    PREFIX "" OUTPUT_NAME reach_late-${runtime} SUFFIX .with_helper)
  target_link_options(with_helper-${runtime} PRIVATE LINKER:--no-as-needed)
  target_link_libraries(with_helper-${runtime} PRIVATE plugin_objects harness hip_${runtime} reach_helper)
  add_dependencies(reach_late plugin-${runtime} resolvers-${runtime} with_helper-${runtime})

  hipshim_add_test(reach.python_ctypes ${runtime} PRELOAD
    COMMAND ${HIP_${runtime}_LAUNCHER} ${python} ${CMAKE_CURRENT_SOURCE_DIR}/ctypes_client.py
      ${HIP_${runtime}_DIR}/libamdhip64.so ${KERNEL_DIR}/many.hsaco)
endforeach()

add_test(NAME reach.programs_without_hip_see_no_change
  COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/no_hip ${HIPSHIM_LIBRARY} ${Python3_EXECUTABLE})
