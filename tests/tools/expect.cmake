# Helpers for the scripts that test a program from outside. PROGRAM is its path.
cmake_minimum_required(VERSION 3.21)
unset(ENV{GEMMLET_DEVICE})

# Runs the program, expects that exit code, and sets `out` and `err`.
function(run code)
    execute_process(COMMAND ${PROGRAM} ${ARGN} RESULT_VARIABLE result OUTPUT_VARIABLE out ERROR_VARIABLE err)
    if(NOT result STREQUAL code)
        message(SEND_ERROR "'${ARGN}' ended with ${result}, not ${code}:\n${out}${err}")
    endif()
    set(out "${out}" PARENT_SCOPE)
    set(err "${err}" PARENT_SCOPE)
endfunction()

function(expect variable pattern)
    if(NOT "${${variable}}" MATCHES "${pattern}")
        message(SEND_ERROR "'${pattern}' is not in:\n${${variable}}")
    endif()
endfunction()

# The member of `out` at the path that follows the pattern must match it whole.
function(expect_json pattern)
    string(JSON member GET "${out}" ${ARGN})
    expect(member "^(${pattern})$")
endfunction()
