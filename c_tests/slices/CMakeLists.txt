# HIPSHIM_LAZY=kernels. Each module has 600 kernels, so that 50 may be sliced.
hipshim_generate_kernel(sliceable.hsaco --kernels 600)
hipshim_generate_kernel(sliceable_with_state.hsaco --kernels 600 --counter)
hipshim_bundle_kernels(sliceable.bundle ${OTHER_ARCH} other_arch.hsaco ${HIPSHIM_TEST_ARCH} sliceable.hsaco)
hipshim_compress_bundle(sliceable 2 zstd)
hipshim_kernel_target(slice_kernels ALL)
add_dependencies(slice_kernels kernels)

hipshim_add_tests(slices SOURCES slices.c ENV HIPSHIM_LAZY=kernels)
add_dependencies(slices slice_kernels)
