# AMD's libraries and four Python clients, unmodified. bench/ runs the same programs.
set(compare_products Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/compare_products.py)

if(HIPSHIM_TEST_GPU)
  find_library(ROCBLAS_LIBRARY rocblas HINTS ${rocm_root}/lib)
  find_library(HIPBLASLT_LIBRARY hipblaslt HINTS ${rocm_root}/lib)
  if(ROCBLAS_LIBRARY AND HIPBLASLT_LIBRARY)
    add_executable(check_products check_products.cpp)
    target_compile_features(check_products PRIVATE cxx_std_17)
    target_compile_options(check_products PRIVATE -O2 -Wno-error)
    target_link_libraries(check_products PRIVATE hip_gpu ${ROCBLAS_LIBRARY} ${HIPBLASLT_LIBRARY})
    hipshim_add_test(clients.check_products gpu ENV TEST_LIBRARY=${HIPSHIM_LIBRARY}
      COMMAND ${compare_products} $<TARGET_FILE:check_products>)
    set_tests_properties(clients.check_products@gpu PROPERTIES TIMEOUT 3600)
  else()
    hipshim_add_test(clients.check_products gpu COMMAND sh -c "echo 'it needs rocBLAS and hipBLASLt' && exit 77")
  endif()
endif()
if(NOT ROCM7_CLIENTS)
  return()
endif()

# add_vendor_client(SOURCE LIBRARY...) builds one program for each runtime. Each runs through the runtime's launcher, since
# with an RPATH to the simulated GPU it could not run over AMD's loader.
add_custom_target(vendor_clients)
add_dependencies(vendor_clients simgpu)
function(add_vendor_client source)
  cmake_path(GET source STEM name)
  list(TRANSFORM ARGN PREPEND ${ROCM7_LIB}/)
  add_library(${name} OBJECT EXCLUDE_FROM_ALL ${source})
  target_compile_features(${name} PRIVATE cxx_std_17)
  target_compile_options(${name} PRIVATE -O1)
  target_include_directories(${name} PRIVATE ../simgpu)
  target_link_libraries(${name} PUBLIC rocm7_headers ${ARGN})
  foreach(runtime IN LISTS ROCM7_RUNTIMES)
    add_executable(${name}-${runtime} EXCLUDE_FROM_ALL)
    target_link_libraries(${name}-${runtime} PRIVATE ${name} hip_${runtime})
    set_target_properties(${name}-${runtime} PROPERTIES SKIP_BUILD_RPATH ON)
    add_dependencies(vendor_clients ${name}-${runtime})
  endforeach()
endfunction()
add_vendor_client(first_products.cpp librocblas.so libhipblaslt.so)
add_vendor_client(first_solvers.c librocblas.so librocsolver.so.0 librocsparse.so.1 librocrand.so.1)
add_vendor_client(many_shapes.cpp libhipblaslt.so)
add_vendor_client(check_products.cpp librocblas.so libhipblaslt.so)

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
  set(launcher ${HIP_${runtime}_LAUNCHER})
  set(hip ${HIP_${runtime}_DIR}/libamdhip64.so)
  configure_file(python.in ${HIP_${runtime}_PYTHON} @ONLY)

  foreach(client rocblas rocblas_initialize hipblaslt many_shapes full_device solvers cupy cupy_libraries jax triton
      hip_python)
    hipshim_add_client_test(clients.${client} RUNTIME ${runtime} DEPENDS vendor_clients client_python
      ENV TEST_COMMAND=${HIPSHIM_COMMAND} TEST_LIBRARY=${HIPSHIM_LIBRARY} TEST_KERNELS=${KERNEL_DIR} TEST_HIP=${hip}
        TEST_PROGRAMS=${CMAKE_CURRENT_BINARY_DIR} TEST_RUNTIME=${runtime} TEST_LAUNCHER=${launcher}
        TEST_PYTHON=${HIP_${runtime}_PYTHON}
      COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/test_clients.py Clients.test_${client})
  endforeach()
endforeach()

# The simulated GPU skips these kernels, so this shows only that the comparison works. It is meant for `scripts/test --gpu`.
hipshim_add_client_test(clients.check_products DEPENDS vendor_clients ENV TEST_LIBRARY=${HIPSHIM_LIBRARY}
  COMMAND ${compare_products} --simulated ${ROCM7_RUN} $<TARGET_FILE:check_products-${ROCM7}>)
