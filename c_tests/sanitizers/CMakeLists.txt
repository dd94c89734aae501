# One program, built by each compiler with each sanitizer. Neither the shim nor HIP is instrumented, as for
# a user, but a sanitizer still watches their calls of malloc, memcpy and the like.
find_program(SANITIZING_gcc gcc REQUIRED)
find_program(SANITIZING_clang NAMES clang-19 clang PATHS ${rocm_root}/llvm/bin REQUIRED)
add_custom_target(sanitizers ALL)
add_dependencies(sanitizers hipshim_cargo kernels)

foreach(compiler gcc clang)
  foreach(sanitizer address thread)
    foreach(runtime IN LISTS HIP_RUNTIMES)
      set(program ${CMAKE_CURRENT_BINARY_DIR}/${compiler}_${sanitizer}-${runtime})
      add_custom_command(OUTPUT ${program} DEPENDS sanitized.c
        COMMAND ${SANITIZING_${compiler}} -fsanitize=${sanitizer} -g -O1 -Wall -Wextra -Werror -pthread
          ${CMAKE_CURRENT_SOURCE_DIR}/sanitized.c -o ${program} -ldl $<TARGET_PROPERTY:loader_${runtime},INTERFACE_LINK_OPTIONS>
        VERBATIM COMMAND_EXPAND_LISTS)
      target_sources(sanitizers PRIVATE ${program})
      hipshim_add_test(sanitizers.${compiler}_${sanitizer} ${runtime}
        COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/check ${HIPSHIM_LIBRARY} ${program} ${KERNEL_DIR}/a.hsaco)
    endforeach()
  endforeach()
endforeach()

# This is how a sanitized extension of Python is run.
execute_process(COMMAND ${SANITIZING_gcc} -print-file-name=libtsan.so
  OUTPUT_VARIABLE libtsan OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
add_test(NAME sanitizers.a_preloaded_thread_sanitizer_starts
  COMMAND setarch --addr-no-randomize env LD_PRELOAD=${libtsan}:${HIPSHIM_LIBRARY} true)
