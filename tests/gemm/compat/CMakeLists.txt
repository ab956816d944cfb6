# libgemmlet_blas and libgemmlet_cublas. The tests that preload one cannot run under sanitizers.

# compat_program(<name> EXECUTABLE|MODULE SOURCES <source>... LIBRARIES <library>...) builds on the shared
# libraries, as a user does. A module is for plugin_host.
function(compat_program name kind)
    cmake_parse_arguments(PARSE_ARGV 2 program "" "" "SOURCES;LIBRARIES")
    if(kind STREQUAL MODULE)
        add_library(${name} MODULE ${program_SOURCES})
        set_target_properties(${name} PROPERTIES C_VISIBILITY_PRESET default)
    else()
        add_executable(${name} ${program_SOURCES})
    endif()
    target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include
                               ${PROJECT_SOURCE_DIR}/gemm/compat)
    target_include_directories(${name} SYSTEM PRIVATE ${CMOCKA_INCLUDE_DIR} ${OPENBLAS_INCLUDE_DIR}
                               $<$<BOOL:${CUBLAS_INCLUDE_DIR}>:${CUBLAS_INCLUDE_DIR}>)
    target_link_libraries(${name} PRIVATE ${program_LIBRARIES} ${system_libraries})
    set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
endfunction()

function(skipped_test name wanted)
    gemmlet_test(compat.${name} COMMAND sh -c "echo skipped for want of ${wanted} && exit 77")
endfunction()

function(script_test name script)
    if(GEMMLET_SANITIZE)
        skipped_test(${name} "a build without sanitizers")
    else()
        gemmlet_test(compat.${name} DEVICE emu COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/${script}.sh ${ARGN})
    endif()
endfunction()

compat_program(plugin_host EXECUTABLE SOURCES plugin_host.c)

# ---- BLAS ----

set(blas $<TARGET_FILE:gemmlet_blas>)
set(panel_sources blas/host.c blas/panels.c)
list(TRANSFORM panel_sources PREPEND ${PROJECT_SOURCE_DIR}/gemm/compat/)
gemmlet_test_program(test_panels test_panels.c host_case.c ${panel_sources})
compat_program(test_blas EXECUTABLE SOURCES test_blas.c host_case.c LIBRARIES gemmlet_blas ${CMOCKA_LIBRARY})
foreach(part panels blas)
    gemmlet_test(compat.${part} COMMAND test_${part} DEVICE emu LABELS sanitize)
    gemmlet_test(compat.${part}.cuda COMMAND test_${part} DEVICE cuda:0 LABELS gpu)
    gemmlet_test(compat.${part}.hip COMMAND test_${part} DEVICE hip:0 LABELS gpu)
endforeach()

compat_program(blas_plugin MODULE SOURCES blas_caller.c LIBRARIES ${OPENBLAS_LIBRARY})
compat_program(blas_caller EXECUTABLE SOURCES blas_caller.c LIBRARIES gemmlet_blas)
script_test(blas.settings blas_settings ${blas} $<TARGET_FILE:plugin_host> $<TARGET_FILE:blas_plugin> $<TARGET_FILE:blas_caller>)
find_library(GEMMLET_OPENBLAS64 openblas64)
if(GEMMLET_OPENBLAS64)
    add_library(blas_relay SHARED blas_relay.c)
    target_include_directories(blas_relay PRIVATE ${PROJECT_SOURCE_DIR})
    set_target_properties(blas_relay PROPERTIES C_VISIBILITY_PRESET default)
    compat_program(blas_plugin32 MODULE SOURCES blas_integers.c LIBRARIES blas_relay ${OPENBLAS_LIBRARY})
    compat_program(blas_plugin64 MODULE SOURCES blas_integers.c LIBRARIES blas_relay ${GEMMLET_OPENBLAS64})
    compat_program(blas_program64 EXECUTABLE SOURCES blas_integers.c LIBRARIES blas_relay ${GEMMLET_OPENBLAS64})
    target_compile_definitions(blas_plugin64 PRIVATE INTEGER=int64_t)
    target_compile_definitions(blas_program64 PRIVATE INTEGER=int64_t)
    compat_program(full_gpu MODULE SOURCES full_gpu.c)
    script_test(blas.integers blas_integers ${blas} $<TARGET_FILE:plugin_host> $<TARGET_FILE:blas_plugin32>
                $<TARGET_FILE:blas_plugin64> $<TARGET_FILE:blas_program64> $<TARGET_FILE:full_gpu>)
