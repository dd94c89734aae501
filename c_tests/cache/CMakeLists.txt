# The disk cache of HIPSHIM_LAZY=kernels, end to end. crates/cache tests the entries and the LRU in detail.
hipshim_generate_kernel(cached.hsaco --kernels 600)
hipshim_bundle_kernels(cached.bundle ${HIPSHIM_TEST_ARCH} cached.hsaco)
hipshim_kernel_target(cache_kernels ALL)
hipshim_add_tests(cache SOURCES cache.c failing_write.c ENV HIPSHIM_LAZY=kernels)
add_dependencies(cache cache_kernels)
foreach(runtime IN LISTS HIP_RUNTIMES)
  target_link_options(cache-${runtime} PRIVATE LINKER:--export-dynamic-symbol=write)
endforeach()
