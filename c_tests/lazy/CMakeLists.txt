hipshim_compile_kernel(managed.hsaco eager.hip FLAGS -Dwith_managed)
hipshim_compile_kernel(undefined.hsaco eager.hip FLAGS -Dwith_undefined)
hipshim_compile_kernel(other_xnack.hsaco eager.hip ARCH gfx90a:xnack+)
hipshim_kernel_target(lazy_kernels ALL)

hipshim_add_tests(lazy SOURCES lazy.c)
add_dependencies(lazy lazy_kernels)