else()
    skipped_test(blas.integers "OpenBLAS with 64-bit integers")
endif()
if(TARGET double_cuda AND sm_90a IN_LIST GEMMLET_TARGETS)
    script_test(blas.ranks blas_ranks $<TARGET_FILE:blas_caller> $<TARGET_FILE_DIR:double_cuda>)
else()
    skipped_test(blas.ranks "CUDA and kernels for sm_90a")
endif()

find_path(GEMMLET_BLAS_TESTERS xblat3d PATHS /usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}/blas)
foreach(type s d c z)
    foreach(interface fortran c)
        script_test(testers.${type}.${interface} blas_testers ${blas} ${GEMMLET_BLAS_TESTERS} ${type} ${interface})
    endforeach()
endforeach()

find_library(GEMMLET_SCALAPACK NAMES scalapack-openmpi scalapack)
find_path(GEMMLET_MPI_HEADERS mpi.h PATH_SUFFIXES mpi) # FindMPI is fatal where mpicc lacks its headers
if(GEMMLET_SCALAPACK AND GEMMLET_MPI_HEADERS)
    find_package(MPI QUIET COMPONENTS C)
endif()
if(MPI_C_FOUND)
    compat_program(example_scalapack EXECUTABLE SOURCES ${PROJECT_SOURCE_DIR}/docs/examples/scalapack.c
                   LIBRARIES ${GEMMLET_SCALAPACK} MPI::MPI_C)
    compat_program(scalapack_tall EXECUTABLE SOURCES scalapack_tall.c LIBRARIES ${GEMMLET_SCALAPACK} MPI::MPI_C)
    script_test(scalapack scalapack ${blas} ${MPIEXEC_EXECUTABLE} $<TARGET_FILE:example_scalapack>
                $<TARGET_FILE:scalapack_tall>)
else()
    skipped_test(scalapack "ScaLAPACK and MPI")
endif()

# ---- cuBLAS ----

if(NOT CUBLAS_INCLUDE_DIR)
    skipped_test(cublas "the CUDA toolkit")
    return()
endif()
set(cublas $<TARGET_FILE:gemmlet_cublas>)
compat_program(test_cublas EXECUTABLE SOURCES test_cublas.c cublas_case.c if_graph.c
               LIBRARIES gemmlet_cublas ${CMOCKA_LIBRARY})
gemmlet_test(compat.cublas COMMAND test_cublas alone DEVICE emu LABELS sanitize)
gemmlet_test(compat.cublas.no_tf32 DEVICE emu
             COMMAND env NVIDIA_TF32_OVERRIDE=0 $<TARGET_FILE:test_cublas> alone precision_*)
gemmlet_test(compat.cublas.alone COMMAND test_cublas alone DEVICE cuda:0 LABELS gpu)
find_library(GEMMLET_CUBLAS cublas HINTS ${CUBLAS_INCLUDE_DIR}/.. PATH_SUFFIXES lib64 lib)
if(GEMMLET_CUBLAS AND NOT GEMMLET_SANITIZE)
    gemmlet_test(compat.cublas.front DEVICE cuda:0 LABELS gpu
                 COMMAND env GEMMLET_SERVE=all LD_PRELOAD=${cublas}:${GEMMLET_CUBLAS} $<TARGET_FILE:test_cublas> front)
    gemmlet_test(compat.cublas.real DEVICE cuda:0 LABELS gpu
                 COMMAND env LD_PRELOAD=${GEMMLET_CUBLAS} $<TARGET_FILE:test_cublas> real)
endif()

