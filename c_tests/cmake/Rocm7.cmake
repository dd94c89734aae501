# ROCm 7, as scripts/setup unpacked it. Where it is there, this sets
#   ROCM7              its name in HIP_RUNTIMES, such as 7.2
#   ROCM7_ROOT         the unpacked tree; AMD's own libhsa-runtime64 is in its real-hsa/
#   ROCM7_LIB          the tree's libraries
#   ROCM7_RUN          a script that runs any program on it
#   rocm7_headers      a target with its headers, to use in place of hip_headers
# and after `scripts/setup test` or `test-clients`
#   ROCM7_LLVM         the directory of its clang, llvm-readelf and llvm-objdump
# and after `scripts/setup test-clients`
#   ROCM7_CLIENTS      true
#   ROCM7_PYTHON       a Python with CuPy, JAX, Triton and hip-python, to run with ROCM7_RUN
#   ROCM7_ROCBLAS_FILES, ROCM7_HIPBLASLT_FILES   the directories of their code objects
#
# It needs its own, newer C library. In LD_LIBRARY_PATH that would break every other program that a test starts,
# so programs are linked with its loader and a DT_RPATH instead, which no child inherits.

set(ROCM7_ROOT ${cache_home}/hipshim/rocm7 CACHE PATH "Where scripts/setup unpacked ROCm 7")
set(ROCM7_LIB ${ROCM7_ROOT}/usr/lib/x86_64-linux-gnu)
if(NOT EXISTS ${ROCM7_ROOT}/complete-runtime)
  add_missing_runtime(7)
  return()
endif()

file(REAL_PATH ${ROCM7_LIB}/libamdhip64.so versioned)
string(REGEX MATCH "\\.so\\.(([0-9]+)\\.[0-9]+)" _ ${versioned})
set(ROCM7 ${CMAKE_MATCH_1})
set(major ${CMAKE_MATCH_2})
set(loader ${ROCM7_LIB}/ld-linux-x86-64.so.2)

stage_over_simgpu(${ROCM7_LIB}/libamdhip64.so ${staging}/${ROCM7})
add_runtime(${ROCM7} ${staging}/${ROCM7} ${major})
set(link_options -Wl,--dynamic-linker=${loader},--disable-new-dtags,-rpath,${ROCM7_LIB})
target_link_options(loader_${ROCM7} INTERFACE ${link_options})

# The tree's include directory also has the headers of its C library, which must not shadow the system's.
set(headers ${CMAKE_CURRENT_BINARY_DIR}/rocm7-include)
file(MAKE_DIRECTORY ${headers})
file(GLOB directories RELATIVE ${ROCM7_ROOT}/usr/include ${ROCM7_ROOT}/usr/include/hip* ${ROCM7_ROOT}/usr/include/hsa
  ${ROCM7_ROOT}/usr/include/roc*)
foreach(directory IN LISTS directories)
  file(CREATE_LINK ${ROCM7_ROOT}/usr/include/${directory} ${headers}/${directory} SYMBOLIC)
endforeach()
add_library(rocm7_headers INTERFACE)
target_include_directories(rocm7_headers SYSTEM BEFORE INTERFACE ${headers})
target_compile_definitions(rocm7_headers INTERFACE __HIP_PLATFORM_AMD__)

set(HIP_${ROCM7}_COMMAND ${PROJECT_BINARY_DIR}/bin-${ROCM7}/hipshim)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/bin-${ROCM7})
add_custom_command(OUTPUT ${HIP_${ROCM7}_COMMAND} DEPENDS ${HIPSHIM_COMMAND}
  COMMAND ${ROCM7_ROOT}/usr/bin/patchelf --set-interpreter ${loader} --force-rpath --set-rpath ${ROCM7_LIB}
    --output ${HIP_${ROCM7}_COMMAND} ${HIPSHIM_COMMAND}
  VERBATIM)
add_custom_target(rocm7_command ALL DEPENDS ${HIP_${ROCM7}_COMMAND})
add_dependencies(rocm7_command hipshim_cargo)

unset(HIP_${ROCM7}_HIPCC) # the system's would link for the wrong C library
if(EXISTS ${ROCM7_ROOT}/complete-compiler)
  file(GLOB ROCM7_LLVM ${ROCM7_ROOT}/usr/lib/llvm-*/bin)
  list(GET ROCM7_LLVM -1 ROCM7_LLVM)
  file(GLOB_RECURSE device_library ${ROCM7_LLVM}/../lib/ocml.bc)
  cmake_path(GET device_library PARENT_PATH ROCM7_BITCODE)
  set(HIP_${ROCM7}_HIPCC ${PROJECT_BINARY_DIR}/hipcc-${ROCM7})
  configure_file(${CMAKE_CURRENT_LIST_DIR}/hipcc.in ${HIP_${ROCM7}_HIPCC} @ONLY)
endif()

if(EXISTS ${ROCM7_ROOT}/complete-libraries AND EXISTS ${ROCM7_ROOT}/python/complete)
  set(ROCM7_CLIENTS TRUE)
  set(ROCM7_PYTHON ${ROCM7_ROOT}/python/bin/python)
  file(GLOB ROCM7_ROCBLAS_FILES ${ROCM7_LIB}/rocblas/*/library)
  set(ROCM7_HIPBLASLT_FILES ${ROCM7_LIB}/hipblaslt/library)
  set(ROCM7_ENVIRONMENT ROCBLAS_TENSILE_LIBPATH=${ROCM7_ROCBLAS_FILES} HIPBLASLT_TENSILE_LIBPATH=${ROCM7_HIPBLASLT_FILES})
endif()

set(ROCM7_RUN ${PROJECT_BINARY_DIR}/on-rocm7)
set(HIP_${ROCM7}_LAUNCHER ${ROCM7_RUN})
set(simulated_runtime ${HIP_${ROCM7}_DIR})
configure_file(${CMAKE_CURRENT_LIST_DIR}/on-rocm7.in ${ROCM7_RUN} @ONLY)
