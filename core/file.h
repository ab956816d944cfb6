/* Reading and replacing whole files. A failure returns false and leaves its cause in errno. */
#ifndef GEMMLET_CORE_FILE_H
#define GEMMLET_CORE_FILE_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

struct file_text {
    char *data; /* from malloc, with a terminator that `bytes` does not count; NULL after a failure */
    size_t bytes;
};

/* Reads to the end. More than `limit` bytes is EFBIG. */
bool file_read_open(int file, size_t limit, struct file_text *text);
bool file_read(const char *path, size_t limit, struct file_text *text);

/* Gives the bytes written, which are fewer after a failure. The limit on a file's size raises no signal. */
size_t file_write(int file, const void *data, size_t bytes);

/* Readers see the old file or the new one, whole, even after a crash. `folder` is open, or AT_FDCWD. */
bool file_publish(int folder, const char *name, mode_t mode, const void *data, size_t bytes);

#endif
