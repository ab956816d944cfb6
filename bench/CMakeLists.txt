# gemmlet-bench, which needs Google Benchmark and a C++ compiler for the wrapper round it.
include(CheckLanguage)
check_language(CXX)
if(NOT CMAKE_CXX_COMPILER)
    message(STATUS "There is no C++ compiler, so gemmlet-bench is not built. Install g++.")
    return()
endif()
enable_language(CXX)
find_package(benchmark 1.7 QUIET)
if(NOT benchmark_FOUND)
    message(STATUS "Google Benchmark 1.7 or later is missing, so gemmlet-bench is not built. Install libbenchmark-dev.")
    return()
endif()

# The default shape list is built into the program.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS suite.csv)
file(READ suite.csv suite HEX)
string(REGEX REPLACE "(..)" "0x\\1," suite "${suite}")
file(CONFIGURE OUTPUT suite.c CONTENT "const char bench_suite[] = {${suite} 0};\n")

add_executable(gemmlet-bench main.c products.c summary.c latency.c wrapper.cpp ${CMAKE_CURRENT_BINARY_DIR}/suite.c)
target_link_libraries(gemmlet-bench PRIVATE gemmlet_tune benchmark::benchmark)
target_compile_features(gemmlet-bench PRIVATE cxx_std_14)
target_compile_definitions(gemmlet-bench PRIVATE $<$<VERSION_GREATER_EQUAL:${benchmark_VERSION},1.8>:BENCH_CAN_SKIP>)
