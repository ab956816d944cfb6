/* Grouped products, as kernels see them: which kernel can serve one, and its launch.
 * kernel/schedule/grouped.h describes the table of tiles. */
#include "gemm/family/family.h"

gemmlet_status groups_check(const struct config *c)
{
    REQUIRE(c->grouped <= 1, "grouped must be 0 or 1");
    REQUIRE(!c->grouped || (!families[c->family]->reorders_k && !c->lean && !c->copiers && c->limbs == 1 &&
                            (c->teams == 1 || families[c->family]->uses_tma)),
            "grouped needs warpgroup, or multistage with one team, and no lean, copiers or limbs");
    return GEMMLET_OK;
}

const char *groups_launch_fault(const struct config *c)
{
    bool breaks = c->split > 1 || c->cluster_k > 1 || c->width || c->pack;
    return c->grouped && breaks ? "a grouped kernel has no split, no cluster along k, no width and no packing"
                                : NULL;
}

/* TMA can start and clip only between lines, so each token must be a line. */
static const char *tma_fault(const struct plan_key *key, const struct config *c, const struct variant *v)
{
    enum group_axis axis = key_group_axis(key);
    bool gathers = key->terms & TERM_GATHER, as_a = c->gated && further_side(c) == ARCH_B; /* the tokens */
    if (axis == GROUPS_K && (v->k_major_only || c->gated || key->a.by_rows || key->b.by_rows))
        return "groups along k need multistage, unless they have 16 bits, a column-major A, a row-major B and no gate";
    bool are_lines = (as_a ? key->a : key->b).by_rows || key->is_ordered;
    if (axis != GROUPS_K && (axis != (as_a ? GROUPS_M : GROUPS_N) || !are_lines))
        return "for groups of rows, warpgroup needs a row-major A, and swap=1 unless its gate stands beside B";
    bool shares_tokens = as_a ? c->cluster_n > 1 : c->cluster_m > 1;
    bool shares_weights = as_a ? c->cluster_m > 1 : c->cluster_n > 1;
    if (gathers ? shares_tokens : shares_weights && axis != GROUPS_K)
        return "a cluster cannot share rows that are gathered, and may share weights only beside a gather";
    if (gathers && axis == GROUPS_K && (c->swap || c->tile_n % 64 != 0))
        return "a gather along k needs swap=0, and a tile whose n is a multiple of 64";
    if (gathers && (axis == GROUPS_K ? key->n : key->k) * element_size(v) % VEC_BYTES != 0)
        return "warpgroup gathers only lines of whole 16-byte vectors";
    return NULL;
}

const char *groups_fault(const struct plan_key *key, const struct config *c, const struct variant *v)
{
    if (c->grouped != (key_group_axis(key) != GROUPS_NONE))
        return c->grouped ? "grouped=1 is only for a product with a group_axis"
                          : "a product with a group_axis needs grouped=1";
    return c->grouped && families[c->family]->uses_tma ? tma_fault(key, c, v) : NULL;
}

/* A cluster tile's length along the groups' axis; or along m, if that is k. */
static int token_tile(const struct config *c, enum group_axis axis)
{
    return axis == GROUPS_N ? c->tile_n * c->cluster_n : c->tile_m * c->cluster_m;
}

/* Each group may leave all but one token of its last tile unused. */
static int64_t most_rows_of_tiles(int64_t tokens, int64_t groups, int tile)
{
    return (tokens + min64(groups, tokens) * (tile - 1)) / tile;
}

struct batch_size launch_size(const struct config *c, enum group_axis axis, struct batch_size all)
{
    int tile = token_tile(c, axis);
    if (axis == GROUPS_M)
        return (struct batch_size){most_rows_of_tiles(all.m, all.count, tile) * tile, all.n, 1};
    if (axis == GROUPS_N)
        return (struct batch_size){all.m, most_rows_of_tiles(all.n, all.count, tile) * tile, 1};
    return all;
}

struct listing_params listing_of(const struct config *c, const struct problem *p, char *table)
{
    enum group_axis axis = p->group_axis;
    int64_t rows = divide_up(p->m, (int64_t)c->tile_m * c->cluster_m),
            cols = divide_up(p->n, (int64_t)c->tile_n * c->cluster_n);
    struct group_params groups = {table,
                                  (int)axis,
                                  divider(token_tile(c, axis)),
                                  divider(divide_up(c->band, axis == GROUPS_N ? c->cluster_n : c->cluster_m)),
                                  divider(axis == GROUPS_N ? rows : cols),
                                  divider(axis == GROUPS_K ? rows : 1)};
    int64_t room = axis == GROUPS_M ? p->m : axis == GROUPS_N ? p->n : p->k;
    int64_t cleared =
        p->clears_unused * (axis == GROUPS_M ? p->n : p->m) * (int64_t)gemmlet_type_size(p->c.type);
    return (struct listing_params){groups, p->group_ends, (int)p->count, (int)room,
                                   0,      p->c.data,     p->c.ld,       cleared};
}
