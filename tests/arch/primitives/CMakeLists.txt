include(${PROJECT_SOURCE_DIR}/tools/rig/rig.cmake)

gemmlet_test_program(test_primitives main.c fixture.c threads.c memory.c typed.c numbers.c matrix.c cluster.c
                     warpgroup.c)
gemmlet_rig(test_primitives kernels.c)
# gcc remarks on every parameter that holds a tensor map.
target_compile_options(test_primitives PRIVATE -Wno-psabi)
foreach(target IN LISTS distinct_targets)
    gemmlet_test(primitives.${target} COMMAND test_primitives DEVICE emu:${target} LABELS sanitize)
endforeach()
foreach(vendor cuda hip)
    gemmlet_test(primitives.${vendor} COMMAND test_primitives DEVICE ${vendor}:0 LABELS gpu)
endforeach()

if(TARGET gemmlet-policies)
    gemmlet_test(policies.emulated COMMAND gemmlet-policies DEVICE emu:sm_80 LABELS sanitize)
endif()

# A test of the vendors' compilers, which is skipped unless every one of `NEEDS` was found.
function(gemmlet_compiler_test name)
    cmake_parse_arguments(PARSE_ARGV 1 test "" "" "NEEDS;COMMAND")
    foreach(needed IN LISTS test_NEEDS)
        if(NOT ${needed})
            set(test_COMMAND sh -c "echo ${needed} was not found && exit 77")
        endif()
    endforeach()
    gemmlet_test(${name} COMMAND ${test_COMMAND})
endfunction()

foreach(target IN LISTS known_targets)
    gemmlet_rig_compiler(compile ${target} -cubin)
    list(JOIN compile "|" compile)
    if(target MATCHES "^sm_")
        set(needs GEMMLET_NVCC)
    else()
        gemmlet_can_build(${target} clang_for_${target})
        set(needs clang_for_${target} GEMMLET_AMD_OBJDUMP)
    endif()
    gemmlet_compiler_test(codegen.${target} NEEDS ${needs}
        COMMAND ${CMAKE_COMMAND} -DARCH=${target} -DUNIT=${unit_of_${target}} -DCOMPILE=${compile} -DOBJDUMP=${GEMMLET_AMD_OBJDUMP}
                -DSTEM=${CMAKE_CURRENT_BINARY_DIR}/codegen.${target} -P ${CMAKE_CURRENT_SOURCE_DIR}/codegen/check.cmake)
endforeach()

# The manual's example, against the headers laid out as they are installed.
set(examples ${PROJECT_SOURCE_DIR}/docs/examples)
set(installed ${PROJECT_BINARY_DIR}/include)

add_executable(example_transpose ${examples}/transpose_emulator.c)
target_link_libraries(example_transpose PRIVATE gemmlet_emu)
set_target_properties(example_transpose PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
gemmlet_test(example.transpose.emulator COMMAND example_transpose LABELS sanitize)
gemmlet_compiler_test(example.transpose.nvcc NEEDS GEMMLET_NVCC
    COMMAND ${GEMMLET_NVCC} -arch=sm_80 -Werror all-warnings -I${installed} ${examples}/transpose_gpu.cu -o transpose_cuda)
find_program(GEMMLET_HIPCC hipcc HINTS ENV ROCM_PATH /opt/rocm PATH_SUFFIXES bin)
gemmlet_compiler_test(example.transpose.hipcc NEEDS GEMMLET_HIPCC
    COMMAND ${GEMMLET_HIPCC} -std=c++17 -x hip --offload-arch=gfx906 --offload-arch=gfx90a -Wall -I${installed}
            ${examples}/transpose_gpu.cu -o transpose_hip)
