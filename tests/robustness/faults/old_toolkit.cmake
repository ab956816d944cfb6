# Configures the project in WORK with a double of NVRTC 12.0, on a machine that seems to have an H100, then an
# MI300 but no compiler for it, and then no GPU.
# Needs ROOT, WORK, GENERATOR, COMPILER, and TOOLKIT, whose lib folder has the double.
file(REMOVE_RECURSE ${WORK})
set(ENV{PATH} ${WORK}/bin:$ENV{PATH})
set(ENV{CUDA_HOME} ${TOOLKIT})

function(pretend_gpus nvidia amd)
    file(WRITE ${WORK}/bin/nvidia-smi "#!/bin/sh\necho ${nvidia}\n")
    file(WRITE ${WORK}/bin/rocm_agent_enumerator "#!/bin/sh\necho gfx000 ${amd}\n")
    file(CHMOD_RECURSE ${WORK}/bin PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)
endfunction()

function(configure archs expected_status)
    execute_process(COMMAND ${CMAKE_COMMAND} -S ${ROOT} -B ${WORK}/build -G ${GENERATOR} -DCMAKE_C_COMPILER=${COMPILER}
                            -DGEMMLET_ARCHS=${archs} -DGEMMLET_NVRTC=${TOOLKIT}/lib/libnvrtc.so.12 -DGEMMLET_AMD_CLANG=OFF
                            -DGEMMLET_BUILD_TOOLS=OFF -DGEMMLET_BUILD_TESTS=OFF
                    RESULT_VARIABLE status OUTPUT_VARIABLE output ERROR_VARIABLE output)
    string(REGEX REPLACE "[ \n]+" " " output "${output}")
    foreach(words IN LISTS ARGN)
        if(NOT status EQUAL expected_status OR NOT output MATCHES "${words}")
            message(FATAL_ERROR "${archs} gave the status ${status}, and should say \"${words}\": ${output}")
        endif()
    endforeach()
endfunction()

set(why "NVRTC 12.0 cannot compile for sm_90a.*12.1 or later")
pretend_gpus(9.0 "")
configure(all 0 "leaving out sm_90a: ${why}" "building kernels for sm_75, sm_80, and")
configure(native 0 "leaving out sm_90a: ${why}" "building kernels for sm_80, and")
configure(auto 0 "leaving out sm_90a: ${why}" "building kernels for sm_80, and")
configure(sm_89 1 "FP8 needs CUDA 12.4")
configure(sm_90a 1 "${why}")
configure(sm_75 0 "building kernels for sm_75, and")

foreach(newer "8.9;sm_89" "10.3;sm_100" "12.0;sm_120")
    list(POP_FRONT newer capability)
    pretend_gpus(${capability} "")
    configure(auto 0 "leaving out ${newer}:" "building kernels for sm_80, and")
endforeach()

pretend_gpus("" gfx942)
configure(auto 0 "leaving out gfx942.*need ROCm" "the emulator alone")
configure(native 1 "Nothing here can build gfx942")

pretend_gpus("" "")
configure(auto 0 "the emulator alone")
configure(native 1 "no supported GPU")
