hipshim_add_program(demo SOURCES demo.c)
hipshim_add_program(demo_late SOURCES late.c)

hipshim_bundle_kernels(demo.bundle ${HIPSHIM_TEST_ARCH} many.hsaco)
hipshim_compress_bundle(demo 2 zstd)
hipshim_kernel_target(demo_kernels)
add_dependencies(demo_kernels kernels)
add_library(late_library MODULE late_library.c)
target_link_libraries(late_library PRIVATE hip_headers)
target_compile_definitions(late_library PRIVATE BUNDLE="${KERNEL_DIR}/demo.v2.zstd")
set_source_files_properties(late_library.c PROPERTIES OBJECT_DEPENDS ${KERNEL_DIR}/demo.v2.zstd)
add_dependencies(late_library demo_kernels)
add_dependencies(demo demo_late late_library)

set(compare ${CMAKE_CURRENT_SOURCE_DIR}/compare)
foreach(runtime IN LISTS HIP_RUNTIMES)
  set(repeated bash ${compare} $<TARGET_FILE:demo-${runtime}> ${KERNEL_DIR}/many.hsaco ${HIPSHIM_LIBRARY})
  hipshim_add_test(demo.shows_one_real_load ${runtime} COMMAND ${repeated})
  set_tests_properties(demo.shows_one_real_load@${runtime} PROPERTIES
    PASS_REGULAR_EXPRESSION "correct results +100 +100\nreal loads +100 +1\n")

  set(late echo "A library that is opened late is not shown: its compressed code needs HIP 6.2 or later")
  if(HIP_${runtime}_MAJOR GREATER_EQUAL 6)
    set(late bash ${compare} $<TARGET_FILE:demo_late-${runtime}> $<TARGET_FILE:late_library> ${HIPSHIM_LIBRARY})
    hipshim_add_test(demo.runs_a_late_library ${runtime} COMMAND ${late})
  endif()
endforeach()

# scripts/demo runs this script, on the newest runtime: the loop's last. The first run fills comgr's cache, so that
# the bare runtime is shown at its best.
list(GET HIP_RUNTIMES -1 newest)
list(JOIN repeated "' '" repeated)
list(JOIN late "' '" late)
file(GENERATE OUTPUT ${CMAKE_BINARY_DIR}/run-demo
  CONTENT "#!/bin/sh -e
export LD_LIBRARY_PATH='${HIP_${newest}_DIR}' AMD_COMGR_CACHE_DIR='${PROJECT_BINARY_DIR}/comgr-cache'
'${late}' >/dev/null
'${repeated}'
echo
'${late}'
"
  FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)
