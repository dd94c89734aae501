# The programs behind scripts/bench.
if(NOT ROCM7_CLIENTS)
  return()
endif()
add_compile_options(-O2)

add_library(bench_objects OBJECT EXCLUDE_FROM_ALL measure.c compiled_in.c growth.c launches.c modules.c scratch.c)
target_include_directories(bench_objects PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(bench_objects PUBLIC harness m)
add_executable(bench_measure EXCLUDE_FROM_ALL)
target_link_libraries(bench_measure PRIVATE bench_objects hip_${ROCM7})

add_executable(bench_start EXCLUDE_FROM_ALL start.c)
target_link_libraries(bench_start PRIVATE harness hip_${ROCM7} -Wl,--no-as-needed
  ${ROCM7_LIB}/librocblas.so ${ROCM7_LIB}/librocsolver.so.0 ${ROCM7_LIB}/librocsparse.so.1)

# With an RPATH to the simulated GPU it could not run over AMD's loader.
add_executable(bench_products EXCLUDE_FROM_ALL ../c_tests/clients/first_products.cpp)
set_target_properties(bench_products PROPERTIES SKIP_BUILD_RPATH ON CXX_STANDARD 17)
target_include_directories(bench_products PRIVATE ../c_tests/simgpu)
target_link_libraries(bench_products PRIVATE
  rocm7_headers ${ROCM7_LIB}/librocblas.so ${ROCM7_LIB}/libhipblaslt.so hip_${ROCM7})

add_library(bench_timer MODULE EXCLUDE_FROM_ALL timer.c)
target_link_libraries(bench_timer PRIVATE harness)

hipshim_generate_kernel(bench.hsaco --kernels 400)
hipshim_bundle_kernels(bench.bundle ${HIPSHIM_TEST_ARCH} bench.hsaco)
hipshim_compress_bundle(bench 2 zstd)
hipshim_kernel_target(bench_kernels)
add_dependencies(bench_objects bench_kernels)

add_custom_target(benchmark)
add_dependencies(benchmark bench_measure bench_start bench_timer
  hipshim_cargo kernels simgpu bench_products client_python mock_kfd)

set(on_6_3 "")
if("6.3" IN_LIST HIP_RUNTIMES)
  add_executable(bench_measure-6.3 EXCLUDE_FROM_ALL)
  target_link_libraries(bench_measure-6.3 PRIVATE bench_objects hip_6.3)
  add_dependencies(benchmark bench_measure-6.3)
  set(on_6_3 "\"measure_6.3\": \"$<TARGET_FILE:bench_measure-6.3>\", \"hip_6.3\": \"${HIP_6.3_DIR}\",")
endif()
file(CONFIGURE OUTPUT paths.json.in @ONLY CONTENT [[{
  @on_6_3@
  "version": "@ROCM7@",
  "shim": "@HIPSHIM_LIBRARY@",
  "command": "@HIPSHIM_COMMAND@",
  "launcher": "@ROCM7_RUN@",
  "python": "@PROJECT_BINARY_DIR@/client-python",
  "clients": "@PROJECT_SOURCE_DIR@/c_tests/clients",
  "kernels": "@KERNEL_DIR@",
  "rocblas_files": "@ROCM7_ROCBLAS_FILES@",
  "real_hsa": "@ROCM7_ROOT@/real-hsa",
  "driver": "$<TARGET_FILE:mock_kfd>",
  "first_products": "$<TARGET_FILE:bench_products>",
  "measure": "$<TARGET_FILE:bench_measure>",
  "start": "$<TARGET_FILE:bench_start>",
  "timer": "$<TARGET_FILE:bench_timer>"
}]])
file(GENERATE OUTPUT paths.json INPUT ${CMAKE_CURRENT_BINARY_DIR}/paths.json.in)

# Times decide nothing here. It shows that the programs still run, and pass their own checks.
hipshim_add_client_test(bench.runs DEPENDS benchmark ENV PYTHONPATH=${PROJECT_SOURCE_DIR}
  COMMAND Python3::Interpreter -B -m bench.main --build ${CMAKE_CURRENT_BINARY_DIR} --repeats 1 start calls)
