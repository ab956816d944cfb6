# What other projects see: the gemmlet:: targets, the installed tree and its packages. No installed file names
# the prefix, so the tree can be moved.
set(libraries gemmlet gemmlet_static gemmlet_emu gemmlet_blas gemmlet_cublas)
foreach(library IN LISTS libraries)
    string(REPLACE gemmlet_ "" name ${library})
    add_library(gemmlet::${name} ALIAS ${library})
    set_target_properties(${library} PROPERTIES EXPORT_NAME ${name})
endforeach()

# All that `cmake --install` needs, without the tests.
add_custom_target(gemmlet-installable)
foreach(target IN LISTS libraries ITEMS gemmlet-cli gemmlet-manual gemmlet-bench)
    if(TARGET ${target})
        add_dependencies(gemmlet-installable ${target})
    endif()
endforeach()

if(NOT GEMMLET_INSTALL)
    if(NOT PROJECT_IS_TOP_LEVEL)
        # The parent builds only the libraries that it links.
        set_target_properties(gemmlet_static gemmlet_emu gemmlet_blas gemmlet_cublas gemmlet_internal
                              PROPERTIES EXCLUDE_FROM_ALL ON)
    endif()
    return()
endif()

# ---- Files ----

install(TARGETS ${libraries} EXPORT gemmlet INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES include/gemmlet.h gemm/compat/gemmlet_compat.h TYPE INCLUDE)
install(DIRECTORY arch DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/gemmlet FILES_MATCHING PATTERN "*.h"
        REGEX "/arch/host$|(_api|/emu/(device|machine))\\.h$" EXCLUDE)

set(documents ${CMAKE_INSTALL_DATAROOTDIR}/doc/gemmlet) # CMAKE_INSTALL_DOCDIR may have a parent's name
install(FILES README.md CHANGELOG.md LICENSE DESTINATION ${documents})
install(DIRECTORY docs DESTINATION ${documents} USE_SOURCE_PERMISSIONS PATTERN __pycache__ EXCLUDE)

# zstd and xxHash are part of the binaries, and their licences ask for their notices to go with them.
foreach(part zstd xxhash)
    string(TOUPPER GEMMLET_${part}_NOTICE notice)
    find_file(${notice} copyright PATHS /usr/share/doc/lib${part}-dev NO_DEFAULT_PATH DOC "The licence notice of ${part}")
    if(${notice})
        file(REAL_PATH ${${notice}} notice)
        install(FILES ${notice} DESTINATION ${documents} RENAME LICENSE.${part})
        install(FILES ${notice} DESTINATION gemmlet RENAME LICENSE.${part} COMPONENT wheel EXCLUDE_FROM_ALL)
    else()
        message(STATUS "The licence notice of ${part} is missing, so it is not installed. Set ${notice} to its file.")
    endif()
endforeach()

# pyproject.toml installs only this component. A wheel has no links, so each library goes by its soname.
foreach(library gemmlet gemmlet_cublas)
    install(PROGRAMS $<TARGET_FILE:${library}> DESTINATION gemmlet RENAME lib${library}.so.${PROJECT_VERSION_MAJOR}
            COMPONENT wheel EXCLUDE_FROM_ALL)
endforeach()

# The commands take their kernels from libgemmlet.so.
file(RELATIVE_PATH commands_to_libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
foreach(command gemmlet-cli gemmlet-bench)
    if(TARGET ${command})
        set_property(TARGET ${command} APPEND PROPERTY INSTALL_RPATH $ORIGIN/${commands_to_libraries})
        install(TARGETS ${command})
    endif()
endforeach()

if(TARGET gemmlet-cli)
    install(FILES ${PROJECT_BINARY_DIR}/gemmlet.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
    install(FILES tools/cli/completion.bash DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/bash-completion/completions RENAME gemmlet)
    # Debian's zsh reads site-functions only under /usr/local, and vendor-completions only under /usr.
    foreach(folder site-functions vendor-completions)
        install(FILES tools/cli/completion.zsh DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/zsh/${folder} RENAME _gemmlet)
    endforeach()
endif()

# ---- find_package and pkg-config ----

set(cmake_folder ${CMAKE_INSTALL_LIBDIR}/cmake/gemmlet)
include(CMakePackageConfigHelpers)
write_basic_package_version_file(${PROJECT_BINARY_DIR}/gemmletConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(EXPORT gemmlet NAMESPACE gemmlet:: FILE gemmletTargets.cmake DESTINATION ${cmake_folder})
install(FILES ${CMAKE_CURRENT_LIST_DIR}/gemmletConfig.cmake ${PROJECT_BINARY_DIR}/gemmletConfigVersion.cmake
        DESTINATION ${cmake_folder})

function(gemmlet_pkg_config name libraries description)
    file(RELATIVE_PATH pc_to_includes ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
    configure_file(${CMAKE_CURRENT_FUNCTION_LIST_DIR}/gemmlet.pc.in ${PROJECT_BINARY_DIR}/${name}.pc @ONLY)
    install(FILES ${PROJECT_BINARY_DIR}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()

gemmlet_pkg_config(gemmlet -lgemmlet "${PROJECT_DESCRIPTION}")
gemmlet_pkg_config(gemmlet-emu "-lgemmlet_emu -lpthread -ldl -lm" "gemmlet's GPU emulator, for kernels of your own")
gemmlet_pkg_config(gemmlet-blas "-lgemmlet_blas -lgemmlet" "BLAS's GEMM calls, served by gemmlet")
gemmlet_pkg_config(gemmlet-cublas "-lgemmlet_cublas -lgemmlet" "cuBLAS's GEMM calls, served by gemmlet")

# ---- CPack ----

if(NOT PROJECT_IS_TOP_LEVEL)
    return()
endif()
set(CPACK_PACKAGE_CONTACT "The gemmlet authors" CACHE STRING "The maintainer that a .deb names")
set(CPACK_GENERATOR TGZ)
find_program(GEMMLET_SHLIBDEPS dpkg-shlibdeps)
find_program(GEMMLET_FILE file)
if(GEMMLET_SHLIBDEPS AND GEMMLET_FILE)
    list(APPEND CPACK_GENERATOR DEB)
endif()
set(kernels ${GEMMLET_TARGETS} "the emulator")
list(JOIN kernels ", " kernels)
set(CPACK_PACKAGE_DESCRIPTION "Matrix products on GPUs, through a C API or through the GEMM calls of BLAS and
cuBLAS. This build has kernels for: ${kernels}.")
set(CPACK_PACKAGE_FILE_NAME gemmlet-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_SOURCE_GENERATOR TGZ)
set(CPACK_SOURCE_IGNORE_FILES "/\\.git/" "^${PROJECT_SOURCE_DIR}/build[^/]*/" "^${PROJECT_BINARY_DIR}/")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION math)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON) # which also makes it run ldconfig
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
include(CPack)
