# Neither the releases after 7.2 nor HRX are packaged. For each, a thin library over the real 7.2 adds what is known
# of it from its source. In this directory those two are the runtimes.
if(NOT ROCM7)
  return()
endif()

foreach(layer next hrx)
  set(runtime like_${layer})
  add_library(${runtime} SHARED layer/${layer}.c)
  set_target_properties(${runtime} PROPERTIES OUTPUT_NAME amdhip64_${layer} C_VISIBILITY_PRESET hidden)
  target_compile_definitions(${runtime} PRIVATE _GNU_SOURCE)
  target_link_libraries(${runtime} PRIVATE hip_${ROCM7} ${CMAKE_DL_LIBS})
  add_library(hip_${runtime} INTERFACE)
  target_link_libraries(hip_${runtime} INTERFACE ${runtime} hip_${ROCM7})
  set(HIP_${runtime}_DIR ${HIP_${ROCM7}_DIR})
  set(HIP_${runtime}_MAJOR 7)

  set(HIP_RUNTIMES ${runtime})
  hipshim_add_tests(later_${layer} SOURCES ${layer}.c)
endforeach()

set(HIP_RUNTIMES like_next like_hrx)
hipshim_add_program(later_random_calls SOURCES ../differential/random_calls.c)
foreach(runtime IN LISTS HIP_RUNTIMES)
  set(compare bash ${CMAKE_CURRENT_SOURCE_DIR}/../differential/compare ${HIPSHIM_LIBRARY}
    $<TARGET_FILE:later_random_calls-${runtime}> 1)
  hipshim_add_test(later_runtimes.differential_defaults ${runtime} COMMAND ${compare})
  hipshim_add_test(later_runtimes.differential_keep_and_lazy ${runtime} ENV HIPSHIM_KEEP=24K HIPSHIM_LAZY=on
    COMMAND ${compare})
endforeach()
