if(TARGET compiled_in_libraries)
  set(compiled_in compiled_in.c LIBRARIES compiled_in_libraries)
endif()
hipshim_add_program(random_calls SOURCES random_calls.c ${compiled_in})
add_dependencies(random_calls slice_kernels)

function(add_comparison name)
  foreach(runtime IN LISTS HIP_RUNTIMES)
    hipshim_add_test(differential.${name} ${runtime} ENV ${ARGN}
      COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/compare ${HIPSHIM_LIBRARY} $<TARGET_FILE:random_calls-${runtime}>)
  endforeach()
endfunction()

add_comparison(defaults)
add_comparison(keep HIPSHIM_KEEP=24K) # small enough to evict
add_comparison(lazy HIPSHIM_LAZY=on)
add_comparison(keep_and_lazy HIPSHIM_KEEP=4M HIPSHIM_LAZY=on)
foreach(mode auto kernels)
  add_comparison(slices_under_${mode} HIPSHIM_LAZY=${mode} HIPSHIM_CACHE=./cache HIPSHIM_LOG=debug WITH_SLICEABLE=1)
endforeach()
list(GET HIP_RUNTIMES -1 HIP_RUNTIMES) # the newest is enough
add_comparison(nothing_held_back HIPSHIM_DEFER=off)
