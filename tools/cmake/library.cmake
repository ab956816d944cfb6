# The library's targets.
#   gemmlet_internal  every symbol visible, for the project's own tools and tests
file(GLOB base_sources CONFIGURE_DEPENDS core/*.c arch/*.c arch/*/*.c)
add_library(gemmlet_internal STATIC ${base_sources})
target_include_directories(gemmlet_internal PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
target_compile_definitions(gemmlet_internal PRIVATE GEMMLET_VERSION="${PROJECT_VERSION}")
target_link_libraries(gemmlet_internal PUBLIC Threads::Threads ${CMAKE_DL_LIBS} m)
