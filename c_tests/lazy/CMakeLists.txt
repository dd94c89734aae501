hipshim_compile_kernel(managed.hsaco eager.hip FLAGS -Dwith_managed)
hipshim_compile_kernel(undefined.hsaco eager.hip FLAGS -Dwith_undefined=weak)
hipshim_compile_kernel(unresolved.hsaco eager.hip
  FLAGS -Dwith_undefined=unused -Xoffload-linker --unresolved-symbols=ignore-all)
hipshim_compile_kernel(other_xnack.hsaco eager.hip ARCH gfx90a:xnack+)
hipshim_kernel_target(lazy_kernels ALL)

hipshim_add_tests(lazy SOURCES lazy.c)
add_dependencies(lazy lazy_kernels)
