/* A small LZ77 code, which keeps the embedded kernels to about a third of their size. */
#ifndef GEMMLET_CORE_COMPRESS_H
#define GEMMLET_CORE_COMPRESS_H

#include <stdbool.h>
#include <stddef.h>

/* Returns memory from malloc, or NULL if there is none. */
unsigned char *compress_bytes(const void *data, size_t bytes, size_t *code_bytes);

/* False unless the code is sound and yields exactly `bytes`. */
bool expand_bytes(const unsigned char *code, size_t code_bytes, void *data, size_t bytes);

#endif
