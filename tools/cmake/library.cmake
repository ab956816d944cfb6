# The library's targets:
#   gemmlet, gemmlet_static  what users link; only the API's names are visible
#   gemmlet_emu              the emulator, for users' own kernels
#   gemmlet_internal         the host code with every symbol visible, for the project's tools and tests, which take the
#                            kernels from libgemmlet.so
include(${CMAKE_CURRENT_LIST_DIR}/archs.cmake)

set(generated ${PROJECT_BINARY_DIR}/kernels)
file(MAKE_DIRECTORY ${generated})
set(system_libraries pthread dl m) # by name, so that users of the static libraries need no find_package

# zstd is linked statically and xxHash is inlined, so that programs need neither.
find_library(GEMMLET_ZSTD libzstd.a)
find_path(GEMMLET_ZSTD_HEADERS zstd.h)
find_path(GEMMLET_XXHASH_HEADERS xxhash.h)
if(NOT GEMMLET_ZSTD OR NOT GEMMLET_ZSTD_HEADERS OR NOT GEMMLET_XXHASH_HEADERS)
    message(FATAL_ERROR "gemmlet needs libzstd.a, zstd.h and xxhash.h. Install libzstd-dev and libxxhash-dev, "
                        "or add their prefix to CMAKE_PREFIX_PATH.")
endif()
include_directories(SYSTEM ${GEMMLET_ZSTD_HEADERS} ${GEMMLET_XXHASH_HEADERS})

function(gemmlet_objects name)
    add_library(${name} OBJECT ${ARGN})
    target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
    target_compile_definitions(${name} PRIVATE GEMMLET_VERSION="${PROJECT_VERSION}")
endfunction()

# To ThreadSanitizer, the emulator's fibers are rightly just their host thread, but it cannot follow calls that
# return on another stack.
if(GEMMLET_SANITIZE MATCHES thread)
    file(GLOB fiber_sources arch/emu/*.c gemm/module/emulated.c)
    set(setting tsan-instrument-func-entry-exit=0)
    set_source_files_properties(${fiber_sources} PROPERTIES COMPILE_FLAGS
                                "$<IF:$<C_COMPILER_ID:GNU>,--param,-mllvm> ${setting}")
endif()

# ---- What the kernel compiler shares with the library ----

file(GLOB device_headers CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} arch/nvidia/*.h arch/amd/*.h
     gemm/kernel/*.h gemm/kernel/*/*.h)
