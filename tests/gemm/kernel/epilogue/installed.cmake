# Run with -P. Builds the library in WORK with epilogues built in, installs it in a temporary folder, and there builds
# and runs the example, on $GEMMLET_DEVICE or else the emulator. ARCHS is the GEMMLET_ARCHS that such a device needs.
# If DOUBLE is a double of the CUDA driver, the built-in kernels must also load on that, with no NVRTC.
if(NOT DEFINED ENV{GEMMLET_DEVICE})
    set(ENV{GEMMLET_DEVICE} emu)
endif()
if(NOT ARCHS)
    if(NOT "$ENV{GEMMLET_DEVICE}" MATCHES "^emu")
        set(ARCHS native)
        set(DOUBLE "")
    elseif(DOUBLE)
        set(ARCHS sm_75)
    else()
        set(ARCHS none)
    endif()
endif()
execute_process(COMMAND mktemp -d OUTPUT_VARIABLE outside OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)

# expect(<pattern> <command>...) matches what the command prints, followed by "exit <status>".
function(expect pattern)
    execute_process(COMMAND ${ARGN} WORKING_DIRECTORY ${outside} RESULT_VARIABLE status OUTPUT_VARIABLE out ERROR_VARIABLE out)
    if(NOT "${out}exit ${status}" MATCHES "${pattern}")
        file(REMOVE_RECURSE ${outside})
        message(FATAL_ERROR "${ARGN}\n\"${pattern}\" is not in:\n${out}exit ${status}")
    endif()
    set(out "${out}" PARENT_SCOPE)
endfunction()

set(configure ${CMAKE_COMMAND} -S ${ROOT} -B ${WORK}/build -G ${GENERATOR} -DCMAKE_C_COMPILER=${COMPILER} -DCMAKE_BUILD_TYPE=Debug
    -DGEMMLET_ARCHS=${ARCHS} -DGEMMLET_BUILD_TESTS=OFF -DGEMMLET_BUILD_TOOLS=OFF -DCMAKE_INSTALL_LIBDIR=lib)
set(build ${CMAKE_COMMAND} --build ${WORK}/build)

# The plain kernels are the main build's, which kept them under a hash of their source and compiler.
if(KEPT)
    file(COPY ${KEPT}/ DESTINATION ${WORK}/build/kernels FILES_MATCHING REGEX "/[0-9a-f]+\\.(bin|ptx)$")
endif()

# The manual's file is the one that is built in. The other keeps its numbers from being the only ones.
file(READ ${ROOT}/docs/epilogues.md manual)
string(REGEX MATCH "```c\n(float gemmlet_epilogue[^`]*)```" found "${manual}")
file(WRITE ${WORK}/soft_cap.c "${CMAKE_MATCH_1}")
set(head "gemmlet_real gemmlet_epilogue(gemmlet_real z, int64_t row, int64_t col, int64_t entry, const void *data)\n")
file(WRITE ${WORK}/twice.c "${head}{\n    return nonsense;\n}\n")
file(WRITE ${WORK}/epilogues.cmake "set(GEMMLET_EPILOGUES \"${WORK}/twice.c;${WORK}/soft_cap.c\" CACHE STRING \"\" FORCE)\n")

expect("no[ \n]+such[ \n]+file.*exit 1" ${configure} -DGEMMLET_EPILOGUES=${WORK}/absent.c)
list(APPEND configure -C ${WORK}/epilogues.cmake)
expect("exit 0" ${configure} -DGEMMLET_EPILOGUE_TYPES=f17)
expect("\"f17\" is not one of the types.*exit [1-9]" ${build})
expect("exit 0" ${configure} -DGEMMLET_EPILOGUE_TYPES=f32)
expect("twice[:(]3[:)][^\n]*nonsense.*exit [1-9]" ${build})
file(WRITE ${WORK}/twice.c "${head}{\n    return 2 * z;\n}\n")
expect("exit 0" ${build})
expect("exit 0" ${CMAKE_COMMAND} --install ${WORK}/build --prefix ${outside})

file(COPY ${ROOT}/docs/examples/soft_cap.c DESTINATION ${outside})
set(flags -std=c11 -Wall -Wextra -Werror soft_cap.c -Iinclude)
expect("exit 0" ${COMPILER} ${flags} -Llib -Wl,-rpath,${outside}/lib -lgemmlet -lm -o shared)
expect("exit 0" ${COMPILER} ${flags} lib/libgemmlet.a -lpthread -ldl -lm -o static)

set(no_compiler ${CMAKE_COMMAND} -E env CC=gemmlet-no-such-compiler XDG_CACHE_HOME=${outside}/cache)
foreach(program ${outside}/shared ${outside}/static)
    expect("agrees with the host\nexit 0" ${program})
    expect("agrees with the host\nexit 0" ${no_compiler} ${program} soft_cap)
endforeach()
expect("differs from the host\nexit 1" ${outside}/shared twice)
expect("has only \"twice\", \"soft_cap\"\nexit 1" ${outside}/shared other)

# The same program with limbs, which needs the epilogue in their kernel and in the plain one after it.
file(READ ${outside}/soft_cap.c program)
string(REPLACE ".k = K," ".k = K, .precision = GEMMLET_PRECISION_SPLIT, .config = \"multistage:tile=64x64x64,warps=2x2,stages=2,limbs=2\","
       program "${program}")
file(WRITE ${outside}/limbs.c "${program}")
expect("exit 0" grep -q limbs=2 limbs.c)
expect("exit 0" ${COMPILER} limbs.c -Iinclude -Llib -Wl,-rpath,${outside}/lib -lgemmlet -lm -o limbs)
expect("agrees with the host\nexit 0" ${no_compiler} GEMMLET_DEVICE=emu:sm_75 ${outside}/limbs soft_cap)

if(DOUBLE)
    # In NVRTC's place, the double is a library that has none of its functions. It computes nothing.
    foreach(name libcuda.so.1 libnvrtc.so.13)
        file(COPY_FILE ${DOUBLE} ${outside}/lib/${name})
    endforeach()
    set(on_double ${CMAKE_COMMAND} -E env --unset=CUDA_HOME --unset=CUDA_PATH HOME=${outside} XDG_CACHE_HOME=${outside}/cache
        LD_LIBRARY_PATH=${outside}/lib GEMMLET_DEVICE=cuda:0:sm_75)
    expect("differs from the host\nexit 1" ${on_double} ${outside}/limbs soft_cap)
    list(APPEND on_double ${outside}/shared)
    expect("differs from the host\nexit 1" ${on_double} soft_cap)
    expect("must be compiled, but NVRTC is not available.*exit 1" ${on_double})

    # With NVRTC, a second run finds its kernels in the cache.
    file(REMOVE ${outside}/lib/libnvrtc.so.13)
    foreach(step cold warm)
        expect("differs from the host\nexit 1" ${on_double})
        expect("^[0-9]+ .*exit 0" ls -i ${outside}/cache/gemmlet)
        set(${step} "${out}")
    endforeach()
    expect("exit 0" test "${cold}" = "${warm}")
endif()

expect("exit 0" ${configure} -DGEMMLET_ARCHS=none -DGEMMLET_EPILOGUE_TYPES=f16)
expect("exit 0" ${build})
expect("exit 0" ${CMAKE_COMMAND} --install ${WORK}/build --prefix ${outside})
expect("was not built for f32.*exit 1" ${CMAKE_COMMAND} -E env GEMMLET_DEVICE=emu ${outside}/shared soft_cap)
file(REMOVE_RECURSE ${outside})
