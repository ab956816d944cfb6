# The host drivers and run-time compilers. None of these tests needs a GPU.

find_path(GEMMLET_CUDA_HEADERS nvrtc.h HINTS ENV CUDA_HOME ENV CUDA_PATH PATHS /usr/local/cuda PATH_SUFFIXES include)
set(cuda_headers "")
if(GEMMLET_CUDA_HEADERS AND EXISTS ${GEMMLET_CUDA_HEADERS}/cuda.h)
    file(STRINGS ${GEMMLET_CUDA_HEADERS}/cuda.h cuda_headers REGEX "define CUDA_VERSION 1[23]")
endif()

# Later versions of HIP add const to some prototypes, and rename others with macros.
find_path(GEMMLET_HIP_HEADERS hip/hip_version.h)
set(hip_headers "")
if(GEMMLET_HIP_HEADERS)
    file(STRINGS ${GEMMLET_HIP_HEADERS}/hip/hip_version.h hip_headers REGEX "define HIP_VERSION_MAJOR 5")
endif()

function(use_vendor_headers target vendor)
    string(TOUPPER ${vendor} VENDOR)
    target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})
    target_include_directories(${target} SYSTEM PRIVATE ${GEMMLET_${VENDOR}_HEADERS})
    target_compile_definitions(${target} PRIVATE $<$<STREQUAL:${vendor},hip>:__HIP_PLATFORM_AMD__>)
endfunction()

# Makes a library the only file in a folder, under the vendor's name.
set(cuda_soname libcuda.so.1)
set(hip_soname libamdhip64.so.7)
function(name_as_vendor target folder vendor)
    set_target_properties(${target} PROPERTIES PREFIX "" SUFFIX "" OUTPUT_NAME ${${vendor}_soname}
        LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${folder} C_VISIBILITY_PRESET default)
endfunction()

function(add_double name vendor)
    add_library(double_${name} MODULE model.c ${vendor}_double.c)
    use_vendor_headers(double_${name} ${vendor})
    name_as_vendor(double_${name} ${name} ${vendor})
    add_dependencies(driver_test double_${name})
    add_dependencies(scratch_test double_${name})
    add_dependencies(api_test double_${name})
endfunction()

# driver_case(<name> FOLDER <folder> NEEDS <variable>... COMMAND <program> <argument>...)
# Runs with the folder's libraries in place of the real ones. It is skipped unless each variable is true.
function(driver_case name)
    cmake_parse_arguments(PARSE_ARGV 1 case "" FOLDER "NEEDS;COMMAND")
    list(POP_FRONT case_COMMAND program)
    set(command $<TARGET_FILE:${program}> ${case_COMMAND})
    if(case_FOLDER)
        list(PREPEND command env LD_LIBRARY_PATH=${CMAKE_CURRENT_BINARY_DIR}/${case_FOLDER})
        set(labels sanitize)
    endif()
    foreach(needed IN LISTS case_NEEDS)
        if(NOT ${needed})
            set(command sh -c "echo skipped for want of ${needed} && exit 77")
        endif()
    endforeach()
    gemmlet_test(drivers.${name} COMMAND ${command} LABELS ${labels})
endfunction()

gemmlet_test_program(driver_test driver_test.c)
gemmlet_test_program(scratch_test scratch_test.c)
gemmlet_test_program(compiler_test compiler_test.c)
gemmlet_test_program(api_test api_test.c)

# An empty file hides the real library from the loader, though not from a search of ROCm's own folder.
foreach(soname libcuda.so.1 libamdhip64.so.7 libamdhip64.so.6 libamdhip64.so.5)
    file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/missing/${soname} "")
endforeach()
set(cuda_hidden ON)
if(NOT EXISTS /opt/rocm AND NOT DEFINED ENV{ROCM_PATH})
    set(hip_hidden ON)
endif()

# The GPUs that the doubles present by default, and one that runs no other target's kernels.
set(cuda_target sm_90a)
set(hip_target gfx90a)
set(cuda_oldest sm_75)
set(hip_oldest gfx906)

