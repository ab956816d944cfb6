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

static gemmlet_status read_frames(const char *path, struct file_text file, char *text,
                                  struct timings *timings)
{
    for (int frame = 0; frame == 0 || file.bytes > 0; frame++) {
        size_t length = ZSTD_findFrameCompressedSize(file.data, file.bytes);
        size_t bytes = ZSTD_isError(length) ? length : ZSTD_decompress(text, MOST_BYTES, file.data, length);
        if (ZSTD_isError(bytes) || frame == MOST_FRAMES)
            return FAIL(GEMMLET_ERROR_FILE, "cannot expand %s: %s", path,
                        ZSTD_isError(bytes) ? ZSTD_getErrorName(bytes) : "it has too many frames");
        text[bytes] = '\0';
        struct card card;
        TRY(card_parse(text, &card));
        timings->cards[frame] = card_open(&card);
        TRY(timings->cards[frame] ? GEMMLET_OK : GEMMLET_ERROR_FILE);
        TRY(timings_parse(timings->cards[frame], card.hertz, METHOD_WORKSPACE_BYTES, path, text, timings));
        file.data += length;
        file.bytes -= length;
    }
    return GEMMLET_OK;
}

gemmlet_status timings_load(const char *path, struct timings *timings)
{
    struct file_text file;
    *timings = (struct timings){0};
    if (!file_read(path, MOST_BYTES, &file))
        return FAIL(GEMMLET_ERROR_FILE, "cannot read %s: %s", path, strerror(errno));
    char *text = malloc(MOST_BYTES + 1);
    gemmlet_status status = text ? read_frames(path, file, text, timings)
                                 : FAIL(GEMMLET_ERROR_MEMORY, "no host memory for %s", path);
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
