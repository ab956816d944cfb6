# Draws products and configurations, for the GEMM tests and the stress tests.
add_library(test_specs STATIC arrays.c choices.c forced.c specs.c terms.c)
target_link_libraries(test_specs PUBLIC gemmlet_harness)
