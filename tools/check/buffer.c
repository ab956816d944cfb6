/* Lays out one of a check's arrays, chooses its values and writes them to the device. */
#include "tools/check/buffer.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/arithmetic.h"
#include "core/number.h"
#include "core/status.h"
#include "gemm/problem/types.h"
#include "tools/check/estimate.h"
#include "tools/check/scaling.h"

enum {
    GUARD_BYTES = 4096,
    STAGGER_ROOM = 4,          /* elements */
    UPLOAD_BYTES = 64 << 20,   /* staged on the host at a time */
    THREAD_ELEMENTS = 1 << 19, /* the least that is worth a thread */
    MAX_THREADS = 16
};

/* ---- What each role asks for ---- */

enum kind { OPERAND, TERM, POINT, SCALE, BIAS, SCALAR };

struct request {
    const char *name;
    enum kind kind;
    struct check_matrix matrix;
    int64_t rows, columns;
    bool read; /* by the product */
};

static struct request vector_request(const char *name, enum kind kind, const struct check_vector *vector,
                                     int64_t length, bool read)
{
    struct check_matrix matrix = {.type = vector->type,
                                  .layout = GEMMLET_ROW_MAJOR,
                                  .gap = vector->gap,
                                  .offset = vector->offset,
                                  .shared = vector->shared,
                                  .at_end = vector->at_end,
                                  .value = vector->value};
    return (struct request){name, kind, matrix, 1, vector->single ? 1 : length, read};
}

enum check_role check_holder(const struct check_spec *spec, enum check_role role)
{
    if (role != ROLE_ADDEND && role != ROLE_DERIVATIVE_AT)
        return role;
    const struct check_matrix *matrix = role == ROLE_ADDEND ? &spec->addend : &spec->derivative_at;
    if (matrix->home == CHECK_IN_SAVE_Z)
        return ROLE_SAVE_Z;
    return matrix->home == CHECK_IN_C || (role == ROLE_ADDEND && !matrix->type) ? ROLE_C : role;
}

static struct request request_for(const struct check_spec *spec, enum check_role role)
{
    static const char *const scaling_names[] = {"scale_a", "scale_b", "scale_b2", "B's codes", "B2's codes"};
    if (role >= ROLE_SCALE_A) {
        struct check_extent x = check_scaling_extent(spec, role);
        return (struct request){scaling_names[role - ROLE_SCALE_A], SCALE, x.matrix, x.rows, x.columns, true};
    }
    int64_t m = spec->m, n = spec->n, k = spec->k;
    bool multiplies = check_multiplies(spec);
    bool is_term = (check_adds(spec) && check_holder(spec, ROLE_ADDEND) == role) ||
                   check_holder(spec, ROLE_DERIVATIVE_AT) == role;
    struct check_vector scalar = {.shared = true, .at_end = true};
    if (role == ROLE_ALPHA ? spec->device_alpha : spec->device_beta)
        scalar.type = scalar_type(spec->c.type);
    const struct request requests[ROLE_SCALE_A] = {
        [ROLE_C] = {"C", TERM, spec->c, m, n, is_term},
        [ROLE_SAVE_Z] = {"save_z", TERM, spec->save_z, m, n, is_term},
        [ROLE_A] = {"A", OPERAND, spec->a, m, k, multiplies},
        [ROLE_B] = {"B", OPERAND, spec->b, k, n, multiplies},
        [ROLE_B2] = {"B2", OPERAND, spec->b2, k, n, multiplies},
        [ROLE_ADDEND] = {"addend", TERM, spec->addend, m, n, is_term},
        [ROLE_DERIVATIVE_AT] = {"derivative_at", POINT, spec->derivative_at, m, n, true},
        [ROLE_SCALE_M] = vector_request("scale_m", SCALE, &spec->scale_m, m, multiplies),
        [ROLE_SCALE_N] = vector_request("scale_n", SCALE, &spec->scale_n, n, multiplies),
        [ROLE_SCALE_N2] = vector_request("scale_n2", SCALE, &spec->scale_n2, n, multiplies),
        [ROLE_BIAS_M] = vector_request("bias_m", BIAS, &spec->bias_m, m, true),
        [ROLE_BIAS_N] = vector_request("bias_n", BIAS, &spec->bias_n, n, true),
        [ROLE_BIAS_N2] = vector_request("bias_n2", BIAS, &spec->bias_n2, n, true),
        [ROLE_ALPHA] = vector_request("device_alpha", SCALAR, &scalar, 1, true),
        [ROLE_BETA] = vector_request("device_beta", SCALAR, &scalar, 1, true),
    };
    return requests[role];
}

