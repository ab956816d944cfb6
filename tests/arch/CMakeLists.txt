add_subdirectory(drivers)
add_subdirectory(emu)
add_subdirectory(primitives)
