/* The plan of a grouped product: one launch after the kernel that lists its tiles. Only weights with
 * act-order have their tokens packed, and those go in panels if they must. */
#include "gemm/family/family.h"
#include "gemm/plan/plan.h"

/* The cost of the batch in which each group that is likely to have any tokens has `share` of their mean. */
static struct cost even_cost(struct draft dense, enum group_axis axis, double share)
{
    struct plan_key *key = &dense.key;
    struct config *c = &dense.plan.config;
    int64_t *tokens = axis == GROUPS_M ? &key->m : axis == GROUPS_N ? &key->n : &key->k;
    if (axis != GROUPS_K)
        key->count = (int64_t)ceil((double)key->count * -expm1(-(double)*tokens / (double)key->count));
    *tokens = min64(*tokens, (int64_t)ceil(share * (double)*tokens / (double)key->count));
    key->a.shared &= axis == GROUPS_N;
    key->b.shared &= axis == GROUPS_M;
    if (key->terms & TERM_SCATTER) /* it leaves by lanes' stores */
        key->c.ld_alignment = (int32_t)min64(key->c.ld_alignment, VEC_BYTES / 2);
    key->terms &= ~GROUP_TERMS | TERM_GATHER;
    if (axis == GROUPS_N && dense.variant.narrowest) /* a group's tiles share its tokens evenly */
        c->width = (int)round_up(divide_up(key->n, round_up(divide_up(key->n, c->tile_n), c->cluster_n)),
                                 WIDTH_STEP);
    dense.plan = (struct plan){*c, key->m, key->n, key->k, .panel_count = key->count};
    return draft_cost(&built_in_rates, &dense);
}

/* The tokens' copy follows the list. They stand as B, beside quantised weights. */
static bool fit_tokens(struct draft *d)
{
    struct plan *plan = &d->plan;
    int64_t start = round_up(plan->scratch_bytes, SCRATCH_ALIGNMENT);
    int64_t bytes = fit_input(d, OPERAND_B, d->key.scratch_limit - start, 1, &plan->panel_n);
    plan->packed_at[OPERAND_A] = plan->packed_at[OPERAND_B] = start;
    plan->scratch_bytes = start + bytes;
    return plan->panel_n > 0;
}

const char *fit_groups(struct draft *d)
{
    struct plan *plan = &d->plan;
    enum group_axis axis = key_group_axis(&d->key);
    if (plan->packs[OPERAND_A] || plan->packs[OPERAND_B] != d->key.is_ordered)
        return "a grouped product is packed only for act-order, and this kernel cannot read its inputs as they are";
    if (d->grid.tiles * d->grid.cluster > min64(d->device->arch->info.max_blocks, MOST_TOKENS))
        return "its groups could have more tiles than one launch";
    plan->panel_m = d->key.m;
    plan->panel_n = d->key.n;
    plan->panel_count = d->key.count;
    int64_t slots = axis == GROUPS_K ? d->key.count : axis == GROUPS_M ? d->grid.rows : d->grid.cols;
    plan->scratch_bytes = GROUP_SLOT_BYTES * (1 + slots);
    if (plan->scratch_bytes > d->key.scratch_limit)
        return "the list of its groups' tiles needs more scratch memory";
    if (d->key.is_ordered && !fit_tokens(d))
        return "the permuted copy of its tokens needs more scratch memory";
    /* Only the device knows the groups' sizes. Routing spreads them by about two fifths of their mean. */
    struct cost small = even_cost(*d, axis, 0.6), large = even_cost(*d, axis, 1.4);
    d->cost = (struct cost){(small.total + large.total) / 2 + built_in_rates.pack_launch,
                            (small.arithmetic + large.arithmetic) / 2, (small.traffic + large.traffic) / 2};
    return NULL;
}
