# Failing each call in turn, and many threads at once. None of these tests needs a GPU or its compiler.

# ---- The libraries that the tests find in place of the real ones ----

set(doubles ${CMAKE_CURRENT_BINARY_DIR}/doubles)
set(drivers ${PROJECT_BINARY_DIR}/tests/arch/drivers)

function(add_stand_in target source folder soname)
    add_library(${target} MODULE ${source})
    target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
    set_target_properties(${target} PROPERTIES PREFIX "" SUFFIX "" OUTPUT_NAME ${soname}
        LIBRARY_OUTPUT_DIRECTORY ${folder} C_VISIBILITY_PRESET default)
endfunction()

add_stand_in(double_compiler compiler_double.c ${doubles} libnvrtc.so.13)
foreach(soname libblas.so.3 libopenblas.so.0 libnvrtc.so.12 libhiprtc.so.6 libhiprtc.so.5)
    file(WRITE ${doubles}/${soname} "") # which hides the real one
endforeach()
file(CREATE_LINK libnvrtc.so.13 ${doubles}/libhiprtc.so.7 SYMBOLIC)

# NVRTC 12.0, which cannot compile for sm_90a.
set(old_toolkit ${CMAKE_CURRENT_BINARY_DIR}/old_toolkit)
add_stand_in(double_old_compiler compiler_double.c ${old_toolkit}/lib libnvrtc.so.12)
target_compile_definitions(double_old_compiler PRIVATE MAJOR_VERSION=12)
gemmlet_test(faults.old_toolkit.compiling COMMAND env CUDA_HOME=${old_toolkit} $<TARGET_FILE:compiler_test> cuda-12.0)
if(NOT GEMMLET_SANITIZE) # whose double would not load into a plain program
    gemmlet_test(faults.old_toolkit.building
        COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -DWORK=${old_toolkit}/work -DTOOLKIT=${old_toolkit}
                -DGENERATOR=${CMAKE_GENERATOR} -DCOMPILER=${CMAKE_C_COMPILER} -P ${CMAKE_CURRENT_SOURCE_DIR}/old_toolkit.cmake)
endif()

# doubled_test(<name> <folder of a driver's double> <program> <argument>...)
function(doubled_test name folder program)
    gemmlet_test(${name} LABELS sanitize
        COMMAND env -u CUDA_HOME -u CUDA_PATH -u ROCM_PATH -u GEMMLET_TUNING -u GEMMLET_LOG -u GEMMLET_DEVICE
                LD_LIBRARY_PATH=${folder}:${doubles}:${drivers}/missing:${PROJECT_BINARY_DIR}/tests/gemm/compat
                $<TARGET_FILE:${program}> ${ARGN})
endfunction()

# Both libraries in one program, where they share shim.c.
file(GLOB_RECURSE compat_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/gemm/compat/*.c)
add_library(doubled_objects OBJECT pretend_images.c product.c ../../gemm/compat/host_case.c ${compat_sources})
set_source_files_properties(${PROJECT_SOURCE_DIR}/gemm/compat/cublas/devices.c
                            PROPERTIES COMPILE_DEFINITIONS shim_name=cublas_shim_name)
target_compile_definitions(doubled_objects PRIVATE GEMMLET_VERSION="${PROJECT_VERSION}")
target_include_directories(doubled_objects SYSTEM PRIVATE ${CMOCKA_INCLUDE_DIR})
target_link_libraries(doubled_objects PRIVATE gemmlet_internal)

# ---- Failures ----

gemmlet_test_program(test_failures api.c bench.c compat.c inject.c inputs.c system.c)
target_link_libraries(test_failures PRIVATE doubled_objects)
set_target_properties(test_failures PROPERTIES GEMMLET_OWN_IMAGES ON)
add_dependencies(test_failures double_compiler)
foreach(name arch_compile dlerror dlopen dlsym flock fsync ftruncate memfd_create mkdtemp mmap
        mprotect munmap open openat posix_spawnp pread pthread_create pwrite read renameat write)
    target_link_options(test_failures PRIVATE LINKER:--wrap=${name})
endforeach()
if(TARGET cublas_double)
    target_compile_definitions(test_failures PRIVATE HAS_CUBLAS_DOUBLE)
    add_dependencies(test_failures cublas_double)
endif()

# failure_test(<device> [<part of a scenario's name>])
function(failure_test device)
    string(REGEX MATCH "^[a-z]+" vendor ${device})
    string(REGEX REPLACE ":(0:)?" . name faults.${device})
    if(GEMMLET_SANITIZE MATCHES thread)
        gemmlet_test(${name} COMMAND sh -c "echo skipped, since ThreadSanitizer needs its own allocator && exit 77")
    elseif(TARGET double_${vendor})
        add_dependencies(test_failures double_${vendor})
        doubled_test(${name} ${drivers}/${vendor} test_failures ${device} ${ARGN})
    elseif(vendor STREQUAL emu)
        doubled_test(${name} ${drivers}/missing test_failures ${device} ${ARGN})
    else()
        gemmlet_test(${name} COMMAND sh -c "echo skipped for want of ${vendor}_headers && exit 77")
    endif()
endfunction()

failure_test(emu:sm_75)
failure_test(emu:sm_90a split) # for what warpgroups allocate
failure_test(cuda:0:sm_90a)
failure_test(cuda:0:sm_75 compiling) # to PTX
failure_test(hip:0:gfx942)
set_tests_properties(faults.hip.gfx942 PROPERTIES LABELS "") # drivers.hip has HIP's own paths under sanitizers

# ---- Threads, which .ci/threads runs under ThreadSanitizer ----

add_stand_in(double_hollow hollow_cuda.c ${CMAKE_CURRENT_BINARY_DIR}/hollow libcuda.so.1)
gemmlet_test_program(test_threads threads.c)
target_link_libraries(test_threads PRIVATE doubled_objects)
set_target_properties(test_threads PROPERTIES GEMMLET_OWN_IMAGES ON)
add_dependencies(test_threads double_compiler double_hollow)
foreach(device emu cuda)
    doubled_test(threads.${device} ${CMAKE_CURRENT_BINARY_DIR}/hollow test_threads ${device})
endforeach()
