# libgemmlet_blas and libgemmlet_cublas. Each finds libgemmlet, which has the kernels, in its own folder.
foreach(interface blas cublas)
    set(library gemmlet_${interface})
    file(GLOB sources CONFIGURE_DEPENDS gemm/compat/*.c gemm/compat/${interface}*/*.c)
    add_library(${library} SHARED ${sources})
    target_include_directories(${library} PRIVATE ${PROJECT_SOURCE_DIR}
                               INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/gemm/compat>)
    target_compile_definitions(${library} PRIVATE GEMMLET_VERSION="${PROJECT_VERSION}")
    target_link_libraries(${library} PUBLIC gemmlet PRIVATE ${system_libraries})
    # Its calls to its own functions must not reach the library that it stands in for, and it holds devices
    # for the life of the process.
    target_link_options(${library} PRIVATE LINKER:-Bsymbolic LINKER:-z,nodelete)
    set_target_properties(${library} PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}
        BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH $ORIGIN)
endforeach()
target_sources(gemmlet_blas PRIVATE core/parallel.c)
set(blas_script ${CMAKE_CURRENT_LIST_DIR}/scalapack.map)
target_link_options(gemmlet_blas PRIVATE LINKER:--version-script=${blas_script})
set_target_properties(gemmlet_blas PROPERTIES LINK_DEPENDS ${blas_script})
