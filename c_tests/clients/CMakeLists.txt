# AMD's libraries and four Python clients, unmodified. bench/ runs the same programs.
if(NOT ROCM7_CLIENTS)
  return()
endif()

add_library(first_products OBJECT EXCLUDE_FROM_ALL first_products.cpp)
target_compile_features(first_products PRIVATE cxx_std_17)
target_include_directories(first_products PRIVATE ../simgpu)
target_link_libraries(first_products PUBLIC rocm7_headers ${ROCM7_LIB}/librocblas.so ${ROCM7_LIB}/libhipblaslt.so)
add_dependencies(first_products simgpu)

set(stubs ${CMAKE_CURRENT_BINARY_DIR}/stubs)
add_custom_target(client_python)
add_dependencies(client_python simgpu)
foreach(library rocm-core.so.1 rocm_smi64.so.1 roctracer64.so.4 rocprofiler-sdk.so.1 rocprofiler-sdk-attach.so.1
    rocprofiler-sdk-rocpd.so.1 rocprofiler-sdk-roctx.so.1)
  add_library(${library} MODULE EXCLUDE_FROM_ALL profiler_stubs.c)
  set_target_properties(${library} PROPERTIES SUFFIX "" LIBRARY_OUTPUT_DIRECTORY ${stubs})
  add_dependencies(client_python ${library})
endforeach()
target_link_options(roctracer64.so.4 PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/profiler_stubs.map)
file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/bin)
file(CREATE_LINK ${HIP_${ROCM7}_HIPCC} ${CMAKE_CURRENT_BINARY_DIR}/bin/hipcc SYMBOLIC) # CuPy asks it for its headers

foreach(runtime IN LISTS ROCM7_RUNTIMES)
  add_executable(first_products-${runtime} EXCLUDE_FROM_ALL)
  target_link_libraries(first_products-${runtime} PRIVATE first_products hip_${runtime})
  set(launcher ${HIP_${runtime}_LAUNCHER})
  set(hip ${HIP_${runtime}_DIR}/libamdhip64.so)
  configure_file(python.in ${HIP_${runtime}_PYTHON} @ONLY)

  foreach(client rocblas rocblas_initialize hipblaslt cupy jax triton hip_python)
    hipshim_add_client_test(clients.${client} RUNTIME ${runtime} DEPENDS first_products-${runtime} client_python
      ENV TEST_COMMAND=${HIPSHIM_COMMAND} TEST_LIBRARY=${HIPSHIM_LIBRARY} TEST_KERNELS=${KERNEL_DIR} TEST_HIP=${hip}
        TEST_FIRST_PRODUCTS=$<TARGET_FILE:first_products-${runtime}> TEST_PYTHON=${HIP_${runtime}_PYTHON}
      COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/test_clients.py Clients.test_${client})
  endforeach()
endforeach()
