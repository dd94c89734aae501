# Finds the HIP runtimes to test on. HIP_RUNTIMES lists their names, oldest first, and each NAME has
#   HIP_NAME_DIR       the directory to put in LD_LIBRARY_PATH
#   HIP_NAME_MAJOR     its major version
#   HIP_NAME_VERSION   its major and minor version, such as 7.14
#   HIP_NAME_HIPCC     a hipcc whose programs and libraries run on it
#   HIP_NAME_LAUNCHER  goes before a program that opens it but was not linked for it, such as Python. Often empty
#   HIP_NAME_COMMAND   the hipshim command, able to open it
#   hip_NAME           a target to link
#   loader_NAME        a target to link instead, for a program that opens it with dlopen
# The target hip_headers serves them all.

if(DEFINED ENV{XDG_CACHE_HOME})
  set(cache_home $ENV{XDG_CACHE_HOME})
else()
  set(cache_home $ENV{HOME}/.cache)
endif()
if(DEFINED ENV{ROCM_PATH})
  set(rocm_root $ENV{ROCM_PATH})
else()
  set(rocm_root /opt/rocm)
endif()

option(HIPSHIM_TEST_GPU "Test on this machine's GPU and ROCm, not on the simulated GPU" OFF)
set(HIPSHIM_TEST_CONDA_PREFIX ${cache_home}/hipshim/hip-6.3 CACHE PATH "Where scripts/setup put HIP 6.3")

find_program(SYSTEM_HIPCC hipcc HINTS ${rocm_root}/bin)

function(add_runtime name directory version)
  string(REGEX MATCH "^[0-9]+" major ${version})
  set(HIP_RUNTIMES ${HIP_RUNTIMES} ${name} PARENT_SCOPE)
  set(HIP_${name}_DIR ${directory} PARENT_SCOPE)
  set(HIP_${name}_MAJOR ${major} PARENT_SCOPE)
  set(HIP_${name}_VERSION ${version} PARENT_SCOPE)
  set(HIP_${name}_HIPCC ${SYSTEM_HIPCC} PARENT_SCOPE)
  set(HIP_${name}_COMMAND ${HIPSHIM_COMMAND} PARENT_SCOPE)
  add_library(loader_${name} INTERFACE)
  add_library(hip_${name} INTERFACE)
  target_link_libraries(hip_${name} INTERFACE hip_headers loader_${name}
    -Wl,--push-state,--no-as-needed ${directory}/libamdhip64.so -Wl,--pop-state)
  target_link_options(hip_${name} INTERFACE LINKER:--allow-shlib-undefined)
endfunction()

function(add_missing_runtime name)
  add_test(NAME everything@${name} COMMAND sh -c "echo 'HIP ${name} is not installed: see scripts/setup'; exit 77")
  set_tests_properties(everything@${name} PROPERTIES SKIP_RETURN_CODE 77)
endfunction()

# Links `library`, and only what it needs from its own directory, beside the simulated GPU.
# HIP looks for its HSA library beside itself, and the rest of a conda prefix would shadow the system's.
function(stage_over_simgpu library directory)
  file(MAKE_DIRECTORY ${directory})
  file(GLOB files ${library}*)
  cmake_path(GET library PARENT_PATH home)
  if(home STREQUAL "${HIPSHIM_TEST_CONDA_PREFIX}/lib")
    execute_process(COMMAND ldd ${library} OUTPUT_VARIABLE listing COMMAND_ERROR_IS_FATAL ANY)
    string(REGEX MATCHALL "[^\t\n ]+ =>" needed "${listing}")
    list(TRANSFORM needed REPLACE " =>" "")
    list(TRANSFORM needed PREPEND ${home}/)
    file(GLOB needed ${needed} ${home}/libhiprtc*)
    list(APPEND files ${needed})
  endif()
  foreach(file IN LISTS files)
    cmake_path(GET file FILENAME name)
    file(CREATE_LINK ${file} ${directory}/${name} SYMBOLIC)
  endforeach()
  file(CREATE_LINK ${CMAKE_CURRENT_BINARY_DIR}/simgpu/libhsa-runtime64.so.1 ${directory}/libhsa-runtime64.so.1
    SYMBOLIC)
endfunction()

if(HIPSHIM_TEST_GPU)
  find_library(HIP_LIBRARY amdhip64 HINTS ${rocm_root}/lib REQUIRED)
  find_path(HIP_INCLUDE_DIR hip/hip_runtime_api.h HINTS ${rocm_root}/include REQUIRED)
else()
  find_library(HIP_LIBRARY amdhip64 PATHS ${rocm_root}/lib REQUIRED)
  find_path(HIP_INCLUDE_DIR hip/hip_runtime_api.h PATHS ${rocm_root}/include REQUIRED)
endif()
add_library(hip_headers INTERFACE)
target_include_directories(hip_headers SYSTEM INTERFACE ${HIP_INCLUDE_DIR})
target_compile_definitions(hip_headers INTERFACE __HIP_PLATFORM_AMD__)

file(REAL_PATH ${HIP_LIBRARY} versioned)
if(NOT versioned MATCHES "\\.so\\.([0-9]+\\.[0-9]+)")
  message(FATAL_ERROR "Cannot tell the HIP version from the name ${versioned}")
endif()
set(system_version ${CMAKE_MATCH_1})

if(HIPSHIM_TEST_GPU)
  cmake_path(GET HIP_LIBRARY PARENT_PATH directory)
  add_runtime(gpu ${directory} ${system_version})
  return()
endif()

set(staging ${CMAKE_CURRENT_BINARY_DIR}/runtimes)
include(${CMAKE_CURRENT_LIST_DIR}/Rocm7.cmake)

if(NOT system_version IN_LIST HIP_RUNTIMES)
  stage_over_simgpu(${HIP_LIBRARY} ${staging}/${system_version})
  add_runtime(${system_version} ${staging}/${system_version} ${system_version})
endif()

if(NOT "6.3" IN_LIST HIP_RUNTIMES AND EXISTS ${HIPSHIM_TEST_CONDA_PREFIX}/lib/libamdhip64.so)
  stage_over_simgpu(${HIPSHIM_TEST_CONDA_PREFIX}/lib/libamdhip64.so ${staging}/6.3)
  add_runtime(6.3 ${staging}/6.3 6.3)
elseif(NOT "6.3" IN_LIST HIP_RUNTIMES)
  add_missing_runtime(6.3)
endif()
list(SORT HIP_RUNTIMES COMPARE NATURAL)
