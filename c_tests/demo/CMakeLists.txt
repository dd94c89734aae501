hipshim_add_program(demo SOURCES demo.c)

# scripts/demo runs this script, on the newest runtime.
list(GET HIP_RUNTIMES -1 newest)
file(GENERATE OUTPUT ${CMAKE_BINARY_DIR}/run-demo
  CONTENT "#!/bin/sh
LD_LIBRARY_PATH='${HIP_${newest}_DIR}' exec bash '${CMAKE_CURRENT_SOURCE_DIR}/compare' \\
  '$<TARGET_FILE:demo-${newest}>' '${KERNEL_DIR}/many.hsaco' '${HIPSHIM_LIBRARY}'
"
  FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)

foreach(runtime IN LISTS HIP_RUNTIMES)
  hipshim_add_test(demo.shows_one_real_load ${runtime} COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/compare
    $<TARGET_FILE:demo-${runtime}> ${KERNEL_DIR}/many.hsaco ${HIPSHIM_LIBRARY})
  set_tests_properties(demo.shows_one_real_load@${runtime} PROPERTIES
    PASS_REGULAR_EXPRESSION "correct results +100 +100\nreal loads +100 +1\n")
endforeach()
