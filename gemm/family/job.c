/* The costs that several families share. */
#include "gemm/family/job.h"

#include "core/arithmetic.h"
#include "gemm/family/mma.h"

double tile_products(const struct job *job)
{
    return job->a.rows * job->b.rows * job->variant->tile_k * mma_kinds[job->variant->mma].products;
}

double warp_products_time(const struct job *job)
{
    const struct variant *v = job->variant;
    const struct rates *rate = job->rate;
    if (!v->uses_mma) /* f64 runs at half the rate */
        return tile_products(job) * rate->fma * v->acc_bytes / 4;
    return tile_products(job) * (v->type == ARCH_F64 ? rate->mma_f64 : rate->mma * element_size(v) / 2);
}

/* A warp takes as long over a chunk that is mostly outside C as over a full one. Each waits for its own
 * instructions, so several on a scheduler take little longer than one. */
double rolled_epilogue_time(const struct job *job)
{
    const struct rates *rate = job->rate;
    const struct plan_key *key = job->key;
    const struct variant *v = job->variant;
    double width = v->chunk_frags * v->frag_n,
           chunks = v->frags_m * ceil(smaller(job->owned_cols, (double)key->n) / width);
    bool general = v->epilogue != EPILOGUE_LINEAR;
    double passes =
        1 + general * (__builtin_popcount((unsigned)key->terms) + !!key->activation) * rate->general_term;
    double element =
        rate->chunk_element * passes * (1 + (!key->c.aligned + !key->c.by_rows) * rate->scattered);
    return chunks * (rate->chunk * passes + width * v->frag_m * element);
}