/* ---- Values ---- */

/* Sums of k products must be exact in f32 and far inside f16's range. So operands shrink as k grows, and at
 * last thin out, which keeps a sum's standard deviation under 1500. No 128 products add up to more than 11
 * bits, which FP8 units hold. */
static double draw_exact(struct random *random, enum kind kind, int index, int64_t k)
{
    static const double scales[] = {0.25, 0.5, 0.75, 1.25, 1.5};
    if (kind == SCALE)
        return scales[random_between(random, 0, COUNT_OF(scales) - 1)];
    if (kind == POINT)
        return (double)random_between(random, 0, 16) / 4;
    if (kind == BIAS)
        return (double)random_between(random, 1, 6);
    if (kind == TERM || k <= 4096)
        return (double)random_between(random, 0, 3);
    double density = fmin(0.75, sqrt(0x1p21 / (double)k));
    return index < density * CHECK_PALETTE_SIZE;
}

/* Integers use their range, and their scales undo that. */
static double draw_real(struct random *random, enum kind kind, gemmlet_type type, gemmlet_type input)
{
    enum { I8_DEVIATION = 40, I32_DEVIATION = 1 << 16 };
    if (kind == SCALE)
        return (float)((0.5 + random_uniform(random)) / (input == GEMMLET_I8 ? I8_DEVIATION : 1));
    double deviation = type == GEMMLET_I8 ? I8_DEVIATION : type == GEMMLET_I32 ? I32_DEVIATION : 1, value = 0;
    while (fabs(value) < 0x1p-14) /* never subnormal in f16, since some tensor cores flush such inputs */
        value = check_round(type, deviation * random_normal(random));
    return value;
}

/* Each value comes with its negative, so that sums grow as the root of k. */
static void choose_palette(struct check_buffer *buffer, const struct check_spec *spec, enum kind kind,
                           double scalar, double imaginary)
{
    gemmlet_type type = number_part_type(buffer->type);
    struct random random = {.seed = random_at(buffer->seed, UINT64_MAX)};
    for (int i = 0; i < CHECK_PALETTE_SIZE; i += 2) {
        double value = kind == SCALAR                 ? check_round(type, scalar)
                       : spec->fill != CHECK_INTEGERS ? draw_real(&random, kind, type, spec->a.type)
                                                      : draw_exact(&random, kind, i, spec->k);
        buffer->palette[i] = value;
        buffer->palette[i + 1] = check_round(type, kind == SCALAR ? imaginary : 0 - value);
    }
}

/* A narrow type gets one value from each bin, at the same place in a bin and in its mirror image. */
static void choose_bins(struct check_buffer *buffer, enum data_kind data)
{
    data_bins(data, buffer->type, buffer->palette, buffer->widths);
    buffer->continuous = buffer->type == GEMMLET_F32 || buffer->type == GEMMLET_F64 || buffer->parts == 2;
    for (int i = 0; i < CHECK_PALETTE_SIZE && !buffer->continuous; i++) {
        double place = random_uniform(&(struct random){~buffer->seed, (uint64_t)i / 2});
        buffer->palette[i] = check_round(buffer->type, buffer->palette[i] + place * buffer->widths[i]);
    }
}

/* ---- Layout ---- */

static bool lies_along(gemmlet_axis axis, enum check_role role)
{
    bool is_b = role == ROLE_B || role == ROLE_B2;
    return axis == GEMMLET_AXIS_K ? is_b || role == ROLE_A : axis && !is_b && (int)role < CHECK_MATRICES;
}

/* False if the size in bytes overflows. */
static bool measure(struct check_buffer *buffer, const struct check_matrix *matrix)
{
    int64_t guard = GUARD_BYTES / buffer->element_bytes, bytes, elements;
    int64_t unit = buffer->indirect && !buffer->staggered ? 16 / buffer->element_bytes : 1;
    if (!checked_multiply_add(1, buffer->width, matrix->pad, &buffer->ld) ||
        !checked_multiply_add(buffer->lines, buffer->ld, matrix->gap, &elements) ||
        !checked_multiply_add(1, elements, buffer->staggered ? STAGGER_ROOM : unit - 1, &buffer->stride) ||
        !checked_multiply_add(1, guard + unit - 1, matrix->offset, &buffer->first))
        return false;
    buffer->stride -= buffer->stride % unit;
    buffer->first -= buffer->first % unit;
    if (!checked_multiply_add(buffer->entries, buffer->stride, buffer->first, &buffer->size) ||
        !checked_multiply_add(buffer->size, buffer->element_bytes, GUARD_BYTES, &bytes))
        return false;
    bool empty = buffer->entries == 0 || buffer->lines == 0 || buffer->width == 0;
    buffer->end =
        empty ? buffer->first
              : check_buffer_start(buffer, buffer->entries - 1) + elements - matrix->gap - matrix->pad;
    buffer->size = matrix->at_end ? buffer->end : buffer->size + guard;
    buffer->stride = max64(buffer->stride, 1);
    buffer->blank |= empty;
    return true;
}

