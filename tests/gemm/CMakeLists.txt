if(NOT TARGET gemmlet)
    return()
endif()

foreach(part banks config overlap)
    gemmlet_test_program(test_${part} test_${part}.c)
    gemmlet_test(gemm.${part} COMMAND test_${part} LABELS sanitize)
endforeach()

gemmlet_test_program(test_planner test_planner.c pretend.c)
target_link_libraries(test_planner PRIVATE gemmlet_tune)
gemmlet_test(gemm.planner COMMAND test_planner LABELS sanitize)

add_library(test_specs STATIC arrays.c choices.c forced.c specs.c terms.c)
target_link_libraries(test_specs PUBLIC gemmlet_harness)

gemmlet_test_program(test_gemm
    main.c workers.c products.c cover.c scenes.c spy.c ways.c
    arguments.c checker.c counters.c devices.c epilogues.c invariance.c lines.c planner.c plans.c pointers.c random_configs.c
    scratch.c sizes.c split.c streams.c sweeps.c types.c values.c)
target_link_libraries(test_gemm PRIVATE test_specs)

# These groups do not depend on the target, so one emulated device serves for them all.
set(common_groups arguments/ checker/ devices/)
set(skip_common ${common_groups})
list(TRANSFORM skip_common PREPEND --skip=)
gemmlet_test(gemm.common COMMAND test_gemm ${common_groups} DEVICE emu LABELS sanitize)
gemmlet_test(gemm.scratch.sanitize COMMAND test_gemm scratch/ plans/ DEVICE emu LABELS sanitize)

foreach(target IN LISTS known_targets)
    gemmlet_test(gemm.emu.${target} COMMAND test_gemm --skip=huge/ ${skip_common} DEVICE emu:${target})
    gemmlet_test(gemm.emu.${target}.smallest COMMAND test_gemm --smallest line/ DEVICE emu:${target} LABELS sanitize)
endforeach()

include(${PROJECT_SOURCE_DIR}/tools/rig/rig.cmake)
gemmlet_test_program(test_overtaking test_overtaking.c)
gemmlet_rig(test_overtaking overtaking_kernels.h)
gemmlet_test(gemm.overtaking COMMAND test_overtaking DEVICE cuda:0 LABELS gpu)

foreach(gpu cuda:0 cuda:0:sm_80 cuda:0:sm_75 hip:0)
    string(REPLACE ":" "." name ${gpu})
    gemmlet_test(gemm.${name} COMMAND test_gemm --jobs 2 DEVICE ${gpu} LABELS gpu)
endforeach()
