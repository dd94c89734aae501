# These are large enough for HIPSHIM_LAZY=kernels.
hipshim_generate_kernel(sliceable.hsaco --kernels 600)
hipshim_generate_kernel(sliceable_with_state.hsaco --kernels 600 --counter)
hipshim_bundle_kernels(sliceable.bundle ${OTHER_ARCH} other_arch.hsaco ${HIPSHIM_TEST_ARCH} sliceable.hsaco)
hipshim_compress_bundle(sliceable 2 zstd)

# These are large enough for the default: 12 MB, which is more than the reserve, and 3 MB.
hipshim_generate_kernel(huge.hsaco --kernels 200 --code-bytes 60000)
hipshim_generate_kernel(huge_other_arch.hsaco ARCH ${OTHER_ARCH} --kernels 200 --code-bytes 120000)
hipshim_bundle_kernels(huge.bundle ${OTHER_ARCH} huge_other_arch.hsaco ${HIPSHIM_TEST_ARCH} huge.hsaco)
hipshim_compress_bundle(huge 2 zstd)
hipshim_generate_kernel(big_with_state.hsaco --kernels 600 --code-bytes 4000 --counter)
hipshim_generate_kernel(big_with_lines.hsaco --kernels 600 --code-bytes 4000 --debug-line)
hipshim_kernel_target(slice_kernels ALL)
add_dependencies(slice_kernels kernels)

hipshim_add_tests(slices SOURCES slices.c ENV HIPSHIM_LAZY=kernels)
hipshim_add_tests(auto SOURCES auto.c after_load.c reserve.c)
add_dependencies(slices slice_kernels)
add_dependencies(auto slice_kernels)
