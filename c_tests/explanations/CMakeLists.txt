# Why a call failed, in one line.
hipshim_compile_kernel(mangled.hsaco mangled.hip)
hipshim_compile_kernel(bounded.hsaco bounded.hip)
# The simulated device is sramecc+ and xnack-.
hipshim_compile_kernel(sramecc_off.hsaco ../kernels/a.hip ARCH gfx90a:sramecc-)
hipshim_kernel_target(explanation_kernels ALL)

add_library(vendor_blas SHARED vendor_blas.c)
target_link_libraries(vendor_blas PRIVATE hip_headers)
add_library(fake_rocblas MODULE vendor_blas.c)
target_link_libraries(fake_rocblas PRIVATE hip_headers)

hipshim_add_tests(explanations SOURCES launches.c lookups.c loads.c process.c LIBRARIES vendor_blas ENV HIPSHIM_LOG=info)
hipshim_add_tests(last_message LINKED SOURCES last_message.c)
target_compile_definitions(explanations_objects PRIVATE FAKE_ROCBLAS="$<TARGET_FILE:fake_rocblas>")
add_dependencies(explanations explanation_kernels fake_rocblas)
