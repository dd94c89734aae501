# scripts/test-asan runs the TEST() cases once more, each on one runtime. These tests are for it alone.
list(GET HIP_RUNTIMES -1 runtime)

hipshim_add_program(canary LINKED NO_HIP SOURCES canary.c)
hipshim_add_asan_test(a_bad_write_by_the_shim_is_caught ${runtime} COMMAND canary-${runtime} write)
set_tests_properties(asan.a_bad_write_by_the_shim_is_caught@${runtime} PROPERTIES
  PASS_REGULAR_EXPRESSION "heap-use-after-free.*WRITE of size 4.* in hipshim_version")
hipshim_add_asan_test(a_leak_is_caught ${runtime} COMMAND canary-${runtime} leak)
set_tests_properties(asan.a_leak_is_caught@${runtime} PROPERTIES PASS_REGULAR_EXPRESSION "detected memory leaks")

hipshim_add_asan_test(random_calls ${runtime} COMMAND random_calls-${runtime} 1 3000 /dev/null)
hipshim_add_asan_test(random_calls_with_every_setting ${runtime} COMMAND random_calls-${runtime} 2 3000 /dev/null
  ENV HIPSHIM_KEEP=24K HIPSHIM_LAZY=on HIPSHIM_FALLBACK=on HIPSHIM_LOG=debug HIPSHIM_LOG_FILE=/dev/null
    HIPSHIM_REPORT=/dev/null HIPSHIM_TRACE=/dev/null)
