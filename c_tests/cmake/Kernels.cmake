# Functions that build code objects into KERNEL_DIR, where read_kernel() finds them by name.
# Call them from any directory, then hipshim_kernel_target() once to build what they declared.

find_program(KERNEL_CLANG NAMES clang-19 amdclang clang HINTS ${rocm_root}/llvm/bin REQUIRED)
file(REAL_PATH ${KERNEL_CLANG} clang)
cmake_path(GET clang PARENT_PATH llvm_bin)
find_program(KERNEL_BUNDLER clang-offload-bundler HINTS ${llvm_bin} REQUIRED)

set(KERNEL_DIR ${CMAKE_CURRENT_BINARY_DIR}/kernels)
set(KERNEL_SOURCE_DIR ${CMAKE_CURRENT_SOURCE_DIR}/kernels)

if(HIPSHIM_TEST_GPU AND NOT HIPSHIM_TEST_ARCH)
  find_program(AMDGPU_ARCH amdgpu-arch HINTS ${rocm_root}/llvm/bin ${llvm_bin} REQUIRED)
  execute_process(COMMAND ${AMDGPU_ARCH} OUTPUT_VARIABLE devices ERROR_QUIET)
  string(REGEX MATCH "gfx[0-9a-f]+" HIPSHIM_TEST_ARCH "${devices}")
  if(NOT HIPSHIM_TEST_ARCH)
    message(FATAL_ERROR "${AMDGPU_ARCH} finds no AMD GPU. If there is one, set HIPSHIM_TEST_ARCH.")
  endif()
elseif(NOT HIPSHIM_TEST_GPU)
  set(HIPSHIM_TEST_ARCH gfx90a)
endif()
set(OTHER_ARCH gfx906)
if(HIPSHIM_TEST_ARCH STREQUAL OTHER_ARCH)
  set(OTHER_ARCH gfx908)
endif()

function(add_kernel_rule name)
  add_custom_command(OUTPUT ${KERNEL_DIR}/${name} ${ARGN} WORKING_DIRECTORY ${KERNEL_DIR} VERBATIM)
  set_property(DIRECTORY APPEND PROPERTY kernel_files ${KERNEL_DIR}/${name})
endfunction()

# hipshim_compile_kernel(NAME SOURCE [ARCH gfx] [FLAGS flags...]). Version 4 loads on every runtime.
function(hipshim_compile_kernel name source)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "ARCH" "FLAGS")
  if(NOT arg_ARCH)
    set(arg_ARCH ${HIPSHIM_TEST_ARCH})
  endif()
  cmake_path(ABSOLUTE_PATH source)
  add_kernel_rule(${name}
    COMMAND ${KERNEL_CLANG} -x hip --cuda-device-only --no-gpu-bundle-output -nogpulib -nogpuinc -O2
      --offload-arch=${arg_ARCH} -mcode-object-version=4 -fuse-cuid=none -I${KERNEL_SOURCE_DIR}
      ${arg_FLAGS} ${source} -o ${name}
    DEPENDS ${source} ${KERNEL_SOURCE_DIR}/kernel.h ${KERNEL_SOURCE_DIR}/answers.h)
endfunction()

# hipshim_generate_kernel(NAME [ARCH gfx] [options of assembly.py...])
function(hipshim_generate_kernel name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "ARCH" "")
  if(NOT arg_ARCH)
    set(arg_ARCH ${HIPSHIM_TEST_ARCH})
  endif()
  add_kernel_rule(${name}
    COMMAND Python3::Interpreter ${KERNEL_SOURCE_DIR}/assembly.py ${name}.s --arch ${arg_ARCH}
      ${arg_UNPARSED_ARGUMENTS}
    COMMAND ${KERNEL_CLANG} --target=amdgcn-amd-amdhsa -mcpu=${arg_ARCH} -mcode-object-version=4
      ${name}.s -o ${name}
    DEPENDS ${KERNEL_SOURCE_DIR}/assembly.py ${KERNEL_SOURCE_DIR}/answers.h)
endfunction()

# hipshim_bundle_kernels(NAME ARCH OBJECT [ARCH OBJECT...])
function(hipshim_bundle_kernels name)
  set(targets host-x86_64-unknown-linux-gnu)
  set(objects)
  while(ARGN)
    list(POP_FRONT ARGN arch object)
    string(APPEND targets ,hipv4-amdgcn-amd-amdhsa--${arch})
    list(APPEND objects ${KERNEL_DIR}/${object})
  endwhile()
  list(TRANSFORM objects PREPEND --input= OUTPUT_VARIABLE inputs)
  add_kernel_rule(${name}
    COMMAND ${KERNEL_BUNDLER} --type=o --bundle-align=4096 --targets=${targets} --input=/dev/null ${inputs}
      --output=${name}
    DEPENDS ${objects})
endfunction()

# hipshim_compress_bundle(STEM VERSION METHOD) makes STEM.vVERSION.METHOD from STEM.bundle.
function(hipshim_compress_bundle stem version method)
  set(name ${stem}.v${version}.${method})
  add_kernel_rule(${name}
    COMMAND Python3::Interpreter ${KERNEL_SOURCE_DIR}/compress.py ${stem}.bundle ${version} ${method} ${name}
    DEPENDS ${KERNEL_DIR}/${stem}.bundle ${KERNEL_SOURCE_DIR}/compress.py)
endfunction()

# hipshim_kernel_target(TARGET [ALL])
function(hipshim_kernel_target target)
  get_property(files DIRECTORY PROPERTY kernel_files)
  add_custom_target(${target} ${ARGN} DEPENDS ${files})
endfunction()