foreach(vendor cuda hip)
    if(${vendor}_headers)
        add_library(${vendor}_abi OBJECT ${vendor}_abi.c)
        use_vendor_headers(${vendor}_abi ${vendor})
        add_double(${vendor} ${vendor})
        add_dependencies(double_${vendor} ${vendor}_abi)
    endif()

    # A library with none of the vendor's functions stands for one that is too old.
    add_library(old_${vendor} MODULE model.c)
    target_include_directories(old_${vendor} PRIVATE ${PROJECT_SOURCE_DIR})
    name_as_vendor(old_${vendor} old_${vendor} ${vendor})
    add_dependencies(api_test old_${vendor})

    if(${${vendor}_target} IN_LIST GEMMLET_TARGETS)
        set(${vendor}_kernels ON)
    endif()
    if(NOT ${${vendor}_oldest} IN_LIST GEMMLET_TARGETS)
        set(${vendor}_unbuilt_target ON)
    endif()

    set(doubled FOLDER ${vendor} NEEDS ${vendor}_headers)
    driver_case(${vendor} ${doubled} COMMAND driver_test ${vendor})
    driver_case(${vendor}.scratch ${doubled} COMMAND scratch_test ${vendor})
    foreach(case broken_driver no_device unknown_gpu)
        driver_case(${vendor}.${case} ${doubled} COMMAND api_test ${vendor} ${case})
    endforeach()
    foreach(case two_devices refused_kernel)
        driver_case(${vendor}.${case} ${doubled} ${vendor}_kernels COMMAND api_test ${vendor} ${case})
    endforeach()
    driver_case(${vendor}.unbuilt_target ${doubled} ${vendor}_unbuilt_target
                COMMAND api_test ${vendor} unbuilt_target ${${vendor}_oldest})
    driver_case(${vendor}.no_driver FOLDER missing NEEDS ${vendor}_hidden COMMAND api_test ${vendor} no_driver)
    driver_case(${vendor}.old_driver FOLDER old_${vendor} NEEDS ${vendor}_hidden
                COMMAND api_test ${vendor} old_driver)
    driver_case(${vendor}.compiler COMMAND compiler_test ${vendor})
endforeach()

find_program(GEMMLET_PTXAS ptxas HINTS ENV CUDA_HOME ENV CUDA_PATH /usr/local/cuda PATH_SUFFIXES bin)
gemmlet_test_program(ptx_test ptx_test.c)
driver_case(cuda.ptx NEEDS GEMMLET_NVRTC GEMMLET_PTXAS COMMAND ptx_test ${GEMMLET_PTXAS})
driver_case(cuda.no_clusters FOLDER cuda NEEDS cuda_headers cuda_kernels COMMAND api_test cuda no_clusters)

if(hip_headers)
    add_double(rocm6 hip)
    target_compile_definitions(double_rocm6 PRIVATE DOUBLE_R0600)
endif()
driver_case(hip.rocm6 FOLDER rocm6 NEEDS hip_headers COMMAND driver_test hip)

find_library(GEMMLET_HIP_RUNTIME amdhip64)
if(NOT EXISTS /dev/kfd)
    set(machine_without_amd_gpu ON)
endif()
driver_case(hip.real_runtime NEEDS GEMMLET_HIP_RUNTIME machine_without_amd_gpu COMMAND api_test hip no_device real)

# The shared library, copied elsewhere with nothing beside it, runs the README's example.
add_executable(moved_example ${PROJECT_SOURCE_DIR}/docs/examples/first.c)
target_link_libraries(moved_example PRIVATE gemmlet)
set_target_properties(moved_example PROPERTIES SKIP_BUILD_RPATH ON RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
add_custom_command(TARGET moved_example POST_BUILD
    COMMAND ${CMAKE_COMMAND} -E copy $<TARGET_FILE:gemmlet> moved/$<TARGET_SONAME_FILE_NAME:gemmlet> VERBATIM)
driver_case(moved_library FOLDER moved COMMAND moved_example)
set_tests_properties(drivers.moved_library PROPERTIES ENVIRONMENT GEMMLET_DEVICE=emu
                     PASS_REGULAR_EXPRESSION "^58 64\n139 154\n$")
