# Neither the releases after 7.14 nor HRX are packaged. For each, a thin library over a real runtime adds what is known
# of it from its source. In this directory those two are the runtimes.
if(NOT ROCM7)
  return()
endif()

function(add_layer layer base)
  set(runtime like_${layer})
  add_library(${runtime} SHARED layer/${layer}.c)
  set_target_properties(${runtime} PROPERTIES OUTPUT_NAME amdhip64_${layer} C_VISIBILITY_PRESET hidden)
  target_compile_definitions(${runtime} PRIVATE _GNU_SOURCE)
  target_link_libraries(${runtime} PRIVATE hip_${base} ${CMAKE_DL_LIBS})
  add_library(hip_${runtime} INTERFACE)
  target_link_libraries(hip_${runtime} INTERFACE ${runtime} hip_${base})
endfunction()

function(test_layer layer base)
  set(runtime like_${layer})
  set(HIP_RUNTIMES ${runtime})
  set(HIP_${runtime}_DIR ${HIP_${base}_DIR})
  set(HIP_${runtime}_MAJOR 7)
  hipshim_add_tests(later_${layer} SOURCES ${layer}.c)

  hipshim_add_program(later_random_calls_${layer} SOURCES ../differential/random_calls.c)
  set(compare bash ${CMAKE_CURRENT_SOURCE_DIR}/../differential/compare ${HIPSHIM_LIBRARY}
    $<TARGET_FILE:later_random_calls_${layer}-${runtime}> 1)
  hipshim_add_test(later_runtimes.differential_defaults ${runtime} COMMAND ${compare})
  hipshim_add_test(later_runtimes.differential_keep_and_lazy ${runtime} ENV HIPSHIM_KEEP=24K HIPSHIM_LAZY=on
    COMMAND ${compare})
endfunction()

add_layer(hrx ${ROCM7})
test_layer(hrx ${ROCM7})

# Without 7.14, which is then reported as skipped, the layer still serves other directories as an unknown release.
list(GET ROCM7_RUNTIMES -1 newest)
add_layer(next ${newest})
if(newest VERSION_EQUAL 7.14)
  test_layer(next ${newest})
endif()
