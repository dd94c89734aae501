# The code objects that all tests share. Each has the kernel `answer`, which writes ANSWER_A
# (ANSWER_B in b.*). All but those under "State" may be shared.
set(arch ${HIPSHIM_TEST_ARCH})
set(large 3145728) # past the 2 MiB up to which the shim copies an image

hipshim_compile_kernel(a.hsaco a.hip)
hipshim_compile_kernel(b.hsaco b.hip) # also has `helper`
hipshim_compile_kernel(cuid.hsaco a.hip FLAGS -fuse-cuid=hash) # clang's one writable marker byte
hipshim_compile_kernel(version5.hsaco a.hip FLAGS -mcode-object-version=5) # too new for HIP 5.2
hipshim_generate_kernel(large.hsaco --padding ${large})
hipshim_generate_kernel(many.hsaco --kernels 400)
hipshim_generate_kernel(partial_suffix.hsaco --partial-suffix)
hipshim_generate_kernel(unused_symbol.hsaco --unused-symbol)
hipshim_generate_kernel(not_a_kernel.hsaco --function plain_function)

# State
foreach(kind variable local_static constant_variable exported_const)
  hipshim_compile_kernel(${kind}.hsaco state.hip FLAGS -D${kind})
endforeach()
# The compiler gives a constructor's kernel a hostcall buffer, which this one never uses. HIP starts a thread for that
# buffer, and even the bare 7.14 then sometimes waits for ever at exit. So the argument is taken out.
hipshim_compile_kernel(with_constructor.s state.hip FLAGS -Dwith_constructor -S)
add_kernel_rule(with_constructor.hsaco
  COMMAND sed s/hidden_hostcall_buffer/hidden_none/ with_constructor.s > without_hostcall.s
  COMMAND ${KERNEL_CLANG} --target=amdgcn-amd-amdhsa -mcpu=${HIPSHIM_TEST_ARCH} -mcode-object-version=4
    without_hostcall.s -o with_constructor.hsaco
  DEPENDS ${KERNEL_DIR}/with_constructor.s)
hipshim_compile_kernel(large_variable.hsaco state.hip FLAGS -Dvariable -DPADDING=${large})
hipshim_compile_kernel(other_arch_variable.hsaco state.hip ARCH ${OTHER_ARCH} FLAGS -Dvariable)
hipshim_bundle_kernels(variable.bundle ${arch} variable.hsaco)
hipshim_bundle_kernels(foreign_state.bundle ${OTHER_ARCH} other_arch_variable.hsaco ${arch} a.hsaco)
hipshim_compress_bundle(variable 2 zstd)
hipshim_compress_bundle(variable 2 zlib)

# Containers. Compressed bundles need HIP 6.2, and their version 3 a later one than 6.3.
hipshim_bundle_kernels(a.bundle ${OTHER_ARCH} other_arch.hsaco ${arch} a.hsaco)
hipshim_bundle_kernels(foreign_last.bundle ${arch} a.hsaco ${OTHER_ARCH} other_arch.hsaco)
hipshim_bundle_kernels(b.bundle ${arch} b.hsaco)
hipshim_bundle_kernels(large.bundle ${arch} large.hsaco)
hipshim_bundle_kernels(large_second.bundle ${OTHER_ARCH} other_arch.hsaco ${arch} large.hsaco)
foreach(version 1 2 3)
  hipshim_compress_bundle(a ${version} zstd)
  hipshim_compress_bundle(a ${version} zlib)
endforeach()
hipshim_compress_bundle(b 1 zlib)
hipshim_compress_bundle(b 2 zstd)
hipshim_compress_bundle(large 2 zstd)

# Bundles whose entries differ on whether `helper` is a kernel. In the last both fit, and the first is loaded.
hipshim_generate_kernel(plain_helper.hsaco --function helper)
hipshim_generate_kernel(other_arch_helper.hsaco ARCH ${OTHER_ARCH} --function helper)
hipshim_compile_kernel(other_arch_b.hsaco b.hip ARCH ${OTHER_ARCH})
hipshim_bundle_kernels(kernel_helper.bundle ${OTHER_ARCH} other_arch_helper.hsaco ${arch} b.hsaco)
hipshim_bundle_kernels(plain_helper.bundle ${OTHER_ARCH} other_arch_b.hsaco ${arch} plain_helper.hsaco)
hipshim_bundle_kernels(ambiguous_helper.bundle ${arch} plain_helper.hsaco gfx9-generic b.hsaco)

# For another GPU
hipshim_compile_kernel(other_arch.hsaco a.hip ARCH ${OTHER_ARCH})
hipshim_bundle_kernels(other_arch.bundle ${OTHER_ARCH} other_arch.hsaco)
hipshim_bundle_kernels(mislabelled.bundle ${arch} other_arch.hsaco)
hipshim_compress_bundle(other_arch 2 zstd)
hipshim_compile_kernel(xnack_on.hsaco b.hip ARCH gfx90a:xnack+)
hipshim_bundle_kernels(xnack_on.bundle gfx90a:xnack+ xnack_on.hsaco)

hipshim_kernel_target(kernels ALL)
