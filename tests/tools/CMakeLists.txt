foreach(part shape_list timing gating data groups helpers)
    gemmlet_test_program(test_${part} test_${part}.c)
    target_link_libraries(test_${part} PRIVATE gemmlet_harness)
    gemmlet_test(tools.${part} COMMAND test_${part} LABELS sanitize)
endforeach()

gemmlet_test_program(test_timer test_timer.c)
target_link_libraries(test_timer PRIVATE gemmlet_harness)
gemmlet_test(tools.contest COMMAND test_timer LABELS sanitize)

gemmlet_test(tools.helpers.cuda COMMAND test_helpers DEVICE cuda:0 LABELS gpu)
gemmlet_test(tools.helpers.hip COMMAND test_helpers DEVICE hip:0 LABELS gpu)

# The test links the double, so the peer finds it loaded under rocBLAS's own name.
add_library(rocblas_double SHARED rocblas_double.c)
target_include_directories(rocblas_double PRIVATE ${PROJECT_SOURCE_DIR})
set_target_properties(rocblas_double PROPERTIES OUTPUT_NAME rocblas SOVERSION 5 C_VISIBILITY_PRESET default)
gemmlet_test_program(test_rocblas test_rocblas.c)
target_link_libraries(test_rocblas PRIVATE gemmlet_harness rocblas_double)
gemmlet_test(tools.rocblas COMMAND test_rocblas LABELS sanitize)

gemmlet_test_program(test_summary test_summary.c ${PROJECT_SOURCE_DIR}/bench/products.c ${PROJECT_SOURCE_DIR}/bench/summary.c)
target_link_libraries(test_summary PRIVATE gemmlet_harness)
gemmlet_test(tools.summary COMMAND test_summary LABELS sanitize)

gemmlet_test_program(test_peer test_peer.c)
target_link_libraries(test_peer PRIVATE gemmlet_harness)
gemmlet_test(tools.peer.cuda COMMAND test_peer DEVICE cuda:0 LABELS gpu)
gemmlet_test(tools.peer.hip COMMAND test_peer DEVICE hip:0 LABELS gpu)

gemmlet_test(tools.command LABELS sanitize
    COMMAND ${CMAKE_COMMAND} -DPROGRAM=$<TARGET_FILE:gemmlet-cli> -DVERSION=${PROJECT_VERSION}
            -P ${CMAKE_CURRENT_SOURCE_DIR}/command.cmake)

add_library(other_library MODULE other_library.c)
target_include_directories(other_library PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
foreach(command "devices" "run;--device;emu")
    list(GET command 0 name)
    gemmlet_test(tools.other_library.${name}
        COMMAND env LD_PRELOAD=$<TARGET_FILE:other_library> ASAN_OPTIONS=verify_asan_link_order=0
                $<TARGET_FILE:gemmlet-cli> ${command})
    set_tests_properties(tools.other_library.${name} PROPERTIES
                         PASS_REGULAR_EXPRESSION "libother_library.so, which is of another version")
endforeach()

# The command again, with a few of its calls led through rigged.c.
add_executable(gemmlet-rigged rigged.c)
target_link_libraries(gemmlet-rigged PRIVATE gemmlet_cli_objects)
foreach(name gemmlet_gemm_sized gemmlet_prepare_sized gemmlet_describe kernels_can_compile timing_compare tuning_save)
    target_link_options(gemmlet-rigged PRIVATE LINKER:--wrap=${name})
endforeach()
set_target_properties(gemmlet-rigged PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
gemmlet_test(tools.tune LABELS sanitize
    COMMAND ${CMAKE_COMMAND} -DPROGRAM=$<TARGET_FILE:gemmlet-cli> -DRIGGED=$<TARGET_FILE:gemmlet-rigged>
            -DFOLDER=${CMAKE_CURRENT_BINARY_DIR}/tune -P ${CMAKE_CURRENT_SOURCE_DIR}/tune.cmake)
gemmlet_test(tools.tune.ranges LABELS sanitize
    COMMAND ${CMAKE_COMMAND} -DPROGRAM=$<TARGET_FILE:gemmlet-rigged> -DFOLDER=${CMAKE_CURRENT_BINARY_DIR}/tune_ranges
            -P ${CMAKE_CURRENT_SOURCE_DIR}/tune_ranges.cmake)

gemmlet_test(tools.manual COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/manual.sh $<TARGET_FILE:gemmlet-cli> ${PROJECT_BINARY_DIR}/gemmlet.1)
gemmlet_test(tools.try_gpu COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/try_gpu.sh ${PROJECT_SOURCE_DIR}/tools/try_gpu.sh)
foreach(shell bash zsh)
    gemmlet_test(tools.completion.${shell} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/completion.sh ${shell}
                 $<TARGET_FILE:gemmlet-cli> ${PROJECT_SOURCE_DIR}/tools/cli/completion.${shell})
endforeach()

if(TARGET gemmlet-bench)
    gemmlet_test(tools.benchmark
        COMMAND ${CMAKE_COMMAND} -DPROGRAM=$<TARGET_FILE:gemmlet-bench> -P ${CMAKE_CURRENT_SOURCE_DIR}/benchmark.cmake)
endif()

gemmlet_test(tools.accuracy
    COMMAND ${CMAKE_COMMAND} -DPROGRAM=$<TARGET_FILE:gemmlet-accuracy> -P ${CMAKE_CURRENT_SOURCE_DIR}/accuracy.cmake)

foreach(part loops strip)
    gemmlet_test_program(test_${part} test_${part}.c ${PROJECT_SOURCE_DIR}/tools/kernels/${part}.c)
    gemmlet_test(tools.${part} COMMAND test_${part} LABELS sanitize)
endforeach()

gemmlet_test_program(test_calibrate test_calibrate.c)
target_link_libraries(test_calibrate PRIVATE gemmlet_calibrate)
target_compile_definitions(test_calibrate PRIVATE RATES_FILE="${PROJECT_SOURCE_DIR}/gemm/family/rates_sm_90a.h")
gemmlet_test(tools.calibrate COMMAND test_calibrate)
