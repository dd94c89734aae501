# The newest runtime's hipcc builds the libraries, in formats that the older ones read too.
list(GET HIP_RUNTIMES -1 newest)
if(HIP_${newest}_MAJOR LESS 7 OR NOT EXISTS "${HIP_${newest}_HIPCC}")
  add_test(NAME compiled_in.everything COMMAND sh -c "echo 'The hipcc of ROCm 7 is not installed'; exit 77")
  set_tests_properties(compiled_in.everything PROPERTIES SKIP_RETURN_CODE 77)
  return()
endif()
set(hipcc ${CMAKE_COMMAND} -E env COMPRESSED_BUNDLE_FORMAT_VERSION=2 ${HIP_${newest}_HIPCC} -O2 -fPIC
  --offload-arch=${HIPSHIM_TEST_ARCH} --offload-arch=${OTHER_ARCH} -mcode-object-version=4)

# Sets `variable` to the object of library.hip as its `file`th file.
function(compile_library variable build file)
  set(object ${CMAKE_CURRENT_BINARY_DIR}/${build}${file}.o)
  add_custom_command(OUTPUT ${object} DEPENDS library.hip library.h VERBATIM
    COMMAND ${hipcc} -I${KERNEL_SOURCE_DIR} -DWHICH_FILE=${file} ${ARGN} -c ${CMAKE_CURRENT_SOURCE_DIR}/library.hip
      -o ${object})
  set(${variable} ${object} PARENT_SCOPE)
endfunction()

compile_library(plain1 plain 1)
compile_library(plain2 plain 2)
compile_library(compressed1 compressed 1 --offload-compress)
compile_library(compressed2 compressed 2 --offload-compress)
compile_library(rdc1 rdc 1 -fgpu-rdc)
compile_library(rdc2 rdc 2 -fgpu-rdc)
compile_library(complete1 complete 1 -DCOMPLETE --offload-compress)
compile_library(managed1 managed 1 -DMANAGED --offload-compress)
compile_library(two_kinds1 two_kinds 1 --offload-arch=gfx942 --offload-compress)
compile_library(ballast1 ballast 1 -DBALLAST --no-offload-arch=${OTHER_ARCH})
compile_library(compressed_ballast1 compressed_ballast 1 -DBALLAST --no-offload-arch=${OTHER_ARCH} --offload-compress)
add_custom_command(OUTPUT refused.o DEPENDS refused.hip VERBATIM
  COMMAND ${hipcc} --offload-arch=gfx1030 --offload-arch=gfx942:xnack+ -c ${CMAKE_CURRENT_SOURCE_DIR}/refused.hip -o refused.o)
foreach(build ballast compressed_ballast)
  add_custom_command(OUTPUT writable_${build}.o DEPENDS ${${build}1} VERBATIM
    COMMAND ${CMAKE_OBJCOPY} --set-section-flags .hip_fatbin=alloc,load,data ${${build}1} writable_${build}.o)
endforeach()
set(archive library_${HIPSHIM_TEST_ARCH}.kpack)
add_custom_command(OUTPUT ${archive} DEPENDS kpack.py ${plain1} ${plain2} VERBATIM
  COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/kpack.py library ${plain1} ${plain2})
add_custom_command(OUTPUT rdc.o DEPENDS ${rdc1} ${rdc2} VERBATIM
  COMMAND ${hipcc} -fgpu-rdc --hip-link -no-hip-rt -r ${rdc1} ${rdc2} -o rdc.o)
add_custom_target(hipcc_objects DEPENDS ${plain1} ${plain2} ${compressed1} ${compressed2} ${complete1} ${managed1}
  ${two_kinds1} refused.o rdc.o writable_ballast.o writable_compressed_ballast.o ${archive})

add_library(compiled_in_headers INTERFACE)
target_include_directories(compiled_in_headers INTERFACE . ${KERNEL_SOURCE_DIR})
target_compile_definitions(compiled_in_headers INTERFACE LIBRARY_DIR="${CMAKE_CURRENT_BINARY_DIR}")
target_link_libraries(compiled_in_headers INTERFACE hip_headers)

# Links no HIP, unless the caller adds one, so that it serves every runtime.
function(add_kernel_library build)
  add_library(compiled_in_${build} MODULE ${ARGN} handles.c)
  set_target_properties(compiled_in_${build} PROPERTIES OUTPUT_NAME ${build})
  target_link_libraries(compiled_in_${build} PRIVATE compiled_in_headers)
  target_link_options(compiled_in_${build} PRIVATE LINKER:--wrap=__hipRegisterFatBinary)
  add_dependencies(compiled_in_${build} hipcc_objects)
  add_dependencies(compiled_in_libraries compiled_in_${build})
