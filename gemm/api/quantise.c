/* gemmlet_quantise: 16-bit activations to block-scaled FP8. */
#include <inttypes.h>

#include "core/arithmetic.h"
#include "core/number.h"
#include "core/status.h"
#include "gemm/api/call.h"
#include "gemm/api/conversion.h"
#include "gemm/kernel/quantise_params.h"
#include "gemm/plan/plan.h"
#include "gemm/problem/types.h"

/* `types` has a bit for each that the matrix may have. */
static gemmlet_status take(const char *name, gemmlet_input matrix, unsigned types, int64_t m, int64_t k,
                           enum dimension cols, struct footprint *footprint, struct stepped_matrix *steps)
{
    const struct argument is = {name, name, .rows = M, .cols = cols};
    struct given given = {&is, matrix, .size = (int64_t)gemmlet_type_size(matrix.type)};
    given.matrix.stride = 0; /* there is no batch */
    if (given.size && !(types >> matrix.type & 1))
        return UNSUPPORTED("%s.type is %s, but must be %s", name, number_type_name(matrix.type),
                           list_types(types).text);
    TRY(call_measure(&given, m, cols == K ? k : divide_up(k, SCALE_BLOCK), 1));
    if (given.footprint.bytes > INT64_MAX / SCALE_BLOCK) /* the kernel counts whole blocks */
        return REFUSE("%s overflows 64-bit addresses", name);
    *footprint = given.footprint;
    *steps = (struct stepped_matrix){(char *)matrix.data, element_step(&given, GEMMLET_COL_MAJOR),
                                     element_step(&given, GEMMLET_ROW_MAJOR)};
    return GEMMLET_OK;
}

static gemmlet_input as_input(const gemmlet_output *matrix)
{
    return (gemmlet_input){matrix->data, matrix->type, matrix->layout, matrix->ld, 0};
}

gemmlet_status gemmlet_quantise(gemmlet_device *device, int64_t m, int64_t k, const gemmlet_input *from,
                                const gemmlet_output *values, const gemmlet_output *scales, uint32_t flags,
                                void *stream)
{
    NEED(device);
    NEED(from);
    NEED(values);
    NEED(scales);
    if (m < 0 || k < 0)
        return REFUSE("%s is %" PRId64 ", but must be at least 0", m < 0 ? "m" : "k", m < 0 ? m : k);
    if (flags & ~(uint32_t)GEMMLET_POWER_OF_TWO_SCALES)
        return REFUSE("flags is 0x%" PRIx32 ", but only GEMMLET_POWER_OF_TWO_SCALES is known", flags);
    struct quantise_params p = {
        0, m, k, divide_up(k, SCALE_BLOCK), .type = (int)from->type, .powers_of_two = flags != 0};
    struct named_array arrays[] = {{"values.data", values->data, .alignment = 1},
                                   {"scales.data", scales->data, .alignment = 4},
                                   {"from.data", from->data, .alignment = 2}};
    TRY(take("from", *from, 1 << GEMMLET_F16 | 1 << GEMMLET_BF16, m, k, K, &arrays[2].footprint, &p.from));
    TRY(take("values", as_input(values), 1 << GEMMLET_E4M3, m, k, K, &arrays[0].footprint, &p.values));
    TRY(take("scales", as_input(scales), 1 << GEMMLET_F32, m, k, K_BLOCKS, &arrays[1].footprint, &p.scales));
    TRY(conversion_check(device, arrays, COUNT_OF(arrays), 2));
    /* In a capture, starting early costs a little after a kernel of another library, which is the usual one.
     */
    struct arch_device *arch = device->arch;
    bool early = arch_target_describe(device->target).features & ARCH_DEPENDENT_LAUNCH &&
                 !(arch->driver->last_node && arch->driver->last_node(arch, stream));
    TRY(conversion_launch(device, SMALL_QUANTISE, (struct arch_launch){stream, 0, 1, early, &p, sizeof p},
                          divide_up(m * p.row_scales, PACK_THREADS / QUANTISE_THREADS), &p.first_block));
    launch_claim_latest(device, stream);
    return GEMMLET_OK;
}
