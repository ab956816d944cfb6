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

# add_double(<name> <vendor>) builds the vendor's library alone in a folder of that name.
set(cuda_soname libcuda.so.1)
set(hip_soname libamdhip64.so.7)
function(add_double name vendor)
    add_library(double_${name} MODULE model.c ${vendor}_double.c)
    use_vendor_headers(double_${name} ${vendor})
    set_target_properties(double_${name} PROPERTIES PREFIX "" SUFFIX "" OUTPUT_NAME ${${vendor}_soname}
        LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${name} C_VISIBILITY_PRESET default)
    add_dependencies(driver_test double_${name})
endfunction()

# double_test(<name> <vendor> <folder> <command>...) is skipped if the double could not be built.
function(double_test name vendor folder)
    if(${vendor}_headers)
        gemmlet_test(drivers.${name} LABELS sanitize
            COMMAND env LD_LIBRARY_PATH=${CMAKE_CURRENT_BINARY_DIR}/${folder} ${ARGN})
    else()
        gemmlet_test(drivers.${name} COMMAND sh -c "echo 'skipped: no headers for ${vendor}' && exit 77")
    endif()
endfunction()

gemmlet_test_program(driver_test driver_test.c)
gemmlet_test_program(compiler_test compiler_test.c)

foreach(vendor cuda hip)
    if(${vendor}_headers)
        add_library(${vendor}_abi OBJECT ${vendor}_abi.c)
        use_vendor_headers(${vendor}_abi ${vendor})
        add_double(${vendor} ${vendor})
        add_dependencies(double_${vendor} ${vendor}_abi)
    endif()
    double_test(${vendor} ${vendor} ${vendor} $<TARGET_FILE:driver_test> ${vendor})
    gemmlet_test(drivers.${vendor}.compiler COMMAND compiler_test ${vendor})
endforeach()

if(hip_headers)
    add_double(rocm6 hip)
    target_compile_definitions(double_rocm6 PRIVATE DOUBLE_R0600)
endif()
double_test(hip.rocm6 hip rocm6 $<TARGET_FILE:driver_test> hip)
