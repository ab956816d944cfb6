# The gemmlet command. Its target has another name, since `gemmlet` is the shared library.
file(GLOB cli_sources CONFIGURE_DEPENDS *.c)
add_library(gemmlet_cli_objects OBJECT ${cli_sources})
target_link_libraries(gemmlet_cli_objects PUBLIC gemmlet_tune)
add_executable(gemmlet-cli)
target_link_libraries(gemmlet-cli PRIVATE gemmlet_cli_objects)
set_target_properties(gemmlet-cli PROPERTIES OUTPUT_NAME gemmlet)

add_custom_command(OUTPUT ${PROJECT_BINARY_DIR}/gemmlet.1
    COMMAND ${CMAKE_COMMAND} -DPROGRAM=$<TARGET_FILE:gemmlet-cli> -DOUTPUT=${PROJECT_BINARY_DIR}/gemmlet.1
            -P ${CMAKE_CURRENT_SOURCE_DIR}/manual.cmake
    DEPENDS gemmlet-cli manual.cmake gemmlet.1.in VERBATIM)
add_custom_target(gemmlet-manual ALL DEPENDS ${PROJECT_BINARY_DIR}/gemmlet.1)
