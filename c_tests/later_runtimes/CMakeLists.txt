# ROCm 7 and HRX are not at hand. One thin library over the real HIP 6.3 adds what is known of them
# from their sources, and is built once for each. In this folder those two are the runtimes.
if(NOT "6.3" IN_LIST HIP_RUNTIMES)
  return()
endif()

set(HIP_RUNTIMES like_rocm7 like_hrx)
foreach(runtime IN LISTS HIP_RUNTIMES)
  add_library(${runtime} SHARED layer/captures.c layer/errors.c layer/modules.c layer/resolvers.c)
  set_target_properties(${runtime} PROPERTIES
    OUTPUT_NAME amdhip64 SOVERSION 7 LIBRARY_OUTPUT_DIRECTORY ${runtime} C_VISIBILITY_PRESET hidden)
  target_compile_definitions(${runtime} PRIVATE _GNU_SOURCE IS_HRX=$<STREQUAL:${runtime},like_hrx>)
  target_link_libraries(${runtime} PRIVATE hip_6.3 Threads::Threads ${CMAKE_DL_LIBS})
  add_library(hip_${runtime} INTERFACE)
  target_link_libraries(hip_${runtime} INTERFACE ${runtime} hip_6.3)
  set(HIP_${runtime}_DIR ${HIP_6.3_DIR})
  set(HIP_${runtime}_MAJOR 7)
endforeach()

hipshim_add_program(later_random_calls SOURCES ../differential/random_calls.c)
function(add_comparison name runtime)
  hipshim_add_test(later_runtimes.differential_${name} ${runtime} ENV ${ARGN}
    COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/../differential/compare ${HIPSHIM_LIBRARY}
      $<TARGET_FILE:later_random_calls-${runtime}> 1)
endfunction()
add_comparison(defaults like_rocm7)
add_comparison(lazy like_rocm7 HIPSHIM_LAZY=on)
add_comparison(keep_and_lazy like_rocm7 HIPSHIM_KEEP=24K HIPSHIM_LAZY=on LIKE_ROCM_7_14=1)
add_comparison(defaults like_hrx)
add_comparison(keep_and_lazy like_hrx HIPSHIM_KEEP=24K HIPSHIM_LAZY=on)

set(HIP_RUNTIMES like_hrx)
hipshim_add_tests(later_hrx SOURCES hrx.c)

set(HIP_RUNTIMES like_rocm7)
hipshim_add_tests(later_rocm7 SOURCES capture.c last_error.c new_exports.c)
hipshim_add_tests(later_rocm7_api LINKED SOURCES rotation.c scratch.c)
