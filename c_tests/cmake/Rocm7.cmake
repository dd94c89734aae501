# ROCm 7, as scripts/setup unpacked it. Where it is there, this sets
#   ROCM7              its name in HIP_RUNTIMES, such as 7.2
#   ROCM7_RUNTIMES     that name, and 7.14 if it is there. HIP 7.14 is only libraries: the tree supplies the rest
#   ROCM7_ROOT         the unpacked tree; AMD's own libhsa-runtime64 is in its real-hsa/
#   ROCM7_LIB          the tree's libraries
#   ROCM7_RUN          a script that runs any program on it
#   rocm7_headers      a target with its headers, to use in place of hip_headers
# and after `scripts/setup test` or `test-clients`
#   ROCM7_LLVM         the directory of its clang, llvm-readelf and llvm-objdump
# and after `scripts/setup test-clients`
#   ROCM7_CLIENTS      true
#   ROCM7_PYTHON       a Python with CuPy, JAX, Triton and hip-python, to run with ROCM7_RUN
#   HIP_NAME_PYTHON    a script that runs that Python on each of ROCM7_RUNTIMES; the target client_python prepares it
#   ROCM7_ROCBLAS_FILES, ROCM7_HIPBLASLT_FILES   the directories of their code objects
#
# It needs its own, newer C library. In LD_LIBRARY_PATH that would break every other program that a test starts,
# so programs are linked with its loader and a DT_RPATH instead, which no child inherits.

set(ROCM7_ROOT ${cache_home}/hipshim/rocm7 CACHE PATH "Where scripts/setup unpacked ROCm 7")
set(HIP714_ROOT ${cache_home}/hipshim/hip-7.14 CACHE PATH "Where scripts/setup unpacked HIP 7.14")
set(ROCM7_LIB ${ROCM7_ROOT}/usr/lib/x86_64-linux-gnu)
if(NOT EXISTS ${ROCM7_ROOT}/complete-runtime)
  add_missing_runtime(7)
  return()
endif()

file(REAL_PATH ${ROCM7_LIB}/libamdhip64.so versioned)
string(REGEX MATCH "\\.so\\.([0-9]+\\.[0-9]+)" _ ${versioned})
set(ROCM7 ${CMAKE_MATCH_1})
set(loader ${ROCM7_LIB}/ld-linux-x86-64.so.2)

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

if(EXISTS ${ROCM7_ROOT}/complete-compiler)
  file(GLOB ROCM7_LLVM ${ROCM7_ROOT}/usr/lib/llvm-*/bin)
  list(GET ROCM7_LLVM -1 ROCM7_LLVM)
  file(GLOB_RECURSE device_library ${ROCM7_LLVM}/../lib/ocml.bc)
  cmake_path(GET device_library PARENT_PATH ROCM7_BITCODE)
endif()

if(EXISTS ${ROCM7_ROOT}/complete-libraries AND EXISTS ${ROCM7_ROOT}/python/complete)
  set(ROCM7_CLIENTS TRUE)
  set(ROCM7_PYTHON ${ROCM7_ROOT}/python/bin/python)
  file(GLOB ROCM7_ROCBLAS_FILES ${ROCM7_LIB}/rocblas/*/library)
  set(ROCM7_HIPBLASLT_FILES ${ROCM7_LIB}/hipblaslt/library)
  set(ROCM7_ENVIRONMENT ROCBLAS_TENSILE_LIBPATH=${ROCM7_ROCBLAS_FILES} HIPBLASLT_TENSILE_LIBPATH=${ROCM7_HIPBLASLT_FILES})
endif()

add_custom_target(rocm7_command ALL)

# add_rocm7_runtime(NAME LAUNCHER PYTHON RPATH) adds the runtime that is staged under that name.
macro(add_rocm7_runtime name launcher python rpath)
  add_runtime(${name} ${staging}/${name} ${name})
  list(APPEND ROCM7_RUNTIMES ${name})
  set(link_options -Wl,--dynamic-linker=${loader},--disable-new-dtags,-rpath,${rpath})
  target_link_options(loader_${name} INTERFACE ${link_options})

  set(HIP_${name}_COMMAND ${PROJECT_BINARY_DIR}/bin-${name}/hipshim)
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/bin-${name})
  add_custom_command(OUTPUT ${HIP_${name}_COMMAND} DEPENDS ${HIPSHIM_COMMAND}
    COMMAND ${ROCM7_ROOT}/usr/bin/patchelf --set-interpreter ${loader} --force-rpath --set-rpath ${rpath}
      --output ${HIP_${name}_COMMAND} ${HIPSHIM_COMMAND}
    VERBATIM)
  add_custom_target(command_for_${name} DEPENDS ${HIP_${name}_COMMAND})
  add_dependencies(command_for_${name} hipshim_cargo)
  add_dependencies(rocm7_command command_for_${name})

  unset(HIP_${name}_HIPCC) # the system's would link for the wrong C library
  if(ROCM7_LLVM)
    set(HIP_${name}_HIPCC ${PROJECT_BINARY_DIR}/hipcc-${name})
    configure_file(${CMAKE_CURRENT_LIST_DIR}/hipcc.in ${HIP_${name}_HIPCC} @ONLY)
  endif()

  set(HIP_${name}_LAUNCHER ${launcher})
  set(HIP_${name}_PYTHON ${PROJECT_BINARY_DIR}/${python})
  set(simulated_runtime ${HIP_${name}_DIR})
  configure_file(${CMAKE_CURRENT_LIST_DIR}/on-rocm7.in ${launcher} @ONLY)
endmacro()

set(ROCM7_RUN ${PROJECT_BINARY_DIR}/on-rocm7)
stage_over_simgpu(${ROCM7_LIB}/libamdhip64.so ${staging}/${ROCM7})
add_rocm7_runtime(${ROCM7} ${ROCM7_RUN} client-python ${ROCM7_LIB})

# The tree has 7.2's libamdhip64 under the same name, so 7.14's directory must come before it in every search path.
if(EXISTS ${HIP714_ROOT}/complete)
  stage_over_simgpu(${HIP714_ROOT}/lib/lib ${staging}/7.14) # every library there
  add_rocm7_runtime(7.14 ${PROJECT_BINARY_DIR}/on-hip-7.14 client-python-7.14 ${staging}/7.14:${ROCM7_LIB})
else()
  add_missing_runtime(7.14)
endif()