static gemmlet_status check_request(const struct request *request, int64_t count)
{
    const struct check_matrix *matrix = &request->matrix;
    if (!number_type_name(matrix->type))
        return FAIL(GEMMLET_ERROR_ARGUMENT, "%s's type is %d, which is not a gemmlet_type", request->name,
                    (int)matrix->type);
    if (matrix->layout != GEMMLET_ROW_MAJOR && matrix->layout != GEMMLET_COL_MAJOR)
        return FAIL(GEMMLET_ERROR_ARGUMENT, "%s's layout is %d, which is not a gemmlet_layout", request->name,
                    (int)matrix->layout);
    if (request->rows < 0 || request->columns < 0 || count < 0 || matrix->pad < 0 || matrix->gap < 0 ||
        matrix->offset < 0)
        return FAIL(GEMMLET_ERROR_ARGUMENT,
                    "%s is %" PRId64 " entries of %" PRId64 " x %" PRId64 " with pad %" PRId64
                    ", gap %" PRId64 " and offset %" PRId64 ", but none may be negative",
                    request->name, count, request->rows, request->columns, matrix->pad, matrix->gap,
                    matrix->offset);
    return GEMMLET_OK;
}

gemmlet_status check_buffer_plan(struct check_buffer *buffer, const struct check_spec *spec,
                                 enum check_role role)
{
    struct request request = request_for(spec, role);
    const struct check_matrix *matrix = &request.matrix;
    bool needed = role == ROLE_A || role == ROLE_B || role == ROLE_C ||
                  (role == ROLE_SAVE_Z &&
                   (spec->addend.home == CHECK_IN_SAVE_Z || spec->derivative_at.home == CHECK_IN_SAVE_Z));
    if (!needed && (!matrix->type || check_holder(spec, role) != role))
        return GEMMLET_OK;
    TRY(check_request(&request, spec->count));

    buffer->name = request.name;
    buffer->type = matrix->type;
    buffer->layout = matrix->layout;
    buffer->element_bytes = (int64_t)gemmlet_type_size(matrix->type);
    buffer->shared = (matrix->shared && (int)role >= CHECK_OUTPUTS) || lies_along(spec->groups.axis, role);
    buffer->indirect = spec->batch != CHECK_STRIDED && (int)role < CHECK_MATRICES;
    buffer->staggered = buffer->indirect && (spec->batch == CHECK_POINTERS ||
                                             (spec->batch == CHECK_UNPROMISED_POINTERS && matrix->offset));
    buffer->entries = buffer->shared ? 1 : spec->count;
    buffer->lines = matrix->layout == GEMMLET_ROW_MAJOR ? request.rows : request.columns;
    buffer->width = matrix->layout == GEMMLET_ROW_MAJOR ? request.columns : request.rows;
    buffer->parts = 1 + number_is_complex(matrix->type);
    buffer->is_scalar = request.kind == SCALAR;
    buffer->value = matrix->value;
    buffer->imaginary = matrix->imaginary;
    buffer->only_entry = matrix->only_entry;
    buffer->blank = !matrix->value && !request.read;
    buffer->seed = random_at(spec->seed, role);
    if (!measure(buffer, matrix))
        return FAIL(GEMMLET_ERROR_ARGUMENT,
                    "%s is %" PRId64 " entries of %" PRId64 " x %" PRId64 ", which is over 2^63 bytes",
                    request.name, buffer->entries, request.rows, request.columns);
    if (buffer->blank || (buffer->value && !buffer->only_entry))
        return GEMMLET_OK;
    if (role >= ROLE_SCALE_A)
        check_scaling_palette(buffer, spec, role);
    else if (spec->fill == CHECK_REAL && request.kind != SCALE && request.kind != SCALAR)
        choose_bins(buffer, role == ROLE_A ? spec->data : DATA_NORMAL);
    else
        choose_palette(buffer, spec, request.kind, role == ROLE_ALPHA ? spec->alpha : spec->beta,
                       role == ROLE_ALPHA ? spec->alpha_imag : spec->beta_imag);
    return GEMMLET_OK;
}

