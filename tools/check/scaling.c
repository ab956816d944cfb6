/* Lays out and draws a check's codes and scales, and says what they stand for. */
#include "tools/check/scaling.h"

#include "core/arithmetic.h"
#include "core/status.h"
#include "gemm/module/device.h"
#include "tools/common/arena.h"
#include "tools/common/weights.h"

enum { E8M0_BIAS = 127 };

static bool is_codes(enum check_role role)
{
    return role == ROLE_CODES || role == ROLE_CODES2;
}

/* As the matrix is whose codes or scales they are. */
static bool is_shared(const struct check_spec *spec, enum check_role role)
{
    return role == ROLE_CODES2 || role == ROLE_SCALE_B2 ? spec->b2.shared : spec->b.shared;
}

static int64_t block_n(const struct check_spec *spec)
{
    return spec->scaling == SCALING_LINES ? 1 : SCALE_BLOCK;
}

/* They are laid out as cuBLASLt takes them. */
static struct check_extent block_scales(const struct check_spec *spec, enum check_role role)
{
    int64_t blocks = divide_up(spec->k, SCALE_BLOCK);
    struct check_matrix matrix = {GEMMLET_F32, GEMMLET_COL_MAJOR, .shared = is_shared(spec, role)};
    if (role == ROLE_SCALE_A) {
        matrix.shared = spec->a.shared || spec->groups.axis;
        return (struct check_extent){matrix, spec->m, blocks};
    }
    if (spec->scaling == SCALING_LINES)
        matrix.layout = GEMMLET_ROW_MAJOR;
    else
        matrix.pad = round_up(blocks, 4) - blocks;
    return (struct check_extent){matrix, blocks, divide_up(spec->n, block_n(spec))};
}

struct check_extent check_scaling_extent(const struct check_spec *spec, enum check_role role)
{
    struct weight_form form = weight_form(spec->scaling);
    struct check_matrix bytes = {GEMMLET_I8, GEMMLET_COL_MAJOR, .shared = is_shared(spec, role)};
    if (!spec->scaling || ((role == ROLE_SCALE_B2 || role == ROLE_CODES2) && !spec->b2.type) ||
        (form.format ? role == ROLE_SCALE_A : is_codes(role)))
        return (struct check_extent){.rows = 0};
    if (!form.format)
        return block_scales(spec, role);
    if (is_codes(role))
        return (struct check_extent){bytes, 4 * divide_up(spec->k, 32 / form.bits), spec->n};
    if (spec->scaling != SCALING_MXFP4)
        bytes.type = spec->scaling == SCALING_NVFP4 ? GEMMLET_E4M3 : spec->a.type;
    return (struct check_extent){bytes, divide_up(spec->k, form.group), spec->n};
}

/* ---- Values ---- */

/* A byte of codes, and the byte of their negatives. */
static void draw_codes(struct random *random, struct weight_form form, double bytes[2])
{
    int half = (1 << form.bits) / 2, drawn[2] = {0, 0};
    for (int shift = 0; shift < 8; shift += form.bits) {
        int value = (int)random_between(random, 1 - half, half - 1);
        for (int i = 0; i < 2; i++, value = -value) /* an integer has an offset, and e2m1 a sign bit */
            drawn[i] |= (form.scale_bytes == 2 ? half + value : value < 0 ? half - value : value) << shift;
    }
    for (int i = 0; i < 2; i++)
        bytes[i] = drawn[i] - (drawn[i] > INT8_MAX ? 256 : 0);
}

/* A scale has so few bits that every weight is exact in A's type, in which the peer gets it. */
static double draw_scale(struct random *random, int scaling)
{
    struct weight_form form = weight_form(scaling);
    if (!form.format)
        return (float)(0.5 + random_uniform(random));
    if (scaling == SCALING_MXFP4)
        return (double)(E8M0_BIAS - random_between(random, 1, 3));
    return form.bits == 8 ? ldexp(1, -(int)random_between(random, 5, 7))
                          : (double)random_between(random, 5, 15) / 32;
}

void check_scaling_palette(struct check_buffer *buffer, const struct check_spec *spec, enum check_role role)
{
    struct random random = {.seed = random_at(buffer->seed, UINT64_MAX)};
    for (int i = 0; i < CHECK_PALETTE_SIZE; i += 1 + is_codes(role))
        if (is_codes(role))
            draw_codes(&random, weight_form(spec->scaling), buffer->palette + i);
        else
            buffer->palette[i] = draw_scale(&random, spec->scaling);
}

double check_weight(const struct check_buffer *b, int64_t entry, int64_t p, int64_t column)
{
    static const double e2m1[] = {0, 0.5, 1, 1.5, 2, 3, 4, 6};
    struct weight_form form = weight_form(b->scaling);
    int byte =
        (int)check_buffer_drawn(b->codes, check_buffer_index(b->codes, entry, p * form.bits / 8, column)) &
        255;
    int code = byte >> (p * form.bits % 8) & ((1 << form.bits) - 1);
    double scale =
        check_buffer_drawn(b->scales, check_buffer_index(b->scales, entry, p / max64(form.group, 1), column));
    if (form.scale_bytes == 2)
        return scale * (code - ldexp(1, form.bits - 1));
    return (b->scaling == SCALING_MXFP4 ? ldexp(1, (int)scale - E8M0_BIAS) : scale) * (code & 8 ? -1 : 1) *
           e2m1[code & 7];
}

double check_block_scale(const struct check_spec *spec, const struct check_buffer buffers[CHECK_ROLES],
                         enum check_role role, int64_t entry, int64_t line, int64_t p)
{
    if (spec->scaling < SCALING_BLOCKS)
        return 1;
    const struct check_buffer *scales = &buffers[ROLE_SCALE_A + (role - ROLE_A)];
    return role == ROLE_A ? check_buffer_value(scales, entry, line, p / SCALE_BLOCK)
                          : check_buffer_value(scales, entry, p / SCALE_BLOCK, line / block_n(spec));
}

gemmlet_status check_pack(gemmlet_device *device, const struct check_spec *spec, const struct check_buffer *b,
                          gemmlet_input *packed)
{
    struct weight_form form = weight_form(spec->scaling);
    gemmlet_checkpoint from = {.n = spec->n,
                               .k = spec->k,
                               .codes = b->codes->memory + b->codes->first,
                               .scales = b->scales->memory + b->scales->first * form.scale_bytes,
                               .group_size = form.group,
                               .format = form.format,
                               .bits = form.bits};
    if (form.scale_bytes == 2)
        from.scale_type = b->type;
    size_t bytes;
    void *memory;
    TRY(gemmlet_pack(device, b->entries, &from, NULL, &bytes, NULL, NULL));
    TRY(arena_take(spec->arena, device->arch, bytes, &memory));
    packed->data = memory;
    TRY(gemmlet_pack(device, b->entries, &from, memory, &bytes, packed, NULL));
    packed->stride = b->shared ? 0 : (int64_t)bytes / b->entries;
    return gemmlet_sync(device, NULL);
}
