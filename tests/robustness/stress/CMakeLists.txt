if(NOT TARGET gemmlet)
    return()
endif()

add_executable(test_stress main.c endurance.c full.c graphs.c groups.c inputs.c lane.c random.c run.c tasks.c usage.c)
target_link_libraries(test_stress PRIVATE test_specs)
set_target_properties(test_stress PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)

foreach(target IN LISTS distinct_targets)
    gemmlet_test(stress.random.${target} COMMAND test_stress random --count 60 --threads 2 DEVICE emu:${target})
endforeach()
gemmlet_test(stress.kernels COMMAND test_stress kernels --count 20 DEVICE emu LABELS sanitize)
# As sanitizers.sh runs it. Each task asks for a feature, which its family may lack.
foreach(family multistage warpgroup streaming tiny shallow)
    gemmlet_test(stress.kernels.${family} COMMAND test_stress kernels --family ${family} --count 20 DEVICE emu)
endforeach()
gemmlet_test(stress.endurance COMMAND test_stress endurance --count 200000 DEVICE emu)
set_tests_properties(stress.endurance PROPERTIES RUN_SERIAL ON) # it compares its own times
gemmlet_test(stress.full COMMAND test_stress full --count 6 DEVICE emu)

math(EXPR threads "4 * ${cores}") # which mostly wait, for the GPU or the compiler
foreach(gpu cuda hip)
    gemmlet_test(stress.random.${gpu} COMMAND test_stress random --threads ${threads} DEVICE ${gpu}:0 LABELS gpu)
    foreach(mode endurance full)
        gemmlet_test(stress.${mode}.${gpu} COMMAND test_stress ${mode} DEVICE ${gpu}:0 LABELS gpu)
    endforeach()
    set_tests_properties(stress.random.${gpu} stress.endurance.${gpu} stress.full.${gpu} PROPERTIES RUN_SERIAL ON)
endforeach()
gemmlet_test(stress.graphs.cuda COMMAND test_stress graphs DEVICE cuda:0 LABELS gpu)
set_tests_properties(stress.graphs.cuda PROPERTIES RUN_SERIAL ON)
