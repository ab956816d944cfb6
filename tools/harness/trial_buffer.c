/* Lays out a trial's matrix, chooses its values and writes them to the device. */
#include "tools/harness/trial_buffer.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/arithmetic.h"
#include "core/number.h"
#include "core/status.h"

enum {
    GUARD_BYTES = 4096,
    UPLOAD_BYTES = 64 << 20,   /* staged on the host at a time */
    THREAD_ELEMENTS = 1 << 19, /* the least that is worth a thread */
    MAX_THREADS = 16
};

/* Sums of k products must be exact in f32 and far inside f16's range. So the values shrink as k grows, and at
 * last thin out, which keeps a sum's standard deviation under 1500. */
static double draw_integer(struct random *random, int index, int64_t k)
{
    if (k <= 4096)
        return (double)random_between(random, 0, 3);
    double density = fmin(0.75, sqrt(0x1p21 / (double)k));
    return index < density * TRIAL_PALETTE_SIZE;
}

/* Never subnormal in f16, since some matrix units flush such inputs. */
static double draw_real(struct random *random, gemmlet_type type)
{
    double value = 0, stored;
    while (fabs(value) < 0x1p-14) {
        number_store(type, &stored, 0, random_normal(random));
        value = number_load(type, &stored, 0);
    }
    return value;
}

/* Each value comes with its negative, so that sums grow as the root of k. */
static void choose_palette(struct trial_buffer *buffer, const struct trial_spec *spec)
{
    struct random random = {.seed = random_at(spec->seed, (uint64_t)buffer->name)};
    buffer->seed = random_bits(&random);
    for (int i = 0; i < TRIAL_PALETTE_SIZE; i += 2) {
        double value = spec->fill == TRIAL_RANDOM
                           ? draw_real(&random, buffer->type)
                           : draw_integer(&random, i, buffer->name == 'C' ? 0 : spec->k);
        buffer->palette[i] = value;
        buffer->palette[i + 1] = 0 - value;
    }
}

/* False if the size in bytes overflows. */
static bool measure(struct trial_buffer *buffer, const struct trial_matrix *matrix)
{
    int64_t guard = GUARD_BYTES / buffer->element_bytes, bytes;
    if (!checked_multiply_add(1, buffer->width, matrix->pad, &buffer->ld) ||
        !checked_multiply_add(buffer->lines, buffer->ld, matrix->gap, &buffer->stride) ||
        !checked_multiply_add(1, guard, matrix->offset, &buffer->first) ||
        !checked_multiply_add(buffer->entries, buffer->stride, buffer->first, &buffer->size) ||
        !checked_multiply_add(buffer->size, buffer->element_bytes, GUARD_BYTES, &bytes))
        return false;
    bool empty = buffer->entries == 0 || buffer->lines == 0 || buffer->width == 0;
    buffer->end = empty ? buffer->first : buffer->size - matrix->gap - matrix->pad;
    buffer->size = matrix->at_end ? buffer->end : buffer->size + guard;
    buffer->stride = max64(buffer->stride, 1);
    buffer->blank |= empty;
    return true;
}

gemmlet_status trial_buffer_plan(struct trial_buffer *buffer, const struct trial_spec *spec, char name)
{
    const struct trial_matrix *matrix = name == 'A' ? &spec->a : name == 'B' ? &spec->b : &spec->c;
    int64_t rows = name == 'B' ? spec->k : spec->m, columns = name == 'A' ? spec->k : spec->n;
    if (matrix->type < GEMMLET_F16 || matrix->type > GEMMLET_F64)
        return FAIL(GEMMLET_ERROR_ARGUMENT, "%c's type is %d, but a trial takes f16, bf16, f32 or f64", name,
                    (int)matrix->type);
    if (matrix->layout != GEMMLET_ROW_MAJOR && matrix->layout != GEMMLET_COL_MAJOR)
        return FAIL(GEMMLET_ERROR_ARGUMENT, "%c's layout is %d, which is not a gemmlet_layout", name,
                    (int)matrix->layout);
    if (rows < 0 || columns < 0 || spec->count < 0 || matrix->pad < 0 || matrix->gap < 0 ||
        matrix->offset < 0)
        return FAIL(GEMMLET_ERROR_ARGUMENT,
                    "%c is %" PRId64 " entries of %" PRId64 " x %" PRId64 " with pad %" PRId64
                    ", gap %" PRId64 " and offset %" PRId64 ", but none may be negative",
                    name, spec->count, rows, columns, matrix->pad, matrix->gap, matrix->offset);

    buffer->name = name;
    buffer->type = matrix->type;
    buffer->layout = matrix->layout;
    buffer->element_bytes = (int64_t)gemmlet_type_size(matrix->type);
    buffer->entries = matrix->shared && name != 'C' ? 1 : spec->count;
    buffer->lines = matrix->layout == GEMMLET_ROW_MAJOR ? rows : columns;
    buffer->width = matrix->layout == GEMMLET_ROW_MAJOR ? columns : rows;
    buffer->value = matrix->value;
    buffer->blank = !matrix->value && (name == 'C' ? spec->beta : spec->alpha) == 0;
    if (!measure(buffer, matrix))
        return FAIL(GEMMLET_ERROR_ARGUMENT,
                    "%c is %" PRId64 " entries of %" PRId64 " x %" PRId64 ", which is over 2^63 bytes", name,
                    buffer->entries, rows, columns);
    if (!buffer->blank)
        choose_palette(buffer, spec);
    return GEMMLET_OK;
}

