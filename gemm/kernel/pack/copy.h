/* Packing an input as it is, or rounded from f32, into lines that are aligned. */

#include "gemm/kernel/load/unaligned.h"

/* Where a vector's worth of elements comes from. */
struct origin {
    const char *start, *from; /* its matrix of the batch, and itself */
    int bytes;                /* from there to the end of its line; 0 or less for padding */
};

ARCH_DEVICE int packed_bytes(void)
{
    return element_bytes(&cfg.operands[OPERAND_A]);
}

ARCH_DEVICE int vec_elements(void)
{
    return VEC_BYTES / packed_bytes();
}

ARCH_DEVICE bool rounds(const struct pack_job *job)
{
    return cfg.type && job->from.type == ARCH_F32;
}

ARCH_DEVICE struct origin find_origin(const struct pack_job *job, bool exists, int batch, int line, int vec)
{
    int bytes = rounds(job) ? 4 : packed_bytes(), position = vec * vec_elements();
    struct origin origin = {0, 0, exists ? (job->length - position) * bytes : 0};
    if (origin.bytes > 0) {
        origin.start = batch_start(&job->from, batch);
        origin.from = origin.start + line * job->from.ld + position * bytes;
    }
    return origin;
}

/* Reads the 16 bytes that stand `skip` past each origin. No load is waited for until all are on their way. */
ARCH_DEVICE void read_bytes(const struct pack_job *job, const struct origin *origins, int skip,
                            uint32_t *words)
{
    uint32_t pairs[PACK_VECS][2 * VEC_BYTES / 4];
    int shifts[PACK_VECS];
    ARCH_UNROLL
    for (int i = 0; i < PACK_VECS; i++) {
        shifts[i] = 0;
        clear_words(pairs[i], 2 * VEC_BYTES / 4);
        if (origins[i].bytes <= skip)
            continue;
        const char *from = origins[i].from + skip;
        int64_t first = from - origins[i].start - misalignment(from), extent = job->from.extent;
        if (first >= 0 && first + 2 * VEC_BYTES <= extent) { /* both aligned vectors lie inside */
            shifts[i] = misalignment(from);
            arch_load(ARCH_LOAD_DEFAULT, VEC_BYTES, pairs[i], from - shifts[i]);
            if (shifts[i] > 0)
                arch_load(ARCH_LOAD_DEFAULT, VEC_BYTES, pairs[i] + 4, from - shifts[i] + VEC_BYTES);
        } else {
            load_elements(pairs[i], from, packed_bytes(), packed_bytes(),
                          (origins[i].bytes - skip) / packed_bytes());
        }
    }
    ARCH_UNROLL
    for (int i = 0; i < PACK_VECS; i++)
        shift_straddle(words + 4 * i, pairs[i], shifts[i], packed_bytes());
}

/* Fills a vector of the kernel's type for each origin. */
ARCH_DEVICE void read_vecs(const struct pack_job *job, const struct origin *origins, uint32_t *words)
{
    read_bytes(job, origins, 0, words);
    if (!rounds(job))
        return;
    uint32_t more[4 * PACK_VECS];
    read_bytes(job, origins, VEC_BYTES, more);
    ARCH_UNROLL
    for (int w = 0; w < 4 * PACK_VECS; w++) {
        const uint32_t *pair = (w % 4 < 2 ? words : more) + w / 4 * 4 + w % 2 * 2;
        words[w] = round_pair(pair[0], pair[1]);
    }
}

ARCH_DEVICE void await_inputs(const struct origin *origins, bool early)
{
    ARCH_UNROLL
    for (int i = 0; i < PACK_VECS; i++)
        if (early && origins[i].bytes > 0)
            arch_prefetch(origins[i].from);
    arch_wait_for_predecessor();
    arch_launch_dependents();
}

ARCH_DEVICE void copy_vecs(const struct pack_job *job, int block, bool early)
{
    int first = block * PACK_THREADS * PACK_VECS + arch_thread();
    struct origin origins[PACK_VECS];
    uint32_t words[4 * PACK_VECS];
    ARCH_UNROLL
    for (int i = 0; i < PACK_VECS; i++) {
        int unit = first + i * PACK_THREADS;
        int line = quotient(unit, job->line_vecs), batch = quotient(line, job->batch_lines);
        origins[i] = find_origin(job, unit < job->units, batch, line - batch * job->batch_lines.by,
                                 unit - line * job->line_vecs.by);
    }
    await_inputs(origins, early);
    read_vecs(job, origins, words);
    ARCH_UNROLL
    for (int i = 0; i < PACK_VECS; i++)
        if (first + i * PACK_THREADS < job->units) /* the padding too, which streaming kernels may read */
            arch_store(ARCH_STORE_DEFAULT, VEC_BYTES,
                       job->to + (int64_t)(first + i * PACK_THREADS) * VEC_BYTES, words + 4 * i);
}