endfunction()

add_library(compiled_in_libraries STATIC libraries.c uses.c)
target_link_libraries(compiled_in_libraries PUBLIC compiled_in_headers harness)
add_kernel_library(plain ${plain1} ${plain2})
add_kernel_library(compressed ${compressed1} ${compressed2})
add_kernel_library(rdc ${CMAKE_CURRENT_BINARY_DIR}/rdc.o)
add_kernel_library(complete ${complete1} ${compressed2})
add_kernel_library(managed ${managed1} ${plain2})
add_kernel_library(two_kinds ${two_kinds1} ${plain2})
add_kernel_library(refused ${CMAKE_CURRENT_BINARY_DIR}/refused.o)
add_kernel_library(outside_main ${compressed1} ${compressed2} outside_main.c)
add_kernel_library(kpack ${plain1} ${plain2} kpack.c)
add_kernel_library(writable ${CMAKE_CURRENT_BINARY_DIR}/writable_ballast.o ${plain2})
add_kernel_library(writable_compressed ${CMAKE_CURRENT_BINARY_DIR}/writable_compressed_ballast.o ${compressed2})

# The command reads the archive that HIP 7.14's own reader loads in the tests below.
add_test(NAME compiled_in.inspect_reads_a_kpack_archive COMMAND ${HIPSHIM_COMMAND} inspect ${archive})
set_tests_properties(compiled_in.inspect_reads_a_kpack_archive PROPERTIES PASS_REGULAR_EXPRESSION "code of +library.*${HIPSHIM_TEST_ARCH} +2 ")

hipshim_add_tests(compiled_in SOURCES bad_launch.c first_use.c held_back.c no_harm.c refused.c
  LIBRARIES compiled_in_libraries)
hipshim_add_tests(compiled_in_by_kernel SOURCES bad_launch.c by_kernel.c first_use.c no_harm.c
  LIBRARIES compiled_in_libraries ENV HIPSHIM_LAZY=kernels)
hipshim_add_tests(compiled_in_guards SOURCES guards.c LIBRARIES compiled_in_libraries ENV HIPSHIM_BAD_LAUNCH=error)
hipshim_add_tests(compiled_in_guards_at_once SOURCES guards.c LIBRARIES compiled_in_libraries
  ENV HIPSHIM_BAD_LAUNCH=error HIPSHIM_DEFER=off)
hipshim_add_tests(compiled_in_guards_by_kernel SOURCES guards.c LIBRARIES compiled_in_libraries
  ENV HIPSHIM_BAD_LAUNCH=error HIPSHIM_LAZY=kernels)
hipshim_add_tests(compiled_in_linked LINKED SOURCES linked.c)
target_link_libraries(compiled_in_linked_objects PUBLIC compiled_in_headers)
hipshim_add_tests(compiled_in_behind_a_tool SOURCES partial_reach.c tool_ahead.c LIBRARIES compiled_in_libraries)
add_library(tool_behind SHARED tool_behind.c)
target_link_libraries(tool_behind PRIVATE harness)
hipshim_add_tests(compiled_in_ahead_of_a_tool SOURCES ahead_of_a_tool.c partial_reach.c
  LIBRARIES compiled_in_libraries tool_behind)
hipshim_add_program(compiled_in_after_hip SOURCES after_hip.c partial_reach.c LIBRARIES compiled_in_libraries)
target_include_directories(compiled_in_after_hip_objects PRIVATE ${PROJECT_SOURCE_DIR}/include)
hipshim_add_tests(two_runtimes NO_HIP SOURCES two_runtimes.c LIBRARIES compiled_in_headers)

# The wheel's extension finds its runtime in the working directory, where the test puts a copy.
file(CONFIGURE OUTPUT stand_in.c CONTENT "int stand_in;\n")
add_library(wheel_runtime SHARED ${CMAKE_CURRENT_BINARY_DIR}/stand_in.c)
set_target_properties(wheel_runtime PROPERTIES OUTPUT_NAME amdhip64-wheel LIBRARY_OUTPUT_DIRECTORY stand_in)
add_kernel_library(wheel ${plain1} ${plain2} extension.c)
add_library(stream_wheel MODULE stream_extension.c)
target_link_libraries(stream_wheel PRIVATE hip_headers)
foreach(wheel compiled_in_wheel stream_wheel)
  set_target_properties(${wheel} PROPERTIES SKIP_BUILD_RPATH ON)
  target_link_libraries(${wheel} PRIVATE -Wl,--no-as-needed,--disable-new-dtags,-rpath,. wheel_runtime)
  add_dependencies(two_runtimes ${wheel})
