/* The table of checkpoints' formats. */
#include "gemm/api/formats.h"

#include <inttypes.h>

#include "core/arithmetic.h"
#include "core/number.h"
#include "core/status.h"
#include "gemm/problem/packing.h"
#include "gemm/problem/types.h"

enum { MOST_ROWS = 1 << 30, HALVES = 1 << GEMMLET_F16 | 1 << GEMMLET_BF16 };

/* An array is [n, k] or [k, n] of units. A unit is one element, unless it is a word of several along one
 * side. */
enum { N_BY_K = 1, K_BY_N = 2, WORDS_OF_K = 4, WORDS_OF_N = 8 };

static const struct format {
    const char *name;
    int widths;                /* the sum of those that its codes may have */
    unsigned scale_types;      /* a bit for each; none for E8M0 */
    int arrays[STORED_ARRAYS]; /* 0 for one that it lacks. Without scales, each block of codes starts with its
                                  own. */
    int block;                 /* the group's size, if the format fixes it */
    int scaling;               /* 0 for integers */
    int turn;                  /* of stored_side, in its words or blocks */
    int zero_bias;             /* added to a stored zero point */
    bool may_lack_zeros, has_g_idx, is_signed;
} formats[] = {
    [GEMMLET_FORMAT_GPTQ] = {"GPTQ",
                             4 + 8,
                             HALVES,
                             {K_BY_N | WORDS_OF_K, K_BY_N, K_BY_N | WORDS_OF_N},
                             .zero_bias = 1,
                             .has_g_idx = true},
    [GEMMLET_FORMAT_GPTQ_V2] =
        {"GPTQ_V2", 4 + 8, HALVES, {K_BY_N | WORDS_OF_K, K_BY_N, K_BY_N | WORDS_OF_N}, .has_g_idx = true},
    [GEMMLET_FORMAT_AWQ] = {"AWQ", 4, HALVES, {K_BY_N | WORDS_OF_N, K_BY_N, K_BY_N | WORDS_OF_N}, .turn = 2},
    [GEMMLET_FORMAT_COMPRESSED_TENSORS] = {"COMPRESSED_TENSORS",
                                           4 + 8,
                                           HALVES,
                                           {N_BY_K | WORDS_OF_K, N_BY_K, N_BY_K | WORDS_OF_N},
                                           .may_lack_zeros = true,
                                           .has_g_idx = true},
    [GEMMLET_FORMAT_GGUF_Q4_0] = {"GGUF_Q4_0", 4, 1 << GEMMLET_F16, {N_BY_K | WORDS_OF_K}, 32, .turn = 1},
    [GEMMLET_FORMAT_GGUF_Q8_0] =
        {"GGUF_Q8_0", 8, 1 << GEMMLET_F16, {N_BY_K | WORDS_OF_K}, 32, .is_signed = true},
    [GEMMLET_FORMAT_GGUF_MXFP4] = {"GGUF_MXFP4", 4, 0, {N_BY_K | WORDS_OF_K}, 32, SCALING_MXFP4, .turn = 1},
    [GEMMLET_FORMAT_MXFP4] = {"MXFP4", 4, 0, {N_BY_K | WORDS_OF_K, N_BY_K}, 32, .scaling = SCALING_MXFP4},
    [GEMMLET_FORMAT_NVFP4] =
        {"NVFP4", 4, 1 << GEMMLET_E4M3, {N_BY_K | WORDS_OF_K, N_BY_K}, 16, .scaling = SCALING_NVFP4},
};

static gemmlet_status check_numbers(const struct format *format, gemmlet_checkpoint *from)
{
    if (from->bits == 0 && is_power_of_two(format->widths))
        from->bits = format->widths;
    if (!is_power_of_two(from->bits) || !(from->bits & format->widths))
        return UNSUPPORTED("bits is %d, but for GEMMLET_FORMAT_%s it must be %s", (int)from->bits,
                           format->name,
                           format->widths == 4   ? "4"
                           : format->widths == 8 ? "8"
                                                 : "4 or 8");
    if (!from->scale_type && format->scale_types != HALVES) {
        if (format->scale_types)
            from->scale_type = (gemmlet_type)__builtin_ctz(format->scale_types);
        return GEMMLET_OK;
    }
    if (!number_type_name(from->scale_type))
        return REFUSE("scale_type is %d, which is not a gemmlet_type", (int)from->scale_type);
    if (!(format->scale_types >> from->scale_type & 1))
        return UNSUPPORTED("scale_type is %s, but for GEMMLET_FORMAT_%s it must be %s",
                           number_type_name(from->scale_type), format->name,
                           format->scale_types ? list_types(format->scale_types).text : "0");
    return GEMMLET_OK;
}

