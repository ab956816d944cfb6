# The gemmlet command. Its target has another name, since `gemmlet` is the shared library.
file(GLOB cli_sources CONFIGURE_DEPENDS *.c)
add_executable(gemmlet-cli ${cli_sources})
target_link_libraries(gemmlet-cli PRIVATE gemmlet_tune)
set_target_properties(gemmlet-cli PROPERTIES OUTPUT_NAME gemmlet)
install(TARGETS gemmlet-cli)
