add_executable(gemmlet-accuracy main.c)
target_link_libraries(gemmlet-accuracy PRIVATE gemmlet_harness)
