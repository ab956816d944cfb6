# Run with -P. Builds the library in WORK with a tuning built in, and runs PROBE against it: on the emulator, and
# if DOUBLE is a double of the CUDA driver, on that, with and without NVRTC.
set(small "multistage:tile=32x16x32,warps=1x1,stages=2")
set(other "multistage:tile=16x32x32,warps=1x1,stages=2")
set(problem "target=sm_75 type=f16 layout=nt n=24 k=128")

function(write_tuning name)
    set(text "gemmlet tuning 1\n")
    foreach(fields IN LISTS ARGN)
        string(APPEND text "gpu=\"Emulated sm_75\" ${problem} ${fields};\ngpu=\"Double 0\" ${problem} ${fields};\n")
    endforeach()
    file(WRITE ${WORK}/${name} "${text}end\n")
endfunction()

function(run)
    execute_process(COMMAND ${ARGN} WORKING_DIRECTORY ${WORK} RESULT_VARIABLE status OUTPUT_VARIABLE out ERROR_VARIABLE out)
    set(out "${out}exit ${status}\n" PARENT_SCOPE)
endfunction()

macro(probe)
    run(${CMAKE_COMMAND} -E env --unset=GEMMLET_TUNING --unset=CUDA_HOME --unset=CUDA_PATH
        HOME=${WORK} XDG_CACHE_HOME=${WORK}/cache LD_LIBRARY_PATH=${WORK}/build:${WORK}/driver ${ARGN})
endmacro()

function(expect)
    foreach(pattern IN LISTS ARGN)
        if(NOT out MATCHES "${pattern}")
            message(FATAL_ERROR "\"${pattern}\" is not in:\n${out}")
        endif()
    endforeach()
endfunction()

function(expect_cached count)
    file(GLOB entries ${WORK}/cache/gemmlet/*)
    list(LENGTH entries out)
    expect("^${count}$")
    set(entries ${entries} PARENT_SCOPE)
endfunction()

set(archs none)
set(devices emu:sm_75)
file(REMOVE_RECURSE ${WORK}/cache ${WORK}/driver)
file(MAKE_DIRECTORY ${WORK}/driver)
# As HOME, it makes the kernel cache trusted whoever owns the folders above it.
file(CHMOD ${WORK} PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)
if(DOUBLE)
    set(archs sm_75)
    list(APPEND devices cuda:0:sm_75)
    # In NVRTC's place, the double is a library that has none of its functions.
    foreach(name libcuda.so.1 libnvrtc.so.13)
        file(COPY_FILE ${DOUBLE} ${WORK}/driver/${name})
    endforeach()
endif()

# The plain kernels are the main build's, which kept them under a hash of their source and compiler.
if(KEPT)
    file(COPY ${KEPT}/ DESTINATION ${WORK}/build/kernels FILES_MATCHING REGEX "/[0-9a-f]+\\.(bin|ptx)$")
endif()

write_tuning(built.tuning "m=40 config=${small}" "m=41 config=${small},swap=1" "m=42 config=${small}9"
             "m=33:64 config=${small},band=4")
run(${CMAKE_COMMAND} -S ${ROOT} -B build -G ${GENERATOR} -DCMAKE_C_COMPILER=${COMPILER} -DCMAKE_BUILD_TYPE=Debug
    -DGEMMLET_ARCHS=${archs} -DGEMMLET_BUILD_TESTS=OFF -DGEMMLET_BUILD_TOOLS=OFF -DGEMMLET_BUILTIN_TUNING=${WORK}/built.tuning)
expect("exit 0")
run(${CMAKE_COMMAND} --build build --target gemmlet)
expect("exit 0" "built.tuning:6: [^\n]*stages")
file(REMOVE ${WORK}/built.tuning)

write_tuning(default.tuning "m=40 config=default")
foreach(device IN LISTS devices)
    probe(GEMMLET_DEVICE=${device} ${PROBE})
    expect("exit 0" "40 ${small}\n41 ${small},swap=1\n42 ${small},band=4\n" "built-in tuning:[67]: [^\n]*stages")
    # A file comes first, even where it asks for the cost model.
    probe(GEMMLET_DEVICE=${device} GEMMLET_TUNING=default.tuning ${PROBE})
    expect("exit 0" "41 ${small},swap=1\n")
    if(out MATCHES "40 ${small}\n")
        message(FATAL_ERROR "The built-in entry overrode the file's:\n${out}")
    endif()
endforeach()
if(NOT DOUBLE)
    return()
endif()

write_tuning(other.tuning "m=40 config=${other}" "m=42 config=${other},band=4")
set(tuned GEMMLET_DEVICE=cuda:0:sm_75 GEMMLET_TUNING=other.tuning ${PROBE})
probe(${tuned})
expect("exit 0" "40 ${small}\n" "other.tuning:3: [^\n]*must be compiled, but NVRTC is not available")
probe(GEMMLET_DEVICE=cuda:0:sm_75 ${PROBE} ${other})
expect("exit 1" "install the CUDA toolkit")
expect_cached(0)

# With NVRTC: one compilation for both entries, then none, then another once the entry is damaged.
file(REMOVE ${WORK}/driver/libnvrtc.so.13)
cmake_path(GET NVRTC PARENT_PATH nvrtc_folder)
list(PREPEND tuned LD_LIBRARY_PATH=${WORK}/build:${WORK}/driver:${nvrtc_folder})
foreach(step cold warm damaged)
    if(step STREQUAL damaged)
        file(APPEND ${entries} "x")
    endif()
    probe(${tuned})
    expect("exit 0" "40 ${other}\n" "42 ${other},band=4\n")
    expect_cached(1)
    run(stat --format=%i ${entries})
    set(${step} "${out}")
endforeach()
if(NOT warm STREQUAL cold OR damaged STREQUAL warm)
    message(FATAL_ERROR "The entry's inodes were ${cold}, ${warm} and ${damaged}, but only damage should replace it.")
endif()
