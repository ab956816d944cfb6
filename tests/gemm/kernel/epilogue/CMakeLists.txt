# The activations, epilogues of the user's own, and the BLAS calls.
foreach(part blas maths own)
    gemmlet_test_program(test_epilogue_${part} ${part}.c support.c)
    target_link_libraries(test_epilogue_${part} PRIVATE gemmlet_harness)
    gemmlet_test(epilogue.${part}.emu COMMAND test_epilogue_${part} DEVICE emu LABELS sanitize)
    foreach(gpu cuda hip)
        gemmlet_test(epilogue.${part}.${gpu} COMMAND test_epilogue_${part} DEVICE ${gpu}:0 LABELS gpu)
    endforeach()
endforeach()
target_compile_definitions(test_epilogue_own PRIVATE HOST_COMPILER="${CMAKE_C_COMPILER}")
foreach(target IN LISTS distinct_targets)
    gemmlet_test(epilogue.own.emu.${target} COMMAND test_epilogue_own every_* DEVICE emu:${target})
endforeach()

gemmlet_test_program(test_epilogue_compilers compilers.c)
foreach(target sm_90a gfx90a)
    gemmlet_test(epilogue.compilers.${target} COMMAND test_epilogue_compilers ${target})
endforeach()

add_executable(example_soft_cap ${PROJECT_SOURCE_DIR}/docs/examples/soft_cap.c)
target_link_libraries(example_soft_cap PRIVATE gemmlet m)
set_target_properties(example_soft_cap PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)

set(with_double "")
if(GEMMLET_NVRTC AND TARGET double_cuda)
    add_dependencies(example_soft_cap double_cuda)
    set(with_double -DDOUBLE=$<TARGET_FILE:double_cuda>)
endif()
gemmlet_test(epilogue.installed
    COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -DWORK=${CMAKE_CURRENT_BINARY_DIR}/installed
            -DGENERATOR=${CMAKE_GENERATOR} -DCOMPILER=${CMAKE_C_COMPILER} -DKEPT=${generated} ${with_double}
            -P ${CMAKE_CURRENT_SOURCE_DIR}/installed.cmake)
