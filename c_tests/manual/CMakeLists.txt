# README.md and docs/: their examples are taken from the pages and run, and their links are followed.
set(unittest ${Python3_EXECUTABLE} -B -m unittest)
add_test(NAME manual.pages COMMAND ${unittest} c_tests.manual.test_pages WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})

hipshim_add_program(share LINKED SOURCES ${PROJECT_SOURCE_DIR}/examples/share.c)
hipshim_compile_kernel(gemm.hsaco ${KERNEL_SOURCE_DIR}/a.hip FLAGS -Danswer=gemm)
hipshim_kernel_target(manual ALL)
add_dependencies(manual actor example random_calls share)

function(add_examples name class runtime)
  command_test_environment(environment ${runtime})
  hipshim_add_test(manual.${name} ${runtime} ENV ${environment} TEST_SHARE=$<TARGET_FILE:share-${runtime}>
    TEST_WRONG_GPU=${CMAKE_CURRENT_BINARY_DIR}/wrong_gpu
    COMMAND ${unittest} c_tests.manual.test_examples.${class})
endfunction()

foreach(runtime IN LISTS HIP_RUNTIMES)
  add_examples(examples Examples ${runtime})
endforeach()
if("5.2" IN_LIST HIP_RUNTIMES)
  add_dependencies(manual cache_kernels)
  add_examples(container Container 5.2)
endif()
if("6.3" IN_LIST HIP_RUNTIMES)
  add_examples(other_seeds OtherSeeds 6.3)
endif()

if(ROCM7)
  add_custom_command(OUTPUT wrong_gpu.o DEPENDS wrong_gpu.hip VERBATIM
    COMMAND ${HIP_${ROCM7}_HIPCC} --offload-arch=gfx942 --offload-arch=gfx1100 -fPIC
      -c ${CMAKE_CURRENT_SOURCE_DIR}/wrong_gpu.hip -o wrong_gpu.o)
  add_executable(wrong_gpu ${CMAKE_CURRENT_BINARY_DIR}/wrong_gpu.o)
  set_target_properties(wrong_gpu PROPERTIES LINKER_LANGUAGE CXX)
  target_link_libraries(wrong_gpu PRIVATE hip_${ROCM7})
  add_dependencies(manual wrong_gpu)
  add_examples(wrong_gpu WrongGpu ${ROCM7})
endif()

# The directory of tests that the manual shows becomes a real one.
function(write_example name file)
  execute_process(COMMAND ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/pages.py ${name}
    OUTPUT_VARIABLE text COMMAND_ERROR_IS_FATAL ANY)
  file(CONFIGURE OUTPUT ${file} CONTENT "@text@" @ONLY)
endfunction()

set(shown ${CMAKE_CURRENT_BINARY_DIR}/shown)
write_example("docs/testing.md#adding-a-test" ${shown}/CMakeLists.txt)
write_example("docs/testing.md#adding-a-test/2" ${shown}/example.c)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/docs/testing.md pages.py)
add_subdirectory(${shown} example)
