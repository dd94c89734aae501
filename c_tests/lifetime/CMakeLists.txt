hipshim_add_tests(lifetime SOURCES attributes.c capture.c given_bytes.c graphs.c keep.c)
foreach(runtime IN LISTS HIP_RUNTIMES)
  set_target_properties(lifetime-${runtime} PROPERTIES ENABLE_EXPORTS ON) # given_bytes.c stands in front of the loader
endforeach()