endforeach()

# Names the library `target` after `program`, which finds it by its own path, and links it to `runtime`.
function(make_companion target program runtime suffix)
  set_target_properties(${target} PROPERTIES PREFIX "" OUTPUT_NAME ${program}-${runtime} SUFFIX ${suffix})
  target_link_libraries(${target} PRIVATE hip_${runtime})
  add_dependencies(${program} ${target})
endfunction()

foreach(runtime IN LISTS HIP_RUNTIMES)
  set_target_properties(compiled_in-${runtime} compiled_in_by_kernel-${runtime} PROPERTIES ENABLE_EXPORTS ON)

  target_sources(compiled_in_linked-${runtime} PRIVATE ${plain1} ${plain2} handles.c)
  target_link_options(compiled_in_linked-${runtime} PRIVATE LINKER:--wrap=__hipRegisterFatBinary)
  add_dependencies(compiled_in_linked-${runtime} hipcc_objects)

  target_link_libraries(compiled_in_after_hip-${runtime} PRIVATE shim)
  set(cases handles_from_every_route_are_the_runtimes)
  if(HIP_${runtime}_MAJOR GREATER 5)
    list(APPEND cases nothing_is_held_back)
  endif()
  foreach(case IN LISTS cases)
    hipshim_add_test(compiled_in_after_hip.${case} ${runtime} COMMAND compiled_in_after_hip-${runtime} ${case})
  endforeach()
  hipshim_add_test(compiled_in_after_hip.the_shim_says_that_it_is_inactive ${runtime}
    COMMAND compiled_in_after_hip-${runtime} handles_from_every_route_are_the_runtimes)
  set_tests_properties(compiled_in_after_hip.the_shim_says_that_it_is_inactive@${runtime} PROPERTIES
    PASS_REGULAR_EXPRESSION "^hipshim: warn.inactive.[^\n]*libamdhip64[^\n]*\n$")

  add_kernel_library(extension-${runtime} ${plain1} ${plain2} extension.c)
  make_companion(compiled_in_extension-${runtime} two_runtimes ${runtime} .extension)
  add_kernel_library(compressed_extension-${runtime} ${compressed1} ${compressed2} extension.c)
  make_companion(compiled_in_compressed_extension-${runtime} two_runtimes ${runtime} .compressed)
  foreach(program compiled_in compiled_in_by_kernel)
    add_library(${program}_bypass-${runtime} MODULE bypass.c)
    target_compile_definitions(${program}_bypass-${runtime} PRIVATE _GNU_SOURCE)
    make_companion(${program}_bypass-${runtime} ${program} ${runtime} .bypass)
  endforeach()
endforeach()

if(NOT ROCM7)
  return()
endif()

# Imitated runtimes: the two of later_runtimes/, and two that differ from the real one in a single way.
foreach(runtime with_a_new_function with_other_handles)
  add_library(${runtime} SHARED unknown_runtime.c)
  set_target_properties(${runtime} PROPERTIES OUTPUT_NAME amdhip64_${runtime})
  target_compile_definitions(${runtime} PRIVATE _GNU_SOURCE)
  target_link_libraries(${runtime} PRIVATE hip_${ROCM7})
  add_library(hip_${runtime} INTERFACE)
  target_link_libraries(hip_${runtime} INTERFACE ${runtime} hip_${ROCM7})
endforeach()
target_compile_definitions(with_a_new_function PRIVATE NEW_FUNCTION)

set(HIP_RUNTIMES like_hrx with_a_new_function with_other_handles)
foreach(runtime IN LISTS HIP_RUNTIMES)
  set(HIP_${runtime}_DIR ${HIP_${ROCM7}_DIR})
  set(HIP_${runtime}_MAJOR 7)
endforeach()
hipshim_add_tests(compiled_in_unknown_runtime SOURCES partial_reach.c LIBRARIES compiled_in_libraries -Wl,--no-as-needed)
foreach(runtime IN LISTS HIP_RUNTIMES)
  hipshim_add_test(compiled_in_unknown_runtime.nothing_goes_by_kernel ${runtime} PRELOAD ENV HIPSHIM_LAZY=kernels
    COMMAND compiled_in_unknown_runtime-${runtime} nothing_is_held_back)
endforeach()

list(GET ROCM7_RUNTIMES -1 newest)
set(HIP_like_next_DIR ${HIP_${newest}_DIR})
set(HIP_like_next_MAJOR 7)
set(HIP_RUNTIMES like_next)
hipshim_add_tests(compiled_in_known_runtime SOURCES known_runtime.c LIBRARIES compiled_in_libraries -Wl,--no-as-needed)
