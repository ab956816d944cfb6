# An ordinary BLAS program, which host_speed.sh runs with each library preloaded.
add_executable(gemmlet-host-speed host_speed.c ${PROJECT_SOURCE_DIR}/core/parallel.c)
target_include_directories(gemmlet-host-speed PRIVATE ${PROJECT_SOURCE_DIR})
target_include_directories(gemmlet-host-speed SYSTEM PRIVATE ${OPENBLAS_INCLUDE_DIR})
target_link_libraries(gemmlet-host-speed PRIVATE ${OPENBLAS_LIBRARY} ${system_libraries})
