if(NOT TARGET gemmlet)
    return()
endif()

foreach(source kernel/test_banks.c kernel/test_chiplets.c plan/test_config.c api/test_overlap.c)
    string(REGEX REPLACE ".*/test_(.*)\\.c" "\\1" part ${source})
    gemmlet_test_program(test_${part} ${source})
    gemmlet_test(gemm.${part} COMMAND test_${part} LABELS sanitize)
endforeach()

gemmlet_test_program(test_planner plan/test_planner.c)
target_link_libraries(test_planner PRIVATE gemmlet_calibrate)
target_compile_definitions(test_planner PRIVATE TIMINGS_FILE="${PROJECT_SOURCE_DIR}/bench/timings/sm_90a.csv.zst")
gemmlet_test(gemm.planner COMMAND test_planner LABELS sanitize)

gemmlet_test_program(test_gemm
    ../support/suite/main.c ../support/suite/workers.c ../support/suite/products.c kernel/cover.c kernel/scenes.c
    ../support/suite/spy.c ../support/suite/ways.c api/arguments.c api/complex.c
    api/activations.c api/buffers.c api/checkpoints.c api/layers.c
    ../tools/checker.c kernel/counters.c api/devices.c
    kernel/epilogues.c api/invariance.c kernel/lines.c plan/panels.c plan/planner.c plan/plans.c api/pointers.c
    kernel/random_configs.c api/scratch.c kernel/sizes.c kernel/split.c api/streams.c kernel/sweeps.c kernel/types.c
    kernel/values.c kernel/lean.c kernel/tiny.c kernel/shallow.c kernel/in_place.c kernel/sharing.c kernel/stagger.c kernel/verdicts.c kernel/groups.c kernel/twins.c kernel/scaled.c api/experts.c)
target_link_libraries(test_gemm PRIVATE test_specs)

# These groups do not depend on the target, so one emulated device serves for them all.
set(common_groups arguments/ checker/ devices/)
set(skip_common ${common_groups})
list(TRANSFORM skip_common PREPEND --skip=)
gemmlet_test(gemm.common COMMAND test_gemm ${common_groups} DEVICE emu LABELS sanitize)
gemmlet_test(gemm.scratch.sanitize COMMAND test_gemm scratch/ plans/ DEVICE emu LABELS sanitize)

set(half 0)
foreach(target IN LISTS distinct_targets)
    gemmlet_test(gemm.emu.${target} COMMAND test_gemm --skip=huge/ ${skip_common} DEVICE emu:${target})
    if(GEMMLET_SANITIZE) # a part of the test above, whose halves the targets take in turn
        math(EXPR half "1 - ${half}")
        gemmlet_test(gemm.emu.${target}.smallest COMMAND test_gemm --smallest --shard ${half}/2 line/
                     DEVICE emu:${target} LABELS sanitize)
    endif()
endforeach()
# On the emulator, a relative differs from its parent only in its limits.
foreach(target IN LISTS relatives)
    gemmlet_test(gemm.emu.${target} COMMAND test_gemm --smallest line/ DEVICE emu:${target})
endforeach()

include(${PROJECT_SOURCE_DIR}/tools/rig/rig.cmake)
gemmlet_test_program(test_overtaking kernel/test_overtaking.c)
gemmlet_rig(test_overtaking kernel/overtaking_kernels.h)
gemmlet_test(gemm.overtaking COMMAND test_overtaking DEVICE cuda:0 LABELS gpu)

# These are the longest tests on a GPU, and mostly wait for the host's compiler and references. They take turns,
# since each worker's context needs memory there.
math(EXPR workers "2 + ${cores} / 2")
foreach(gpu cuda:0 cuda:0:sm_89 cuda:0:sm_80 cuda:0:sm_75 hip:0)
    string(REPLACE ":" "." name ${gpu})
    gemmlet_test(gemm.${name} COMMAND test_gemm --jobs ${workers} DEVICE ${gpu} LABELS gpu)
    set_tests_properties(gemm.${name} PROPERTIES COST 1000 RESOURCE_LOCK workers)
endforeach()

add_subdirectory(kernel/epilogue)
add_subdirectory(tuning)
add_subdirectory(compat)
