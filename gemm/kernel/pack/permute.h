/* Packing 16-bit activations in the order along k that their quantised weights have. With groups, that is the
 * order of each token's own weights, and the copy has the tokens already gathered. */

#include "gemm/kernel/schedule/grouped.h"

ARCH_DEVICE void permute_vecs(const struct pack_job *job, const struct group_params *groups, int block)
{
    int64_t row_step = job->from.by_rows ? job->from.ld : 2, step = job->from.by_rows ? 2 : job->from.ld;
    arch_wait_for_predecessor();
    arch_launch_dependents();
    int unit = block * PACK_THREADS + arch_thread();
    if (unit >= job->units)
        return;
    int line = quotient(unit, job->line_vecs), batch = quotient(line, job->batch_lines);
    int weights = groups->table ? group_of_token(groups, line) : batch;
    if (weights < 0) /* no tile multiplies this token */
        return;
    int source = memory_line(&job->from, line - batch * job->batch_lines.by);
    const char *row = batch_start(&job->from, batch) + (source < 0 ? 0 : source) * row_step;
    uint32_t places[VEC_BYTES / 2], words[VEC_BYTES / 4] = {0, 0, 0, 0};
    const int32_t *order = (const int32_t *)(job->order + weights * job->order_stride) +
                           (int64_t)(unit - line * job->line_vecs.by) * (VEC_BYTES / 2);
    arch_load(ARCH_LOAD_DEFAULT, VEC_BYTES, places, order);
    arch_load(ARCH_LOAD_DEFAULT, VEC_BYTES, places + 4, order + 4);
    ARCH_UNROLL
    for (int e = 0; e < VEC_BYTES / 2; e++) {
        uint32_t element = 0;
        if ((int)places[e] >= 0 && source >= 0)
            arch_load(ARCH_LOAD_DEFAULT, 2, &element, row + places[e] * step);
        words[e / 2] |= element << e % 2 * 16;
    }
    arch_store(ARCH_STORE_DEFAULT, VEC_BYTES, job->to + (int64_t)unit * VEC_BYTES, words);
}
