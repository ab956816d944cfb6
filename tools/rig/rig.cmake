# Compiles a source file of kernels with the vendors' offline compilers, as a user of the arch headers would.
include_guard(GLOBAL)

find_program(GEMMLET_NVCC nvcc HINTS ENV CUDA_HOME /usr/local/cuda PATH_SUFFIXES bin)

# Sets `result` to the command that turns C into machine code for `target`, or to nothing if it is missing.
# `form` is nvcc's -cubin or -ptx.
function(gemmlet_rig_compiler result target form)
    set(command "")
    if(target MATCHES "^sm_" AND GEMMLET_NVCC)
        set(command ${GEMMLET_NVCC} -x cu -arch=${target} ${form} -I${PROJECT_SOURCE_DIR})
    elseif(target MATCHES "^gfx" AND GEMMLET_AMD_CLANG)
        set(command ${GEMMLET_AMD_CLANG} -x hip --offload-arch=${target} --cuda-device-only
            --no-gpu-bundle-output -nogpuinc -nogpulib -DARCH_FREESTANDING -O3 -mcode-object-version=4
            -I${PROJECT_SOURCE_DIR})
    endif()
    set(${result} "${command}" PARENT_SCOPE)
endfunction()

# Gives `program` rig.h's functions, and the code of `kernels` for each of GEMMLET_TARGETS.
# NVIDIA's are kept as PTX, except sm_90a's, so that any later GPU can run them.
function(gemmlet_rig program kernels)
    set(stem ${CMAKE_CURRENT_BINARY_DIR}/${program})
    set(built "")
    set(files "")
    foreach(target IN LISTS GEMMLET_TARGETS)
        if(target MATCHES "a$")
            gemmlet_rig_compiler(compile ${target} -cubin)
        else()
            gemmlet_rig_compiler(compile ${target} -ptx)
        endif()
        if(compile)
            file(GLOB headers ${PROJECT_SOURCE_DIR}/arch/*.h ${PROJECT_SOURCE_DIR}/arch/*/*.h *.h */*.h)
            add_custom_command(OUTPUT ${stem}.${target}
                COMMAND ${compile} ${CMAKE_CURRENT_SOURCE_DIR}/${kernels} -o ${stem}.${target}
                DEPENDS ${kernels} ${headers} VERBATIM)
            list(APPEND built ${target})
            list(APPEND files ${stem}.${target})
        endif()
    endforeach()
    list(JOIN built "," built)
    set(here ${CMAKE_CURRENT_FUNCTION_LIST_DIR})
    add_custom_command(OUTPUT ${stem}_codes.c
        COMMAND ${CMAKE_COMMAND} -DSTEM=${stem} -DTARGETS=${built} -DOUTPUT=${stem}_codes.c -P ${here}/embed.cmake
        DEPENDS ${files} ${here}/embed.cmake VERBATIM)
    target_sources(${program} PRIVATE ${here}/rig.c ${stem}_codes.c)
endfunction()