list(FILTER device_headers EXCLUDE REGEX "_api\\.h$")
list(APPEND device_headers arch/arch.h arch/dialect.h arch/fragments.h arch/targets.h arch/types.h)
file(GLOB image_makers CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} include/gemmlet.h gemm/config/catalogue.c
     gemm/family/*.c gemm/module/images.h gemm/module/source.[ch])
add_custom_command(OUTPUT ${generated}/sources.c
    COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} "-DFILES=${device_headers}" "-DALSO=${image_makers}"
            -DOUTPUT=${generated}/sources.c -P ${CMAKE_CURRENT_LIST_DIR}/embed_sources.cmake
    DEPENDS ${device_headers} ${image_makers} ${CMAKE_CURRENT_LIST_DIR}/embed_sources.cmake
    VERBATIM)

file(GLOB core_sources CONFIGURE_DEPENDS core/*.c)
file(GLOB emu_sources CONFIGURE_DEPENDS arch/emu/*.c)
file(GLOB gpu_sources CONFIGURE_DEPENDS arch/host/*.c arch/nvidia/*.c arch/amd/*.c)
file(GLOB gemm_sources CONFIGURE_DEPENDS gemm/api/*.c gemm/plan/*.c gemm/module/*.c gemm/tuning/*.c)
file(GLOB variant_sources CONFIGURE_DEPENDS gemm/problem/*.c gemm/config/*.c gemm/family/*.c
     gemm/module/source.c gemm/tuning/entry.c gemm/tuning/file.c)
list(REMOVE_ITEM gemm_sources ${variant_sources})

gemmlet_objects(gemmlet_core_objects ${core_sources})
gemmlet_objects(gemmlet_emu_objects ${emu_sources})
gemmlet_objects(gemmlet_variant_objects ${gpu_sources} ${variant_sources} ${generated}/sources.c)
gemmlet_objects(gemmlet_gemm_objects ${gemm_sources})

# ---- The kernels ----

file(GLOB compiler_sources CONFIGURE_DEPENDS tools/kernels/*.c)
add_executable(gemmlet-kernels ${compiler_sources})
target_link_libraries(gemmlet-kernels PRIVATE gemmlet_core_objects gemmlet_variant_objects ${GEMMLET_ZSTD} ${system_libraries})

gemmlet_objects(gemmlet_nvrtc_probe EXCLUDE_FROM_ALL tools/cmake/nvrtc_probe.c) # for the linters

set(compiler_flags $<$<BOOL:${GEMMLET_WERROR}>:--strict>)
if(GEMMLET_AMD_CLANG)
    list(APPEND compiler_flags --clang ${real_clang})
endif()
if(GEMMLET_AMD_OBJDUMP)
    list(APPEND compiler_flags --objdump ${GEMMLET_AMD_OBJDUMP})
endif()
set(tuning_file "")
if(GEMMLET_BUILTIN_TUNING)
    cmake_path(ABSOLUTE_PATH GEMMLET_BUILTIN_TUNING BASE_DIRECTORY ${CMAKE_SOURCE_DIR} OUTPUT_VARIABLE tuning_file)
    if(NOT EXISTS "${tuning_file}" OR IS_DIRECTORY "${tuning_file}")
        message(FATAL_ERROR "GEMMLET_BUILTIN_TUNING is \"${tuning_file}\", but there is no such file.")
    endif()
    list(APPEND compiler_flags --tuning ${tuning_file})
endif()
include(${CMAKE_CURRENT_LIST_DIR}/epilogues.cmake)
add_custom_command(OUTPUT ${generated}/images.c ${epilogue_host_sources}
    BYPRODUCTS ${generated}/images.bin
    COMMAND ${with_nvrtc}
            $<TARGET_FILE:gemmlet-kernels> --build ${generated} ${compiler_flags} ${epilogue_flags} ${GEMMLET_TARGETS}
    DEPENDS gemmlet-kernels ${tuning_file} ${epilogue_files}
    COMMENT "Compiling the kernels"
    USES_TERMINAL # or Ninja would hold back its progress until the end
    COMMAND_EXPAND_LISTS VERBATIM)
gemmlet_objects(gemmlet_image_objects ${generated}/images.c ${epilogue_host_sources})
set_source_files_properties(${epilogue_host_sources} PROPERTIES COMPILE_OPTIONS "-nostdinc;-ffp-contract=off")

# ---- The libraries ----

set(parts gemmlet_core_objects gemmlet_emu_objects gemmlet_variant_objects gemmlet_gemm_objects)
list(TRANSFORM parts REPLACE ".+" "$<TARGET_OBJECTS:\\0>" OUTPUT_VARIABLE objects)

add_library(gemmlet_internal STATIC ${objects})
target_include_directories(gemmlet_internal PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(gemmlet_internal PUBLIC ${GEMMLET_ZSTD} ${system_libraries})
# A program with the property GEMMLET_OWN_IMAGES defines gemmlet_private_built_in itself.
target_link_libraries(gemmlet_internal INTERFACE $<$<NOT:$<BOOL:$<TARGET_PROPERTY:GEMMLET_OWN_IMAGES>>>:gemmlet>)
# Or a program's copy of the API would replace libgemmlet.so's, in part, for any library that it loads.
target_link_options(gemmlet_internal INTERFACE LINKER:--exclude-libs,libgemmlet_internal.a)

list(APPEND parts gemmlet_image_objects)
add_library(gemmlet SHARED ${objects} $<TARGET_OBJECTS:gemmlet_image_objects>)
target_link_libraries(gemmlet PRIVATE ${GEMMLET_ZSTD})
target_link_options(gemmlet PRIVATE LINKER:--exclude-libs,libzstd.a)
set_target_properties(gemmlet PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})

# A static library of one object, in which objcopy's OPTIONS make the internal names local, so that none can clash
# with a program's own. It takes in what its PARTS need of the static LIBRARIES.
function(gemmlet_archive name)
    cmake_parse_arguments(PARSE_ARGV 1 archive "" "" "PARTS;LIBRARIES;OPTIONS")
    list(TRANSFORM archive_PARTS REPLACE ".+" "$<TARGET_OBJECTS:\\0>" OUTPUT_VARIABLE objects)
    add_custom_command(OUTPUT ${generated}/${name}.o
        COMMAND ${CMAKE_LINKER} -r ${objects} ${archive_LIBRARIES} -o ${generated}/${name}.o
        COMMAND ${CMAKE_OBJCOPY} ${archive_OPTIONS} ${generated}/${name}.o
        DEPENDS ${archive_PARTS} ${objects} ${archive_LIBRARIES}
        COMMAND_EXPAND_LISTS VERBATIM)
    add_library(${name} STATIC ${generated}/${name}.o)
    set_target_properties(${name} PROPERTIES LINKER_LANGUAGE C)
endfunction()

gemmlet_archive(gemmlet_static PARTS ${parts} LIBRARIES ${GEMMLET_ZSTD}
                OPTIONS --localize-hidden --wildcard -G gemmlet_* -L gemmlet_private_*)
set_target_properties(gemmlet_static PROPERTIES OUTPUT_NAME gemmlet)

# It shares no name with libgemmlet, so a program can link both, and read each one's messages.
gemmlet_archive(gemmlet_emu PARTS gemmlet_core_objects gemmlet_emu_objects
                OPTIONS --redefine-sym gemmlet_last_error=arch_emu_last_error --wildcard -G emu_* -G arch_*)
# Its users include <gemmlet/arch/...>, as the headers are installed.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/include/gemmlet)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/arch ${PROJECT_BINARY_DIR}/include/gemmlet/arch SYMBOLIC)
target_compile_options(gemmlet_emu INTERFACE ${safe_loops})
target_include_directories(gemmlet_emu INTERFACE $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include>)

foreach(library gemmlet gemmlet_static gemmlet_emu)
    target_include_directories(${library} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
    target_link_libraries(${library} PRIVATE ${system_libraries})
endforeach()
