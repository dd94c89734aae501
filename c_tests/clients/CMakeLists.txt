# Triton and hip-python from PyPI, under the shim as `cmake --install` leaves it.
# Both are pinned to HIP 6.3, and read the simulated GPU's counters.
if(NOT "6.3" IN_LIST HIP_RUNTIMES)
  return()
endif()

set(prefix ${CMAKE_CURRENT_BINARY_DIR}/prefix)
add_test(NAME clients.install COMMAND ${CMAKE_COMMAND} --install ${PROJECT_BINARY_DIR} --prefix ${prefix})
set_tests_properties(clients.install PROPERTIES FIXTURES_SETUP installed_shim)

add_custom_target(clients)
add_dependencies(clients hipshim_manual kernels simgpu)

foreach(client triton hip_python)
  hipshim_add_test(clients.${client} 6.3
    ENV TRITON_LIBHIP_PATH=${HIP_6.3_DIR}/libamdhip64.so KERNEL_DIR=${KERNEL_DIR}
    COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/compare
      ${cache_home}/hipshim/clients ${prefix} ${CMAKE_CURRENT_SOURCE_DIR}/${client}_job.py)
  set_tests_properties(clients.${client}@6.3 PROPERTIES FIXTURES_REQUIRED installed_shim)
endforeach()
