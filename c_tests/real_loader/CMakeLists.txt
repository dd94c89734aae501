# Vendor files and their slices, checked by LLVM's tools and loaded by AMD's own libhsa-runtime64.
if(NOT ROCM7_CLIENTS)
  return()
endif()

# Preload it, with ${ROCM7_ROOT}/real-hsa first in LD_LIBRARY_PATH.
add_library(mock_kfd MODULE EXCLUDE_FROM_ALL mock_kfd.c)
target_compile_options(mock_kfd PRIVATE -O2 -Wno-unused-parameter)
target_link_libraries(mock_kfd PRIVATE rocm7_headers Threads::Threads ${CMAKE_DL_LIBS})
# linux/kfd_ioctl.h includes a header that Debian lacks, for its integer types alone.
file(CONFIGURE OUTPUT drm/drm.h CONTENT "#include <linux/types.h>")
target_include_directories(mock_kfd PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

add_executable(load_with_rocr EXCLUDE_FROM_ALL load_with_rocr.c)
target_link_libraries(load_with_rocr PRIVATE rocm7_headers loader_${ROCM7} ${ROCM7_ROOT}/real-hsa/libhsa-runtime64.so)
target_link_options(load_with_rocr PRIVATE LINKER:--allow-shlib-undefined)

add_executable(load_with_hip EXCLUDE_FROM_ALL load_with_hip.c)
target_link_libraries(load_with_hip PRIVATE rocm7_headers hip_${ROCM7})
# An RPATH to the simulated GPU would come before LD_LIBRARY_PATH.
set_target_properties(load_with_hip PROPERTIES SKIP_BUILD_RPATH ON)

add_custom_target(slices_example COMMAND ${HIPSHIM_BUILD} --example slices
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} USES_TERMINAL VERBATIM)

foreach(test vendor_files vendor_libraries)
  hipshim_add_client_test(real_loader.${test}
    DEPENDS mock_kfd load_with_rocr load_with_hip slices_example
    ENV TEST_SLICES=${HIPSHIM_CARGO_TARGET_DIR}/release/examples/slices TEST_PROGRAMS=${CMAKE_CURRENT_BINARY_DIR}
      TEST_LLVM=${ROCM7_LLVM} TEST_REAL_HSA=${ROCM7_ROOT}/real-hsa TEST_LIBRARIES=${ROCM7_LIB}
      TEST_COMMAND=${HIPSHIM_COMMAND} PYTHONPATH=${PROJECT_SOURCE_DIR}
    COMMAND ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/test_${test}.py)
endforeach()
