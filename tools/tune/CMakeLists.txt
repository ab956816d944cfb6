# gemmlet_tune: the search behind `gemmlet tune`, and the model's view of a shape that `gemmlet explain` shares.
file(GLOB tune_sources CONFIGURE_DEPENDS *.c)
add_library(gemmlet_tune STATIC ${tune_sources})
target_link_libraries(gemmlet_tune PUBLIC gemmlet_harness)
