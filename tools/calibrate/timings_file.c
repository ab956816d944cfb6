/* The compressed file that holds timings. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zstd.h>

#include "core/file.h"
#include "core/status.h"
#include "tools/calibrate/card.h"
#include "tools/calibrate/timings.h"
#include "tools/timing/method.h"

enum { MOST_BYTES = 64 << 20, LEVEL = 19 };

gemmlet_status timings_load(const char *path, struct timings *timings)
{
    struct file_text file;
    struct card card;
    *timings = (struct timings){0};
    if (!file_read(path, MOST_BYTES, &file))
        return FAIL(GEMMLET_ERROR_FILE, "cannot read %s: %s", path, strerror(errno));
    char *text = malloc(MOST_BYTES + 1);
    size_t bytes = text ? ZSTD_decompress(text, MOST_BYTES, file.data, file.bytes) : 0;
    if (text && !ZSTD_isError(bytes))
        text[bytes] = '\0';
    gemmlet_status status = !text                 ? FAIL(GEMMLET_ERROR_MEMORY, "no host memory for %s", path)
                            : ZSTD_isError(bytes) ? FAIL(GEMMLET_ERROR_FILE, "cannot expand %s: %s", path,
                                                         ZSTD_getErrorName(bytes))
                                                  : card_parse(text, &card);
    gemmlet_device *device = status == GEMMLET_OK ? card_open(&card) : NULL;
    if (status == GEMMLET_OK)
        status = device ? timings_parse(device, card.hertz, METHOD_WORKSPACE_BYTES, path, text, timings)
                        : GEMMLET_ERROR_FILE;
    free(text);
    free(file.data);
    return status;
}

gemmlet_status timings_append(const char *path, const char *text, size_t bytes)
{
    char *frame = malloc(ZSTD_compressBound(bytes));
    size_t length = frame ? ZSTD_compress(frame, ZSTD_compressBound(bytes), text, bytes, LEVEL) : 0;
    FILE *file = frame && !ZSTD_isError(length) ? fopen(path, "ab") : NULL;
    bool written = file && fwrite(frame, 1, length, file) == length;
    written = file && fclose(file) == 0 && written;
    free(frame);
    return written ? GEMMLET_OK : FAIL(GEMMLET_ERROR_FILE, "cannot add to %s: %s", path, strerror(errno));
}
