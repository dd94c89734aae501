# Defines hipshim::hipshim and hipshim::command. It runs on the consumer's machine, and finds HIP there.

function(hipshim_import_targets library soname include_dir command)
  if(TARGET hipshim::hipshim)
    return()
  endif()
  add_executable(hipshim::command IMPORTED GLOBAL)
  set_target_properties(hipshim::command PROPERTIES IMPORTED_LOCATION "${command}")
  add_library(hipshim::hipshim SHARED IMPORTED GLOBAL)
  set_target_properties(hipshim::hipshim PROPERTIES IMPORTED_LOCATION "${library}" IMPORTED_SONAME ${soname})
  target_include_directories(hipshim::hipshim INTERFACE "${include_dir}")

  # A project that has found HIP itself must not get a second runtime.
  if(TARGET hip::amdhip64 AND NOT HIPSHIM_HIP_LIBRARY)
    get_target_property(HIPSHIM_HIP_LIBRARY hip::amdhip64 LOCATION)
  else()
    find_library(HIPSHIM_HIP_LIBRARY amdhip64 HINTS ${ROCM_PATH} ENV ROCM_PATH PATHS /opt/rocm PATH_SUFFIXES lib
      DOC "The HIP runtime to link behind hipshim")
  endif()

  set(in_order "\"${library}\"")
  if(HIPSHIM_HIP_LIBRARY)
    string(APPEND in_order " \"${HIPSHIM_HIP_LIBRARY}\"")
    target_link_libraries(hipshim::hipshim INTERFACE "${HIPSHIM_HIP_LIBRARY}")
    get_filename_component(hip_directory "${HIPSHIM_HIP_LIBRARY}" DIRECTORY)
    find_path(HIPSHIM_HIP_INCLUDE_DIR hip/hip_runtime_api.h HINTS "${hip_directory}/../include"
      DOC "The headers of HIPSHIM_HIP_LIBRARY")
  elseif(NOT hipshim_FIND_QUIETLY)
    message(STATUS "hipshim: found no libamdhip64, so only the shim is linked. Set ROCM_PATH to link HIP too.")
  endif()
  if(HIPSHIM_HIP_INCLUDE_DIR)
    target_include_directories(hipshim::hipshim INTERFACE "${HIPSHIM_HIP_INCLUDE_DIR}")
  endif()
  target_compile_definitions(hipshim::hipshim INTERFACE __HIP_PLATFORM_AMD__)

  # With --as-needed the linker would drop whichever of the two the program does not call directly.
  set(both "-Wl,--push-state,--no-as-needed ${in_order} -Wl,--pop-state")
  # Link options come before every library, so the shim is first wherever the consumer lists HIP.
  target_link_options(hipshim::hipshim INTERFACE "SHELL:${both}")
  # Under policies older than CMake 3.17, only libraries pass through a static library's PRIVATE link.
  target_link_libraries(hipshim::hipshim INTERFACE "${both}")
endfunction()
