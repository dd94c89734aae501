add_library(other_tool MODULE other_tool.c)
add_library(other_dlsym_hook MODULE other_dlsym_hook.c)
target_link_libraries(other_tool PRIVATE harness)
target_link_libraries(other_dlsym_hook PRIVATE harness)

hipshim_add_program(preloads SOURCES preloads.c)
add_dependencies(preloads other_tool other_dlsym_hook)

foreach(runtime IN LISTS HIP_RUNTIMES)
  foreach(other tool dlsym_hook)
    set(library $<TARGET_FILE:other_${other}>)
    hipshim_add_test(preloads.a_${other}_ahead ${runtime} ENV LD_PRELOAD=${library}:${HIPSHIM_LIBRARY}
      COMMAND preloads-${runtime} ${other}_ahead)
    hipshim_add_test(preloads.a_${other}_behind ${runtime} ENV LD_PRELOAD=${HIPSHIM_LIBRARY}:${library}
      COMMAND preloads-${runtime} ${other}_behind)
  endforeach()
  hipshim_add_test(preloads.a_tool_behind_that_opens_hip ${runtime}
    ENV LD_PRELOAD=${HIPSHIM_LIBRARY}:$<TARGET_FILE:other_tool> TOOL_OPENS_HIP=1
    COMMAND preloads-${runtime} tool_behind)
endforeach()
