# gemmlet-calibrate: refits gemm/family/rates_sm_90a.h. It is for maintainers, and is not installed.
add_library(gemmlet_calibrate STATIC card.c fit.c layers.c measure.c rates_file.c timings.c timings_file.c)
target_link_libraries(gemmlet_calibrate PUBLIC gemmlet_tune)
add_executable(gemmlet-calibrate main.c)
target_link_libraries(gemmlet-calibrate PRIVATE gemmlet_calibrate)
