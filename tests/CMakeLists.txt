find_path(CMOCKA_INCLUDE_DIR cmocka.h)
find_library(CMOCKA_LIBRARY cmocka)
if(NOT CMOCKA_INCLUDE_DIR OR NOT CMOCKA_LIBRARY)
    message(WARNING "cmocka is missing, so the tests are not built. Install libcmocka-dev.")
    return()
endif()

# gemmlet_test_program(<name> <sources>...) builds a cmocka program that sees the library's internals.
function(gemmlet_test_program name)
    add_executable(${name} ${ARGN})
    target_include_directories(${name} SYSTEM PRIVATE ${CMOCKA_INCLUDE_DIR})
    target_link_libraries(${name} PRIVATE gemmlet_internal ${CMOCKA_LIBRARY})
    set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
endfunction()

# gemmlet_test(<name> COMMAND <command>... [DEVICE <device>] [LABELS <label>...])
# The command finds its device in $GEMMLET_DEVICE, and exits with 77 if it could not run.
# The label "gpu" marks tests that need one, and "sanitize" the share that CI runs under sanitizers.
function(gemmlet_test name)
    cmake_parse_arguments(PARSE_ARGV 1 test "" DEVICE "COMMAND;LABELS")
    add_test(NAME ${name} COMMAND ${test_COMMAND})
    set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 900 LABELS "${test_LABELS}")
    if(test_DEVICE)
        set_tests_properties(${name} PROPERTIES ENVIRONMENT GEMMLET_DEVICE=${test_DEVICE})
    endif()
endfunction()

# For tests that keep several cores busy. Each of their workers takes memory, so no more than 16 count.
cmake_host_system_information(RESULT cores QUERY NUMBER_OF_LOGICAL_CORES)
if(cores GREATER 16)
    set(cores 16)
endif()

add_subdirectory(support)
add_subdirectory(core)
add_subdirectory(arch)
add_subdirectory(gemm)
add_subdirectory(tools)
add_subdirectory(robustness/stress)
add_subdirectory(robustness/fuzz)
add_subdirectory(robustness/faults)
add_subdirectory(examples)
add_subdirectory(released)