# As in the real one, each symbol's version is the library's name.
foreach(double cublas_double cublas_other_double)
    add_library(${double} SHARED cublas_double.c)
    target_include_directories(${double} PRIVATE ${PROJECT_SOURCE_DIR})
    target_include_directories(${double} SYSTEM PRIVATE ${CUBLAS_INCLUDE_DIR})
    target_compile_definitions(${double} PRIVATE DOUBLE_NAME="${double}")
    target_link_options(${double} PRIVATE LINKER:--default-symver)
    set_target_properties(${double} PROPERTIES C_VISIBILITY_PRESET default)
    compat_program(${double}_caller MODULE SOURCES cublas_caller.c LIBRARIES ${double})
endforeach()
compat_program(test_cublas_front MODULE SOURCES test_cublas_front.c LIBRARIES cublas_double ${CMOCKA_LIBRARY})
script_test(cublas.double cublas_front ${cublas} $<TARGET_FILE:plugin_host> $<TARGET_FILE:test_cublas_front>
            $<TARGET_FILE:cublas_double_caller> $<TARGET_FILE:cublas_other_double_caller>)

# ---- cuBLASLt ----

compat_program(test_cublaslt EXECUTABLE SOURCES test_cublaslt.c cublaslt_case.c
               LIBRARIES gemmlet_cublas ${CMOCKA_LIBRARY})
gemmlet_test(compat.cublaslt COMMAND test_cublaslt alone DEVICE emu LABELS sanitize)
gemmlet_test(compat.cublaslt.alone COMMAND test_cublaslt alone DEVICE cuda:0 LABELS gpu)
compat_program(stress_cublaslt EXECUTABLE SOURCES stress_cublaslt.c cublaslt_case.c
               LIBRARIES gemmlet_cublas ${CMOCKA_LIBRARY})
gemmlet_test(stress.cublaslt COMMAND stress_cublaslt 150 DEVICE emu LABELS sanitize)
gemmlet_test(stress.cublaslt.cuda COMMAND stress_cublaslt 2000 DEVICE cuda:0 LABELS gpu)
compat_program(test_complex EXECUTABLE SOURCES test_complex.c LIBRARIES gemmlet_cublas ${CMOCKA_LIBRARY})
gemmlet_test(compat.complex COMMAND test_complex DEVICE emu LABELS sanitize)
gemmlet_test(compat.complex.alone COMMAND test_complex DEVICE cuda:0 LABELS gpu)
find_library(GEMMLET_CUBLASLT cublasLt HINTS ${CUBLAS_INCLUDE_DIR}/.. PATH_SUFFIXES lib64 lib)
if(NOT GEMMLET_CUBLASLT OR GEMMLET_SANITIZE)
    skipped_test(cublaslt.double "cuBLASLt, and a build without sanitizers")
    return()
endif()
gemmlet_test(compat.cublaslt.front DEVICE cuda:0 LABELS gpu
             COMMAND env GEMMLET_SERVE=all LD_PRELOAD=${cublas}:${GEMMLET_CUBLASLT} $<TARGET_FILE:test_cublaslt> front)
gemmlet_test(compat.cublaslt.real DEVICE cuda:0 LABELS gpu
             COMMAND env LD_PRELOAD=${GEMMLET_CUBLASLT} $<TARGET_FILE:test_cublaslt> real)
if(GEMMLET_CUBLAS)
    gemmlet_test(compat.complex.real DEVICE cuda:0 LABELS gpu
                 COMMAND env LD_PRELOAD=${GEMMLET_CUBLAS}:${GEMMLET_CUBLASLT} $<TARGET_FILE:test_complex> real)
endif()
compat_program(cublaslt_double MODULE SOURCES cublaslt_double.c)
compat_program(cublaslt_descriptors EXECUTABLE SOURCES cublaslt_descriptors.c LIBRARIES gemmlet_cublas)
script_test(cublaslt.double cublaslt_front ${cublas} ${GEMMLET_CUBLASLT} $<TARGET_FILE:cublaslt_double>
            $<TARGET_FILE:test_cublaslt> $<TARGET_FILE:cublaslt_descriptors>)
