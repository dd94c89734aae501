# hipshim check and inspect on what real compilers and vendors make. crates/cli/tests has the generated cases.
foreach(runtime IN LISTS HIP_RUNTIMES)
  command_test_environment(environment ${runtime})
  if(HIP_${runtime}_HIPCC)
    hipshim_add_test(check.compiled ${runtime} ENV ${environment} TEST_HIPCC=${HIP_${runtime}_HIPCC}
      COMMAND Python3::Interpreter -B -m unittest c_tests.check.test_compiled)
  endif()
endforeach()

if(ROCM7_CLIENTS)
  command_test_environment(environment ${ROCM7})
  hipshim_add_client_test(check.vendors DEPENDS rocm7_command
    ENV ${environment} TEST_ROCM7_ROOT=${ROCM7_ROOT} TEST_ROCM7_LIB=${ROCM7_LIB} TEST_ROCM7_LLVM=${ROCM7_LLVM}
    COMMAND Python3::Interpreter -B -m unittest c_tests.check.test_vendors)
endif()
