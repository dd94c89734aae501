set(check ${Python3_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/exports.py ${HIPSHIM_LIBRARY})

add_test(NAME exports.match_the_pinned_list COMMAND ${check} list ${CMAKE_CURRENT_SOURCE_DIR}/exports.txt)
add_test(NAME exports.cover_the_hip_headers COMMAND ${check} headers ${HIP_INCLUDE_DIR}/hip)
foreach(runtime IN LISTS HIP_RUNTIMES)
  hipshim_add_test(exports.cover_the_runtime ${runtime} COMMAND ${check} runtime ${HIP_${runtime}_DIR}/libamdhip64.so)
endforeach()

# The newest headers also describe what the older runtimes export.
set(headers ${HIP_INCLUDE_DIR}/hip)
if(ROCM7)
  list(APPEND headers ${ROCM7_ROOT}/usr/include/hip)
endif()
foreach(runtime IN LISTS HIP_RUNTIMES)
  hipshim_add_test(exports.see_every_use_of_a_symbol ${runtime} ENV PYTHONDONTWRITEBYTECODE=1
    COMMAND ${Python3_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/symbol_uses.py ${PROJECT_SOURCE_DIR}
      ${HIP_${runtime}_DIR}/libamdhip64.so ${headers})
endforeach()

# Only the newest headers have every struct.
if(ROCM7)
  add_test(NAME exports.layouts COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/layouts
    ${PROJECT_SOURCE_DIR}/src/runtime/layouts.rs ${CMAKE_C_COMPILER} -D__HIP_PLATFORM_AMD__
    -isystem $<TARGET_PROPERTY:rocm7_headers,INTERFACE_INCLUDE_DIRECTORIES>)
endif()

hipshim_add_tests(forwarding SOURCES forwarding.c)

# Any other library, such as libgcc_s, would keep a program from bringing its own newer one.
add_test(NAME exports.need_only_glibc COMMAND ${check} needs "libc.so.6 libdl.so.2 libpthread.so.0 libm.so.6 ld-linux")
