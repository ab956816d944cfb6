/* Kernels of one catalogue line have much code in common, and relatives nearly all. So neighbours share a
 * zstd frame, which makes them less than half as large as they would be apart. */
#include "tools/kernels/embed.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zstd.h>

#include "core/parallel.h"
#include "core/status.h"
#include "gemm/module/images.h"

enum {
    FRAME_BYTES = 2 << 20, /* the most before compression; loading one kernel expands them all */
    COMPRESSION_LEVEL = 12
};

/* One form of one job. The first of a frame holds the frame. */
struct entry {
    const struct job *job;
    const struct code *code;
    struct image image;
    void *frame;
};

static int compare_entries(const void *first, const void *second)
{
    const struct entry *a = first, *b = second;
    const ptrdiff_t orders[] = {(int)a->image.form - (int)b->image.form,
                                __builtin_ctz(arch_target_lineage(a->job->target)) -
                                    __builtin_ctz(arch_target_lineage(b->job->target)),
                                a->job->line - b->job->line};
    for (size_t i = 0; i < sizeof orders / sizeof *orders; i++)
        if (orders[i])
            return (int)orders[i];
    return (int)(a->job - b->job);
}

/* Returns their number. Each has its place in a frame, and the first of each frame has the frame's size. */
static size_t list_entries(const struct job *jobs, size_t count, struct entry *entries)
{
    struct entry *end = entries;
    for (const struct job *job = jobs; job < jobs + count; job++) {
        *end++ = (struct entry){job, &job->binary, .image.form = ARCH_FORM_BINARY};
        if (job->portable.bytes)
            *end++ = (struct entry){job, &job->portable, .image.form = ARCH_FORM_PORTABLE};
    }
    qsort(entries, (size_t)(end - entries), sizeof *entries, compare_entries);
    for (struct entry *entry = entries, *first = entries; entry < end; entry++) {
        if (first->image.frame_bytes + entry->code->size > FRAME_BYTES)
            first = entry;
        entry->image.start = first->image.frame_bytes;
        first->image.frame_bytes += entry->code->size;
    }
    return (size_t)(end - entries);
}

/* Leaves code_bytes 0 if memory runs out. */
static void compress_frame(void *context, size_t index)
{
    struct entry *first = (struct entry *)context + index;
    size_t bytes = first->image.frame_bytes, room = ZSTD_compressBound(bytes);
    if (bytes == 0)
        return;
    char *plain = malloc(bytes);
    ZSTD_CCtx *zstd = ZSTD_createCCtx();
    first->frame = malloc(room);
    if (plain && zstd && first->frame) {
        size_t filled = 0;
        for (const struct entry *entry = first; filled < bytes; filled += entry++->code->size)
            memcpy(plain + filled, entry->code->bytes, entry->code->size);
        ZSTD_CCtx_setParameter(zstd, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
        ZSTD_CCtx_setParameter(zstd, ZSTD_c_checksumFlag, 1);
        size_t size = ZSTD_compress2(zstd, first->frame, room, plain, bytes);
        first->image.code_bytes = ZSTD_isError(size) ? 0 : size;
    }
    ZSTD_freeCCtx(zstd);
    free(plain);
}

static gemmlet_status write_entries(const struct entry *entries, size_t count, FILE *table, FILE *blob)
{
    struct image frame = {0};
    for (const struct entry *entry = entries; entry < entries + count; entry++) {
        if (entry->image.start == 0) {
            frame = entry->image;
            if (frame.code_bytes == 0)
                return NO_MEMORY("compressing %s", entry->job->name);
            frame.offset = (size_t)ftell(blob);
            fwrite(entry->frame, 1, frame.code_bytes, blob);
        }
        fprintf(table, "    {%d, %d, 0x%016" PRIx64 "U, %zu, %zu, %zu, %zu, %zu}, /* %s */\n",
                (int)entry->job->target, (int)entry->image.form, image_key(&entry->job->variant),
                frame.offset, frame.code_bytes, frame.frame_bytes, entry->image.start, entry->code->size,
                entry->job->name);
    }
    return GEMMLET_OK;
}

static gemmlet_status write_images(const struct job *jobs, size_t count, FILE *table, FILE *blob)
{
    struct entry *entries;
    ALLOCATE(entries, (2 * count + 1) * sizeof *entries, "the list of images");
    count = list_entries(jobs, count, entries);
    parallel_for(count, compress_frame, entries);
    fputs("static const struct image images[] = {\n", table);
    gemmlet_status status = write_entries(entries, count, table, blob);
    fputs("    {0},\n};\n\n", table);
    for (size_t i = 0; i < count; i++)
        free(entries[i].frame);
    free(entries);
    return status;
}

gemmlet_status embed(const char *folder, const struct job *jobs, size_t count, const struct file_text *tuning,
                     const struct epilogues *epilogues)
{
    char table_path[PATH_MAX], blob_path[PATH_MAX];
    snprintf(table_path, sizeof table_path, "%s/images.c", folder);
    snprintf(blob_path, sizeof blob_path, "%s/images.bin", folder);
    FILE *table = fopen(table_path, "w"), *blob = fopen(blob_path, "wb");
    gemmlet_status status = GEMMLET_OK;
    if (table && blob) {
        fprintf(table,
                "#include \"gemm/module/images.h\"\n\n"
                "extern const unsigned char image_code[];\n"
                "__asm__(\".pushsection .rodata; .global image_code; .hidden image_code; image_code:\"\n"
                "        \".incbin \\\"%s\\\"; .byte 0; .popsection\");\n\n",
                blob_path);
        if (tuning->data)
            fwrite(tuning->data, 1, tuning->bytes, blob);
        status = write_images(jobs, count, table, blob);
        if (status == GEMMLET_OK)
            status = epilogues_write(epilogues, folder, table);
        fprintf(
            table,
            "const struct built_in *gemmlet_private_built_in(void)\n{\n"
            "    static const struct built_in all = {source_digest, images, image_code, %zu, epilogues, %d};\n"
            "    return &all;\n}\n",
            tuning->bytes, epilogues->count);
    }
    bool written = table && blob && !ferror(table) && !ferror(blob);
    written = (!table || fclose(table) == 0) && written;
    written = (!blob || fclose(blob) == 0) && written;
    return written ? status : FAIL(GEMMLET_ERROR_FILE, "cannot write in %s", folder);
}
