/* Writes each format as its own documents describe it, sharing nothing with the library's table. */
#include "tests/gemm/api/layers.h"

#include <stdlib.h>
#include <string.h>

#include "core/number.h"
#include "gemm/problem/packing.h"

static double e2m1(int code)
{
    static const double sizes[] = {0, 0.5, 1, 1.5, 2, 3, 4, 6};
    return code & 8 ? -sizes[code & 7] : sizes[code];
}

/* ---- Writing ---- */

struct bytes {
    uint8_t *data;
    size_t used;
};

/* Sets part `part` of the little-endian word that starts at byte `at`. */
static void put(struct bytes *array, int64_t at, int word_bytes, int64_t part, int bits, uint32_t value)
{
    value = (value & ((1U << bits) - 1)) << part * bits;
    for (int i = 0; i < word_bytes; i++)
        array->data[at + i] |= (uint8_t)(value >> 8 * i);
    array->used = (size_t)max64((int64_t)array->used, at + word_bytes);
}

struct weight {
    int64_t matrix, row, at, group;
    int code, zero;
    uint32_t scale;
};

/* Returns the weight's value. The arrays are those of the codes, the scales and the zero points. */
static double write_weight(const gemmlet_checkpoint *from, int64_t groups, struct weight w,
                           struct bytes to[3])
{
    static const int awq_parts[] = {0, 4, 1, 5, 2, 6, 3, 7};
    int bits = from->bits, each = 32 / bits;
    int64_t n = from->n, k = from->k, n_words = divide_up(n, each), k_words = divide_up(k, each);
    int64_t line = w.matrix * n + w.row, block = line * groups + w.group,
            group_line = w.matrix * groups + w.group;
    double scale = from->scale_type ? number_widen(from->scale_type, w.scale) : ldexp(1, (int)w.scale - 127);
    switch (from->format) {
    case GEMMLET_FORMAT_GPTQ:
    case GEMMLET_FORMAT_GPTQ_V2:
        put(&to[0], 4 * ((w.matrix * k_words + w.at / each) * n + w.row), 4, w.at % each, bits, w.code);
        put(&to[1], 2 * (group_line * n + w.row), 2, 0, 16, w.scale);
        put(&to[2], 4 * (group_line * n_words + w.row / each), 4, w.row % each, bits,
            w.zero - (from->format == GEMMLET_FORMAT_GPTQ));
        return scale * (w.code - w.zero);
    case GEMMLET_FORMAT_AWQ:
        put(&to[0], 4 * ((w.matrix * k + w.at) * n_words + w.row / 8), 4, awq_parts[w.row % 8], 4, w.code);
        put(&to[1], 2 * (group_line * n + w.row), 2, 0, 16, w.scale);
        put(&to[2], 4 * (group_line * n_words + w.row / 8), 4, awq_parts[w.row % 8], 4, w.zero);
        return scale * (w.code - w.zero);
    case GEMMLET_FORMAT_COMPRESSED_TENSORS:
        put(&to[0], 4 * (line * k_words + w.at / each), 4, w.at % each, bits, w.code);
        put(&to[1], 2 * block, 2, 0, 16, w.scale);
        put(&to[2], 4 * ((w.matrix * n_words + w.row / each) * groups + w.group), 4, w.row % each, bits,
            w.zero);
        return scale * (w.code - w.zero);
    case GEMMLET_FORMAT_GGUF_Q4_0:
        put(&to[0], 18 * block, 2, 0, 16, w.scale);
        put(&to[0], 18 * block + 2 + w.at % 16, 1, w.at % 32 / 16, 4, w.code);
        return scale * (w.code - 8);
    case GEMMLET_FORMAT_GGUF_Q8_0:
        put(&to[0], 34 * block, 2, 0, 16, w.scale);
        put(&to[0], 34 * block + 2 + w.at % 32, 1, 0, 8, w.code);
        return scale * (w.code < 128 ? w.code : w.code - 256);
    case GEMMLET_FORMAT_GGUF_MXFP4:
        put(&to[0], 17 * block, 1, 0, 8, w.scale);
        put(&to[0], 17 * block + 1 + w.at % 16, 1, w.at % 32 / 16, 4, w.code);
        return scale * e2m1(w.code);
    default:
        put(&to[0], (line * k + w.at) / 2, 1, w.at % 2, 4, w.code);
        put(&to[1], block, 1, 0, 8, w.scale);
        return scale * e2m1(w.code);
    }
}

/* Of either sign, with f16's and e4m3's subnormals. A `modest` one keeps its weights within f16's range. */
static uint32_t draw_scale(gemmlet_type type, bool modest)
{
    if (type == GEMMLET_E4M3)
        return (uint32_t)(draw(0, 0x7e) | draw(0, 1) << 7);
    if (!type)
        return (uint32_t)draw(40, 210);
    return (uint32_t)((type == GEMMLET_F16 ? draw(0, modest ? 0x5bff : 0x7bff)
                                           : draw(0x2000, modest ? 0x437f : 0x6000)) |
                      draw(0, 1) << 15);
}