/* A range of the buffer's elements to be drawn on the host. */
struct piece {
    const struct trial_buffer *buffer;
    const char *palette; /* in the buffer's type */
    char *to;
    int64_t from, end;
};

static inline void draw_run(const struct piece *piece, char *restrict to, int64_t index, int64_t count,
                            int64_t bytes)
{
    for (int64_t i = 0; i < count; i++)
        memcpy(to + i * bytes, piece->palette + trial_buffer_draw(piece->buffer, index + i) * bytes,
               (size_t)bytes);
}

static void compute_run(const struct trial_buffer *buffer, char *to, int64_t line, int64_t place,
                        int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        number_store(buffer->type, to, (size_t)i,
                     buffer->layout == GEMMLET_ROW_MAJOR ? buffer->value(line, place + i)
                                                         : buffer->value(place + i, line));
}

static void *draw_piece(void *argument)
{
    const struct piece *piece = argument;
    const struct trial_buffer *buffer = piece->buffer;
    int64_t bytes = buffer->element_bytes, end = min64(piece->end, buffer->end);
    memset(piece->to, TRIAL_BLANK, (size_t)((piece->end - piece->from) * bytes));
    for (int64_t at = max64(piece->from, buffer->first); at < end;) {
        int64_t entry = (at - buffer->first) / buffer->stride, within = (at - buffer->first) % buffer->stride;
        int64_t line = within / buffer->ld, place = within % buffer->ld;
        int64_t count = line < buffer->lines ? min64(buffer->width - place, end - at) : 0;
        int64_t index = (entry * buffer->lines + line) * buffer->width + place;
        char *to = piece->to + (at - piece->from) * bytes;
        if (buffer->value)
            compute_run(buffer, to, line, place, count);
        else if (bytes == 2) /* a constant size makes each copy one instruction */
            draw_run(piece, to, index, count, 2);
        else if (bytes == 4)
            draw_run(piece, to, index, count, 4);
        else
            draw_run(piece, to, index, count, 8);
        at += line < buffer->lines ? buffer->ld - place : buffer->stride - within;
    }
    return NULL;
}

static void draw_in_parallel(const struct piece *whole)
{
    int64_t length = whole->end - whole->from, count = min64(divide_up(length, THREAD_ELEMENTS), MAX_THREADS);
    if (count > 1)
        count = min64(count, max64(sysconf(_SC_NPROCESSORS_ONLN), 1));
    struct piece pieces[MAX_THREADS];
    pthread_t threads[MAX_THREADS];
    int started = 0;
    for (int i = 0; i < count; i++) {
        pieces[i] = *whole;
        pieces[i].from = whole->from + length * i / count;
        pieces[i].end = whole->from + length * (i + 1) / count;
        pieces[i].to += (pieces[i].from - whole->from) * whole->buffer->element_bytes;
        if (i + 1 < count && pthread_create(&threads[started], NULL, draw_piece, &pieces[i]) == 0)
            started++;
        else
            draw_piece(&pieces[i]);
    }
    for (int i = 0; i < started; i++)
        pthread_join(threads[i], NULL);
}

gemmlet_status trial_buffer_write(const struct trial_buffer *buffer, struct arch_device *device)
{
    int64_t bytes = buffer->element_bytes, step = min64(buffer->size, UPLOAD_BYTES / bytes);
    if (buffer->blank)
        return device->driver->fill(device, NULL, buffer->memory, TRIAL_BLANK,
                                    (size_t)(buffer->size * bytes));

    char *palette = malloc((size_t)((TRIAL_PALETTE_SIZE + step) * bytes));
    if (!palette)
        return FAIL(GEMMLET_ERROR_MEMORY, "the host has no room to stage %" PRId64 " bytes of %c",
                    step * bytes, buffer->name);
    for (size_t i = 0; i < TRIAL_PALETTE_SIZE; i++)
        number_store(buffer->type, palette, i, buffer->palette[i]);
    gemmlet_status status = GEMMLET_OK;
    for (int64_t from = 0; from < buffer->size && status == GEMMLET_OK; from += step) {
        struct piece piece = {buffer, palette, palette + TRIAL_PALETTE_SIZE * bytes, from,
                              min64(from + step, buffer->size)};
        draw_in_parallel(&piece);
        status = device->driver->upload(device, buffer->memory + from * bytes, piece.to,
                                        (size_t)((piece.end - from) * bytes));
    }
    free(palette);
    return status;
}
