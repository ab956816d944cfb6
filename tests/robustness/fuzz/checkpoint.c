/* The input is a checkpoint's description, as numbers in the order of the enum below. It is refused with a
 * reason, or every element that the packing kernel would read lies inside the array that the host has
 * checked. */
#include "core/arithmetic.h"
#include "gemm/api/formats.h"
#include "tests/robustness/fuzz/fuzz.h"

enum { FORMAT, N, K, GROUP_SIZE, GROUPS, BITS, SCALE_TYPE, COUNT, ARRAYS, FIELDS };

/* The end of the last unit that an index reaches, in bits. */
static int64_t end_of(const struct stored_array *array, const struct stored_side *side, int64_t count)
{
    CHECK(side->step > 0 && side->turn <= side->shift);
    return ((count - 1) >> side->shift) * side->step + ((1LL << side->shift) - 1) * array->bits;
}

static void check_array(const struct stored_array *array, const struct named_array *in, int64_t count,
                        int64_t n, int64_t length)
{
    int64_t bits = (count - 1) * array->stride + end_of(array, &array->n, n) +
                   end_of(array, &array->k, length) + array->bits;
    CHECK(array->data >= (const char *)in->data);
    CHECK(array->data - (const char *)in->data + divide_up(bits, 8) <= in->footprint.bytes);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    static const int32_t memory[4];
    int64_t fields[FIELDS];
    char *text = text_of(data, bytes), *at = text;
    for (int i = 0; i < FIELDS; i++)
        fields[i] = strtoll(at, &at, 0);
    free(text);
    gemmlet_checkpoint from = {.n = fields[N],
                               .k = fields[K],
                               .codes = memory,
                               .scales = fields[ARRAYS] & 1 ? memory : NULL,
                               .zeros = fields[ARRAYS] & 2 ? memory : NULL,
                               .g_idx = fields[ARRAYS] & 4 ? memory : NULL,
                               .group_size = fields[GROUP_SIZE],
                               .groups = fields[GROUPS],
                               .format = (gemmlet_format)fields[FORMAT],
                               .bits = (int32_t)fields[BITS],
                               .scale_type = (gemmlet_type)fields[SCALE_TYPE]};
    int64_t count = max64(fields[COUNT], 1);
    struct repack_params p = {0};
    struct named_array arrays[STORED_ARRAYS];
    if (!ACCEPTED(format_describe(&from, count, &p, arrays)))
        return 0;
    CHECK(from.group_size >= 1 && (from.g_idx || from.groups * from.group_size >= from.k));
    check_array(&p.codes, &arrays[STORED_CODES], count, from.n, from.k);
    bool in_blocks = arrays[STORED_SCALES].footprint.bytes == 0;
    if (p.scales.data) /* else the call is refused for want of them, as it is for the next */
        check_array(&p.scales, &arrays[in_blocks ? STORED_CODES : STORED_SCALES], count, from.n, from.groups);
    if (p.zeros.data)
        check_array(&p.zeros, &arrays[STORED_ZEROS], count, from.n, from.groups);
    return 0;
}
