# The examples that call the API. Each checks its own result, but for first.c.
set(examples ${PROJECT_SOURCE_DIR}/docs/examples)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)

function(example_program file)
    cmake_path(GET file STEM name)
    add_executable(example_${name} ${examples}/${file})
    target_link_libraries(example_${name} PRIVATE ${ARGN})
endfunction()

# example_test(<name> <command>...) runs it on the emulator of each vendor, and on each kind of GPU.
function(example_test name)
    gemmlet_test(example.${name}.emu COMMAND ${ARGN} DEVICE emu LABELS sanitize)
    gemmlet_test(example.${name}.emu.gfx942 COMMAND ${ARGN} DEVICE emu:gfx942)
    foreach(gpu cuda hip)
        gemmlet_test(example.${name}.${gpu} DEVICE ${gpu}:0 LABELS gpu
                     COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/on_device.sh $<TARGET_FILE:gemmlet-cli> ${ARGN})
    endforeach()
endfunction()

function(skipped_example name wanted)
    gemmlet_test(example.${name} COMMAND sh -c "echo skipped for want of ${wanted} && exit 77")
endfunction()

example_program(first.c gemmlet::gemmlet)
example_test(first ${CMAKE_COMMAND} -DPROGRAM=$<TARGET_FILE:example_first> -DROOT=${PROJECT_SOURCE_DIR}
             -P ${CMAKE_CURRENT_SOURCE_DIR}/first.cmake)

example_program(mlp.c gemmlet::gemmlet m)
example_test(mlp $<TARGET_FILE:example_mlp>)

example_program(gguf.c gemmlet::gemmlet m)
example_test(gguf $<TARGET_FILE:example_gguf>)

example_program(experts.c gemmlet::gemmlet m)
example_test(experts $<TARGET_FILE:example_experts>)

include(CheckLanguage)
check_language(CXX)
if(CMAKE_CXX_COMPILER)
    enable_language(CXX)
    example_program(batch.cpp gemmlet::gemmlet)
    set_target_properties(example_batch PROPERTIES CXX_STANDARD 11 CXX_EXTENSIONS OFF COMPILE_OPTIONS -Wpedantic)
    example_test(batch $<TARGET_FILE:example_batch>)
else()
    skipped_example(batch "a C++ compiler")
endif()

# nvcc's programs would not load the sanitizers' library first.
foreach(name graph layers)
    if(GEMMLET_NVCC AND NOT GEMMLET_SANITIZE)
        set(program ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/example_${name})
        set(folder $<TARGET_FILE_DIR:gemmlet>)
        add_custom_command(OUTPUT ${program}
            COMMAND ${GEMMLET_NVCC} -O2 $<$<BOOL:${GEMMLET_WERROR}>:-Werror=all-warnings> -I${PROJECT_SOURCE_DIR}/include
                    ${examples}/${name}.cu -L${folder} -lgemmlet -Xlinker=-rpath=${folder} -o ${program}
            DEPENDS ${examples}/${name}.cu ${PROJECT_SOURCE_DIR}/include/gemmlet.h COMMAND_EXPAND_LISTS VERBATIM)
        add_custom_target(example-${name} ALL DEPENDS ${program})
        add_dependencies(example-${name} gemmlet)
        gemmlet_test(example.${name}.cuda COMMAND ${program} DEVICE cuda:0 LABELS gpu)
    else()
        skipped_example(${name} "nvcc and a build without sanitizers")
    endif()
endforeach()

# CI builds it again in tests/package's project, against each form of the package.
add_executable(stand_ins ../package/stand_ins.c)
target_link_libraries(stand_ins PRIVATE gemmlet::blas gemmlet::cublas)
gemmlet_test(compat.both COMMAND env GEMMLET_BLAS_THRESHOLD=0 $<TARGET_FILE:stand_ins> DEVICE emu)
