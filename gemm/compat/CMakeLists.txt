# libgemmlet_blas and libgemmlet_cublas. Each finds libgemmlet, which has the kernels, in its own folder.
foreach(interface blas cublas)
    set(library gemmlet_${interface})
    file(GLOB sources CONFIGURE_DEPENDS ${interface}*.c)
    add_library(${library} SHARED shim.c ${sources})
    add_library(gemmlet::${interface} ALIAS ${library})
    target_include_directories(${library} PRIVATE ${PROJECT_SOURCE_DIR}
                               INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}>)
    target_compile_definitions(${library} PRIVATE GEMMLET_VERSION="${PROJECT_VERSION}")
    target_link_libraries(${library} PUBLIC gemmlet PRIVATE ${system_libraries})
    # Its calls to its own functions must not reach the library that it stands in for, and it holds devices
    # for the life of the process.
    target_link_options(${library} PRIVATE LINKER:-Bsymbolic LINKER:-z,nodelete)
    set_target_properties(${library} PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}
        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR} BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH $ORIGIN)
endforeach()
target_sources(gemmlet_blas PRIVATE ${PROJECT_SOURCE_DIR}/core/parallel.c)

install(TARGETS gemmlet_blas gemmlet_cublas)
install(FILES gemmlet_compat.h TYPE INCLUDE)
