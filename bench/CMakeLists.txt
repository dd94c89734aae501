# The programs behind scripts/bench. They are built with the tests, and run only by that script.
list(GET HIP_RUNTIMES -1 newest)
add_compile_options(-O2)

add_executable(bench_measure main.c turns.c growth.c launches.c lazy.c loads.c lookups.c memory.c threads.c)
target_link_libraries(bench_measure PRIVATE harness hip_${newest} m)

add_library(bench_null_launch MODULE null_launch.c)
target_compile_options(bench_null_launch PRIVATE -Wno-unused-parameter)
target_link_libraries(bench_null_launch PRIVATE hip_headers)
add_dependencies(bench_measure bench_null_launch simgpu)

add_executable(bench_scratch scratch.c)
target_link_libraries(bench_scratch PRIVATE shim harness hip_${newest} m)
add_dependencies(bench_scratch simgpu)

file(GENERATE OUTPUT tools.json CONTENT "{
  \"hip_version\": \"${newest}\",
  \"hip_folder\": \"${HIP_${newest}_DIR}\",
  \"clang\": \"${KERNEL_CLANG}\",
  \"bundler\": \"${KERNEL_BUNDLER}\"
}
")
