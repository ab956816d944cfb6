# gemmlet_harness: what the command, the benchmark and the tests share. Without OpenBLAS there is no such target.
find_library(OPENBLAS_LIBRARY openblas)
find_path(OPENBLAS_INCLUDE_DIR openblas_config.h PATH_SUFFIXES openblas openblas-pthread)
if(NOT OPENBLAS_LIBRARY OR NOT OPENBLAS_INCLUDE_DIR)
    message(WARNING "OpenBLAS is missing, so only the library is built: the command, the benchmark and the tests "
                    "check their results against it. Install libopenblas-dev.")
    return()
endif()

file(GLOB harness_sources CONFIGURE_DEPENDS check/*.c common/*.c options/*.c peer/*.c shapes/*.c timing/*.c)
add_library(gemmlet_harness STATIC ${harness_sources})
target_include_directories(gemmlet_harness SYSTEM PUBLIC ${OPENBLAS_INCLUDE_DIR})
target_link_libraries(gemmlet_harness PUBLIC gemmlet_internal ${OPENBLAS_LIBRARY})

include(${PROJECT_SOURCE_DIR}/tools/rig/rig.cmake)
gemmlet_rig(gemmlet_harness harness_kernels.h)

# cuBLAS is opened at run time, so only its headers are needed here.
find_path(CUBLAS_INCLUDE_DIR cublasLt.h
          HINTS ${CUDAToolkit_INCLUDE_DIRS} ENV CUDA_HOME ENV CUDA_PATH PATHS /usr/local/cuda /opt/cuda
          PATH_SUFFIXES include)
if(CUBLAS_INCLUDE_DIR)
    target_include_directories(gemmlet_harness SYSTEM PRIVATE ${CUBLAS_INCLUDE_DIR})
    target_compile_definitions(gemmlet_harness PRIVATE GEMMLET_CUBLAS_HEADERS)
else()
    message(STATUS "cuBLAS's headers are missing, so the benchmark has no peer on NVIDIA GPUs")
endif()
