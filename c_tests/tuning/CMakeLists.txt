hipshim_add_tests(rotation SOURCES rotation.c LINKED)
hipshim_add_tests(fallback SOURCES fallback.c)

# The shim knows these by the program's file name.
foreach(client tensilelite-client tensile_client)
  hipshim_add_tests(${client} SOURCES tensile.c)
  foreach(runtime IN LISTS HIP_RUNTIMES)
    set_target_properties(${client}-${runtime} PROPERTIES OUTPUT_NAME ${client} RUNTIME_OUTPUT_DIRECTORY ${runtime})
  endforeach()
endforeach()