static gemmlet_status check_sizes(const struct format *format, gemmlet_checkpoint *from)
{
    if (from->n < 1 || from->k < 1 || from->n > MOST_ROWS || from->k > DEEPEST_PACKING)
        return REFUSE("n is %" PRId64 " and k is %" PRId64 ", but must be from 1 to %d and to %d", from->n,
                      from->k, MOST_ROWS, DEEPEST_PACKING);
    if (format->block && from->k % format->block != 0)
        return REFUSE("k is %" PRId64 ", but for GEMMLET_FORMAT_%s it must be a multiple of %d", from->k,
                      format->name, format->block);
    if (format->block && from->group_size && from->group_size != format->block)
        return UNSUPPORTED("group_size is %" PRId64 ", but for GEMMLET_FORMAT_%s it must be %d",
                           from->group_size, format->name, format->block);
    int64_t size = format->block ? format->block : from->group_size == -1 ? from->k : from->group_size;
    if (size < 1)
        return REFUSE("group_size is %" PRId64 ", but GEMMLET_FORMAT_%s needs it, or -1 for all of k", size,
                      format->name);
    if (!from->g_idx && size < from->k && size % 32 != 0 && !format->block)
        return UNSUPPORTED(
            "group_size is %" PRId64 ", but without a g_idx it must be a multiple of 32, or all of k", size);
    int64_t groups = divide_up(from->k, size);
    if (from->groups < 0 || from->groups > DEEPEST_PACKING ||
        (!from->g_idx && from->groups && from->groups != groups))
        return REFUSE("groups is %" PRId64 ", but must be 0 or %" PRId64 ", or with a g_idx at most %d",
                      from->groups, groups, DEEPEST_PACKING);
    from->group_size = min64(size, from->k);
    from->groups = from->groups ? from->groups : groups;
    return GEMMLET_OK;
}

/* One matrix of n x `length` elements, with `each` of them in a unit of `unit_bits`. */
static struct stored_array lay_out(int form, int64_t n, int64_t length, int bits, int each, int unit_bits,
                                   int turn)
{
    const struct stored_side word = {0, __builtin_ctz((unsigned)each), turn}, single = {0};
    struct stored_array array = {
        .bits = bits, .n = form & WORDS_OF_N ? word : single, .k = form & WORDS_OF_K ? word : single};
    int64_t rows = divide_up(n, 1 << array.n.shift), cols = divide_up(length, 1 << array.k.shift);
    array.n.step = unit_bits * (form & K_BY_N ? 1 : cols);
    array.k.step = unit_bits * (form & K_BY_N ? rows : 1);
    array.stride = unit_bits * rows * cols;
    return array;
}

gemmlet_status format_describe(gemmlet_checkpoint *from, int64_t count, struct repack_params *p,
                               struct named_array arrays[STORED_ARRAYS])
{
    if (from->format < GEMMLET_FORMAT_GPTQ || from->format >= COUNT_OF(formats))
        return REFUSE("format is %d, which is not a gemmlet_format", (int)from->format);
    const struct format *format = &formats[from->format];
    const int *forms = format->arrays;
    bool in_blocks = !forms[STORED_SCALES];
    const char *extra = from->scales && in_blocks             ? "scales"
                        : from->zeros && !forms[STORED_ZEROS] ? "zeros"
                        : from->g_idx && !format->has_g_idx   ? "g_idx"
                                                              : NULL;
    if (extra)
        return REFUSE("%s is given, but GEMMLET_FORMAT_%s has no such array", extra, format->name);
    TRY(check_numbers(format, from));
    TRY(check_sizes(format, from));

    int bits = from->bits, scale_bits = format->scaling ? 8 : 16, head = in_blocks ? scale_bits : 0;
    int each = in_blocks ? format->block : 32 / bits, unit_bits = head + each * bits;
    bool has_zeros = forms[STORED_ZEROS] && (from->zeros || !format->may_lack_zeros);
    p->codes = lay_out(forms[STORED_CODES], from->n, from->k, bits, each, unit_bits, format->turn);
    p->scales = lay_out(forms[STORED_SCALES], from->n, from->groups, scale_bits, 1,
                        in_blocks ? unit_bits : scale_bits, 0);
    if (has_zeros)
        p->zeros = lay_out(forms[STORED_ZEROS], from->n, from->groups, bits, each, unit_bits, format->turn);
    p->codes.data = from->codes ? (const char *)from->codes + head / 8 : NULL;
    p->scales.data = in_blocks ? from->codes : from->scales;
    p->zeros.data = from->zeros;
    p->scaling = format->scaling;
    p->scale_type = (int)from->scale_type;
    p->flip = format->is_signed << (bits - 1);
    p->zero = has_zeros ? format->zero_bias : 1 << (bits - 1);

    arrays[STORED_CODES] = (struct named_array){"codes", from->codes, .alignment = head == 16 ? 2 : 1};
    arrays[STORED_SCALES] = (struct named_array){"scales", from->scales, .alignment = scale_bits / 8};
    arrays[STORED_ZEROS] = (struct named_array){"zeros", from->zeros, .alignment = 1};
    const int64_t strides[] = {p->codes.stride, in_blocks ? 0 : p->scales.stride, p->zeros.stride};
    for (int i = 0; i < STORED_ARRAYS; i++) {
        int64_t all;
        if (!checked_multiply_add(count, strides[i], 0, &all))
            return REFUSE("count is %" PRId64 ", which makes %s overflow 64-bit addresses", count,
                          arrays[i].name);
        arrays[i].footprint = footprint_of_range(arrays[i].data, (size_t)all / 8);
    }
    return GEMMLET_OK;
}
