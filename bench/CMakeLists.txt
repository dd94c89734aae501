# The programs behind scripts/bench.
if(NOT ROCM7_CLIENTS)
  return()
endif()
add_compile_options(-O2)

add_library(bench_objects OBJECT EXCLUDE_FROM_ALL measure.c compiled_in.c growth.c launches.c modules.c patterns.c
  scratch.c)
target_include_directories(bench_objects PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(bench_objects PUBLIC harness m)

add_executable(bench_peak EXCLUDE_FROM_ALL peak.c)

add_library(bench_timer MODULE EXCLUDE_FROM_ALL timer.c)
target_link_libraries(bench_timer PRIVATE harness)

add_library(bench_writable MODULE EXCLUDE_FROM_ALL writable.c)
target_link_libraries(bench_writable PRIVATE harness)
set_source_files_properties(writable.c PROPERTIES OBJECT_DEPENDS ${KERNEL_DIR}/ballast.bundle)

hipshim_generate_kernel(bench.hsaco --kernels 400)
hipshim_bundle_kernels(bench.bundle ${HIPSHIM_TEST_ARCH} bench.hsaco)
hipshim_compress_bundle(bench 2 zstd)
hipshim_generate_kernel(jit.hsaco --kernels 120)
hipshim_generate_kernel(large_jit.hsaco --kernels 120 --code-bytes 20000)
hipshim_compile_kernel(ballast.hsaco ${KERNEL_SOURCE_DIR}/state.hip FLAGS -DPADDING=67108864)
hipshim_bundle_kernels(ballast.bundle ${HIPSHIM_TEST_ARCH} ballast.hsaco)
hipshim_kernel_target(bench_kernels)
add_dependencies(bench_objects bench_kernels)
add_dependencies(bench_writable bench_kernels)

add_custom_target(benchmark)
add_dependencies(benchmark bench_peak bench_timer bench_writable hipshim_cargo kernels simgpu client_python vendor_clients mock_kfd
  compiled_in_compressed)

# What only the run on ROCM7 measures: AMD's loader, whose mock driver was written for that release, and HIP 6.3.
set(only_once "\"real_hsa\": \"${ROCM7_ROOT}/real-hsa\", \"driver\": \"$<TARGET_FILE:mock_kfd>\",")
if("6.3" IN_LIST HIP_RUNTIMES)
  add_executable(bench_measure-6.3 EXCLUDE_FROM_ALL)
  target_link_libraries(bench_measure-6.3 PRIVATE bench_objects hip_6.3)
  add_dependencies(benchmark bench_measure-6.3)
  string(APPEND only_once " \"measure_6.3\": \"$<TARGET_FILE:bench_measure-6.3>\", \"hip_6.3\": \"${HIP_6.3_DIR}\",")
endif()

foreach(runtime IN LISTS ROCM7_RUNTIMES)
  add_executable(bench_measure-${runtime} EXCLUDE_FROM_ALL)
  target_link_libraries(bench_measure-${runtime} PRIVATE bench_objects hip_${runtime})

  add_executable(bench_start-${runtime} EXCLUDE_FROM_ALL start.c)
  target_link_libraries(bench_start-${runtime} PRIVATE harness hip_${runtime} -Wl,--no-as-needed
    ${ROCM7_LIB}/librocblas.so ${ROCM7_LIB}/librocsolver.so.0 ${ROCM7_LIB}/librocsparse.so.1)

  add_dependencies(benchmark bench_measure-${runtime} bench_start-${runtime})

  set(launcher ${HIP_${runtime}_LAUNCHER})
  set(python ${HIP_${runtime}_PYTHON})
  file(CONFIGURE OUTPUT ${runtime}/paths.json.in @ONLY CONTENT [[{
  @only_once@
  "version": "@runtime@",
  "shim": "@HIPSHIM_LIBRARY@",
  "command": "@HIPSHIM_COMMAND@",
  "bundler": "@KERNEL_BUNDLER@",
  "launcher": "@launcher@",
  "python": "@python@",
  "clients": "@PROJECT_SOURCE_DIR@/c_tests/clients",
  "kernels": "@KERNEL_DIR@",
  "rocblas_files": "@ROCM7_ROCBLAS_FILES@",
  "hipblaslt_files": "@ROCM7_HIPBLASLT_FILES@",
  "programs": "@PROJECT_BINARY_DIR@/c_tests/clients",
  "measure": "$<TARGET_FILE:bench_measure-@runtime@>",
  "start": "$<TARGET_FILE:bench_start-@runtime@>",
  "library": "$<TARGET_FILE:compiled_in_compressed>",
  "peak": "$<TARGET_FILE:bench_peak>",
  "timer": "$<TARGET_FILE:bench_timer>",
  "writable": "$<TARGET_FILE:bench_writable>"
}]])
  file(GENERATE OUTPUT ${runtime}/paths.json INPUT ${CMAKE_CURRENT_BINARY_DIR}/${runtime}/paths.json.in)
  set(only_once "")

  # Times decide nothing here. It shows that the programs still run, and pass their own checks.
  hipshim_add_client_test(bench.runs RUNTIME ${runtime} DEPENDS benchmark ENV PYTHONPATH=${PROJECT_SOURCE_DIR}
    COMMAND Python3::Interpreter -B -m bench.main --build ${CMAKE_CURRENT_BINARY_DIR} --runtime ${runtime} --repeats 1
      start calls)
endforeach()
