add_library(tripwire SHARED tripwire.c)
target_compile_options(tripwire PRIVATE -fexceptions)
target_link_libraries(tripwire PRIVATE harness)

# Its constructor and its destructor cross the tripwire.
add_library(tripping_plugin MODULE tripping_plugin.c)
target_link_libraries(tripping_plugin PRIVATE tripwire)

# The shim is linked for its API, and preloaded so that it comes before the tripwire.
hipshim_add_tests(surroundings LIBRARIES tripwire shim
  SOURCES constructors.c fork.c loader_locks.c memory.c races.c stderr.c thread_exit.cpp threads.c unwinding.cpp)
target_compile_definitions(surroundings_objects PRIVATE PLUGIN="$<TARGET_FILE:tripping_plugin>")
add_dependencies(surroundings tripping_plugin)

hipshim_add_tests(surroundings_dlclose NO_HIP SOURCES dlclose.c)
target_compile_definitions(surroundings_dlclose_objects PRIVATE SHIM="${HIPSHIM_LIBRARY}")

# A library that the program links is set up before a preload, and torn down after it.
add_library(outside_main_code OBJECT outside_main.cpp)
set_target_properties(outside_main_code PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_link_libraries(outside_main_code PUBLIC harness)
file(CONFIGURE OUTPUT empty_main.c CONTENT "int main(void) { return 0; }\n")
foreach(runtime IN LISTS HIP_RUNTIMES)
  add_library(outside_main_library-${runtime} SHARED)
  target_link_libraries(outside_main_library-${runtime} PRIVATE outside_main_code harness hip_${runtime})
  add_executable(outside_main-${runtime} ${CMAKE_CURRENT_BINARY_DIR}/empty_main.c)
  target_link_libraries(outside_main-${runtime} PRIVATE
    -Wl,--no-as-needed,--allow-shlib-undefined outside_main_library-${runtime} loader_${runtime})
  add_dependencies(surroundings outside_main-${runtime})
  hipshim_add_test(surroundings.calls_before_and_after_main ${runtime} PRELOAD COMMAND outside_main-${runtime})
  set_tests_properties(surroundings.calls_before_and_after_main@${runtime} PROPERTIES PASS_REGULAR_EXPRESSION
    "^constructor\n.*later exit handler\n.*destructor\n.*earlier exit handler\n$")
endforeach()