double *layer_draw(gemmlet_checkpoint *from, int64_t count, const int32_t *g_idx, bool has_zeros)
{
    int64_t n = from->n, k = from->k, size = from->group_size < 0 ? k : from->group_size;
    int64_t groups = from->groups ? from->groups : divide_up(k, size), most = (1 << from->bits) - 1;
    size_t room = (size_t)(2 * count * (n + 8) * (k + groups + 8));
    double *weights = malloc((size_t)(count * n * k) * sizeof *weights), *next = weights;
    uint8_t *memory = calloc(3, room);
    assert_true(weights && memory);
    struct bytes arrays[] = {{memory, 0}, {memory + room, 0}, {memory + 2 * room, 0}};
    bool modest = draw(0, 1);
    for (int64_t line = 0; line < count * n; line++) {
        bool chosen = !from->rows || line % 2 == (from->rows == GEMMLET_ROWS_ODD);
        for (int64_t group = 0; group < groups; group++) {
            struct weight w = {line / n, line % n, 0, group, .scale = draw_scale(from->scale_type, modest)};
            w.zero = (int)(has_zeros ? draw(0, most) : (most + 1) / 2);
            write_weight(from, groups, w, arrays); /* with the code 0, in case the group is empty */
            for (; w.at < k; w.at++) {
                if ((g_idx ? g_idx[w.matrix * k + w.at] : w.at / size) != group)
                    continue;
                w.code = (int)draw(0, most);
                double value = write_weight(from, groups, w, arrays);
                if (chosen)
                    next[w.at] = value;
            }
        }
        next += chosen ? k : 0;
    }
    from->codes = buffer_of(arrays[0].data, arrays[0].used);
    from->scales = arrays[1].used ? buffer_of(arrays[1].data, arrays[1].used) : NULL;
    from->zeros = has_zeros ? buffer_of(arrays[2].data, arrays[2].used) : NULL;
    from->g_idx = g_idx ? buffer_of(g_idx, (size_t)(count * k) * sizeof *g_idx) : NULL;
    free(memory);
    return weights;
}

/* ---- Reading ---- */

static double read_weight(const uint8_t *brick, int scaling, int row, int k)
{
    int at = brick_code_at(arch_target_describe(device->target).unit, row, k), code = 0;
    for (int plane = 0; plane < brick_planes(scaling); plane++)
        code |= (brick[plane * PLANE_BYTES + at / 2] >> at % 2 * 4 & 15) << 4 * plane;
    int set = k * brick_scale_sets(scaling) / BRICK_K;
    const uint8_t *word = &brick[brick_planes(scaling) * PLANE_BYTES + set * SCALE_SET_BYTES + 4 * row];
    if (scaling == SCALING_MXFP4)
        return e2m1(code) * number_load(GEMMLET_BF16, word, (size_t)k / 32);
    if (scaling == SCALING_NVFP4)
        return e2m1(code) * number_widen(GEMMLET_E4M3, word[k / 16]);
    float scale;
    memcpy(&scale, (const uint8_t[]){0, word[1], word[2], word[3]}, sizeof scale);
    return (double)scale * (code - word[0]);
}

void layer_expect(gemmlet_input packed, int64_t count, int64_t n, int64_t k, const double *weights)
{
    struct packing packing;
    assert_true(packing_read(packed.ld, device->target, n, k, &packing));
    int64_t bytes = packing_bytes(packing, n);
    assert_true(packed.type == GEMMLET_I8 && packed.layout == GEMMLET_PACKED);
    assert_int_equal(packed.stride, count > 1 ? bytes : 0);
    MUST(gemmlet_sync(device, NULL));
    uint8_t *all = fetch_bytes(packed.data, (size_t)(count * bytes));
    for (int64_t i = 0; i < count; i++) {
        const int32_t *order = (const int32_t *)(all + i * bytes + packing_order_at(packing, n));
        int64_t places = 0, sum = 0;
        for (int64_t place = 0; place < packing.depth; place++) {
            int64_t at = packing.order ? order[place] : place < k ? place : -1;
            assert_true(at >= -1 && at < k);
            places += at >= 0;
            sum += (at + 1) * (at + 1);
            for (int64_t row = 0; row < round_up(n, BRICK_ROWS); row++) {
                const uint8_t *strip = all + i * bytes + (row - row % BRICK_ROWS) * packing_ld(packing);
                double got = read_weight(strip + place / BRICK_K * brick_bytes(packing.scaling),
                                         packing.scaling, (int)(row % BRICK_ROWS), (int)(place % BRICK_K));
                double wanted = at >= 0 && row < n ? weights[(i * n + row) * k + at] : 0;
                if (got != wanted)
                    fault("matrix %d has %g, not %g, in row %d at place %d", (int)i, got, wanted, (int)row,
                          (int)place);
            }
        }
        assert_true(places == k && sum == k * (k + 1) * (2 * k + 1) / 6); /* each position is there once */
    }
    free(all);
}
