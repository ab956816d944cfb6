/* C source without the parts that cannot change its machine code. */
#ifndef GEMMLET_TOOLS_KERNELS_STRIP_H
#define GEMMLET_TOOLS_KERNELS_STRIP_H

/* Removes comments, #line directives, line splices, empty lines and spare blanks, in place. The source must
 * not use
 * __LINE__, or C++'s raw strings. */
void strip_source(char *source);

#endif
