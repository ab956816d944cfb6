# Tuning files, the kernel cache and the log. None of these tests needs a GPU.
foreach(part beta cache choice file frozen log log_file ranges)
    gemmlet_test_program(test_tuning_${part} ${part}.c support.c)
    target_link_libraries(test_tuning_${part} PRIVATE gemmlet_tune)
    gemmlet_test(tuning.${part} COMMAND test_tuning_${part} LABELS sanitize)
endforeach()
target_compile_definitions(test_tuning_frozen PRIVATE FOLDER="${CMAKE_CURRENT_SOURCE_DIR}")

add_executable(tuning_probe probe.c)
target_link_libraries(tuning_probe PRIVATE gemmlet)
target_link_options(tuning_probe PRIVATE LINKER:--enable-new-dtags) # so that LD_LIBRARY_PATH comes first
set_target_properties(tuning_probe PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)

function(built_in_test name)
    gemmlet_test(tuning.built_in.${name}
        COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -DWORK=${CMAKE_CURRENT_BINARY_DIR}/${name}
                -DGENERATOR=${CMAKE_GENERATOR} -DCOMPILER=${CMAKE_C_COMPILER} -DPROBE=$<TARGET_FILE:tuning_probe>
                -DKEPT=${generated} ${ARGN}
                -P ${CMAKE_CURRENT_SOURCE_DIR}/built_in.cmake)
endfunction()

if(GEMMLET_NVRTC AND TARGET double_cuda)
    add_dependencies(tuning_probe double_cuda)
    built_in_test(cuda -DDOUBLE=$<TARGET_FILE:double_cuda> -DNVRTC=${GEMMLET_NVRTC})
else()
    built_in_test(emu)
    gemmlet_test(tuning.built_in.cuda COMMAND sh -c "echo 'skipped: no CUDA toolkit' && exit 77")
endif()
