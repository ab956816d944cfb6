# The fuzz targets. With "fuzzer-no-link" in GEMMLET_SANITIZE, as .ci/fuzz has it, they link libFuzzer. Otherwise each is
# a test that replays its seeds. They take only the sources that they reach, so that they build quickly.
set(tool_sources cli/json.c common/routing.c shapes/group_sizes.c shapes/regimes.c shapes/shape.c shapes/columns.c shapes/list.c
                 shapes/words.c shapes/table.c tune/pins.c tune/range.c tune/save.c tune/shapes.c tune/text.c)
list(TRANSFORM tool_sources PREPEND ${PROJECT_SOURCE_DIR}/tools/)
add_library(fuzz_support STATIC fuzz.c ${tool_sources} ${PROJECT_SOURCE_DIR}/gemm/api/formats.c
            ${PROJECT_SOURCE_DIR}/gemm/api/overlap.c)
target_link_libraries(fuzz_support PUBLIC gemmlet_core_objects gemmlet_variant_objects ${system_libraries})
if(GEMMLET_SANITIZE MATCHES fuzzer-no-link)
    target_link_options(fuzz_support INTERFACE -fsanitize=fuzzer)
else()
    target_sources(fuzz_support PRIVATE replay.c)
endif()

add_custom_target(fuzzers)
foreach(name cache checkpoint config flags shapes tuning writers)
    add_executable(fuzz_${name} ${name}.c)
    target_link_libraries(fuzz_${name} PRIVATE fuzz_support)
    set_target_properties(fuzz_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
    add_dependencies(fuzzers fuzz_${name})
    file(GLOB seeds CONFIGURE_DEPENDS seeds/${name}/*)
    gemmlet_test(fuzz.${name} COMMAND fuzz_${name} ${seeds})
endforeach()
