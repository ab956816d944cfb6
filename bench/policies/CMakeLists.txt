include(${PROJECT_SOURCE_DIR}/tools/rig/rig.cmake)

add_executable(gemmlet-policies main.c)
target_link_libraries(gemmlet-policies PRIVATE gemmlet_internal)
gemmlet_rig(gemmlet-policies kernels.h)