/* ---- Writing ---- */

/* A range of the buffer's elements to be drawn on the host. */
struct piece {
    const struct check_buffer *buffer;
    const char *palette; /* in the buffer's type */
    char *to;
    int64_t from, end;
};

static inline void draw_run(const struct piece *piece, char *restrict to, int64_t index, int64_t count,
                            int64_t bytes)
{
    for (int64_t i = 0; i < count; i++)
        memcpy(to + i * bytes, piece->palette + check_buffer_draw(piece->buffer, index + i) * bytes,
               (size_t)bytes);
}

static void compute_run(const struct check_buffer *buffer, char *to, int64_t entry, int64_t line,
                        int64_t place, int64_t count)
{
    bool by_rows = buffer->layout == GEMMLET_ROW_MAJOR;
    for (int64_t i = 0; i < count; i++) {
        int64_t along = place + i / buffer->parts;
        number_store(buffer->type, to, (size_t)i,
                     check_buffer_part(buffer, entry, by_rows ? line : along, by_rows ? along : line,
                                       (int)(i % buffer->parts)));
    }
}

static void *draw_piece(void *argument)
{
    const struct piece *piece = argument;
    const struct check_buffer *buffer = piece->buffer;
    int64_t bytes = buffer->element_bytes, end = min64(piece->end, buffer->end);
    memset(piece->to, CHECK_BLANK, (size_t)((piece->end - piece->from) * bytes));
    for (int64_t at = max64(piece->from, buffer->first); at < end;) {
        int64_t slot = (at - buffer->first) / buffer->stride, within = at - check_buffer_start(buffer, slot);
        int64_t line = within / buffer->ld, place = within % buffer->ld;
        if (within < 0 || line >= buffer->lines) {
            at = check_buffer_start(buffer, slot + (within >= 0));
            continue;
        }
        int64_t count = min64(buffer->width - place, end - at) * buffer->parts;
        int64_t index = ((slot * buffer->lines + line) * buffer->width + place) * buffer->parts;
        char *to = piece->to + (at - piece->from) * bytes;
        int64_t entry = check_buffer_slot(buffer, slot);
        if (check_buffer_computes(buffer, entry))
            compute_run(buffer, to, entry, line, place, count);
        else if (buffer->continuous)
            for (int64_t i = 0; i < count; i++)
                number_store(buffer->type, to, (size_t)i, check_buffer_drawn(buffer, index + i));
        else if (bytes == 1) /* a constant size makes each copy one instruction */
            draw_run(piece, to, index, count, 1);
        else if (bytes == 2)
            draw_run(piece, to, index, count, 2);
        else if (bytes == 4 || buffer->type == GEMMLET_CF32)
            draw_run(piece, to, index, count, 4);
        else
            draw_run(piece, to, index, count, 8);
        at += buffer->ld - place;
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

gemmlet_status check_buffer_write(const struct check_buffer *buffer, struct arch_device *device)
{
    int64_t bytes = buffer->element_bytes, step = min64(buffer->size, UPLOAD_BYTES / bytes);
    if (buffer->blank)
        return device->driver->fill(device, NULL, buffer->memory, CHECK_BLANK,
                                    (size_t)(buffer->size * bytes));

    char *palette = malloc((size_t)((CHECK_PALETTE_SIZE + step) * bytes));
    if (!palette)
        return FAIL(GEMMLET_ERROR_MEMORY, "the host has no room to stage %" PRId64 " bytes of %s",
                    step * bytes, buffer->name);
    for (size_t i = 0; i < CHECK_PALETTE_SIZE; i++)
        number_store(buffer->type, palette, i, buffer->palette[i]);
    gemmlet_status status = GEMMLET_OK;
    for (int64_t from = 0; from < buffer->size && status == GEMMLET_OK; from += step) {
        struct piece piece = {buffer, palette, palette + CHECK_PALETTE_SIZE * bytes, from,
                              min64(from + step, buffer->size)};
        draw_in_parallel(&piece);
        status = device->driver->upload(device, buffer->memory + from * bytes, piece.to,
                                        (size_t)((piece.end - from) * bytes));
    }
    free(palette);
    return status;
}
