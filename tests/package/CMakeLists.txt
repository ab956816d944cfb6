# A user's project, with a program for each of gemmlet's targets. CI copies it out of the checkout with the
# examples. It fetches gemmlet from URL if that is set, and otherwise finds an installed one.
cmake_minimum_required(VERSION 3.21)
project(user C)

if(URL)
    include(FetchContent)
    FetchContent_Declare(gemmlet GIT_REPOSITORY ${URL} GIT_TAG main)
    FetchContent_MakeAvailable(gemmlet)
else()
    find_package(gemmlet 0.1 REQUIRED COMPONENTS blas cublas)
endif()

function(program name source)
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE ${ARGN})
endfunction()

program(shared first.c gemmlet::gemmlet)
program(static first.c gemmlet::static)
program(emu transpose_emulator.c gemmlet::emu)
program(stand_ins stand_ins.c gemmlet::blas gemmlet::cublas)
