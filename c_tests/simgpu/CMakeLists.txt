# A stand-in for libhsa-runtime64, the layer below libamdhip64. One build serves every HIP runtime.
find_path(HSA_INCLUDE_DIR hsa/hsa_ext_amd.h HINTS ${rocm_root}/include REQUIRED)

add_library(simgpu SHARED
  agents.cpp builtins.cpp interpreter.cpp loader.cpp memory.cpp queues.cpp signals.cpp unsupported.cpp)
set_target_properties(simgpu PROPERTIES OUTPUT_NAME hsa-runtime64 SOVERSION 1)
target_compile_features(simgpu PRIVATE cxx_std_20)
# A tail call would hide this library from the ThreadSanitizer suppression that names it.
target_compile_options(simgpu PRIVATE -O2 -fno-optimize-sibling-calls)
target_include_directories(simgpu SYSTEM PRIVATE ${HSA_INCLUDE_DIR})
target_precompile_headers(simgpu PRIVATE internal.hpp)
target_link_libraries(simgpu PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
target_link_options(simgpu PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map LINKER:-z,nodelete)
