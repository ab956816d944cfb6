# The checks `abi` and `flags` build these against the released headers, and run them. Here they show that their
# source also compiles against today's.
add_library(released_programs OBJECT program.c blas_program.c)
target_link_libraries(released_programs PRIVATE gemmlet)
