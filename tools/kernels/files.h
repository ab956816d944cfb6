/* Whole files. */
#ifndef GEMMLET_TOOLS_KERNELS_FILES_H
#define GEMMLET_TOOLS_KERNELS_FILES_H

#include <stdbool.h>
#include <stddef.h>

/* Memory from malloc, with a terminator that `bytes` does not count; NULL on failure. */
char *read_file(const char *path, size_t *bytes);

/* The file appears whole or not at all. */
bool write_file(const char *path, const void *data, size_t bytes);

#endif
