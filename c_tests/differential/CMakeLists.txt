hipshim_add_program(random_calls SOURCES random_calls.c)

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
