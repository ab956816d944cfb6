/* How the multistage family copies 32- and 64-bit elements one at a time, by cp.async.
 *
 * That serves any alignment and any edge, and transposes at no cost. Neighbouring threads take neighbours in
 * memory. In one sweep a team copies a few rows of a layer, which is a few of k. Only which thread takes
 * which element depends on the input's layout, so the same code can serve both. */
#include "gemm/kernel/common.h"

enum { ELEMENT_SHARES = 2 }; /* of a tile's copies, between its products; all at once they stall the warp */

ARCH_DEVICE bool copies_elements(const struct operand *operand)
{
    return ARCH_HAS(ARCH_ASYNC_COPY) && element_bytes(operand) >= 4;
}

/* Otherwise an input has its operand's layout. */
ARCH_DEVICE bool takes_either_layout(void)
{
    return cfg.by_elements | cfg.k_major_only;
}

/* A copy takes its time for each cache line that it reaches, so where the layout is known a warp keeps to
 * one. */
ARCH_DEVICE int sweep_rows(const struct operand *operand)
{
    int depth = takes_either_layout() ? 8 : operand->k_major ? ARCH_LANES : cfg.team_threads / ARCH_LANES;
    return least(operand->rows, cfg.team_threads / least(cfg.tile_k, depth));
}

ARCH_DEVICE int layer_depth(const struct operand *operand)
{
    return cfg.team_threads / sweep_rows(operand);
}

/* One thread's way through an operand. */
struct trail {
    const char *next;
    int64_t jump, wrap; /* bytes to the next sweep; and from the last, to the next layer */
    uint32_t offset;    /* of its first element in a tile */
    int rows, layers;   /* from its first element to the matrix's edges */
};

/* The matrix has `rows` by `k` from `corner` on. */
ARCH_DEVICE struct trail open_trail(const struct operand *operand, const struct array *input,
                                    const char *corner, int rows, int64_t k, uint32_t thread)
{
    uint32_t tall = sweep_rows(operand), depth = layer_depth(operand), line = thread / tall;
    /* A warp's lines stand apart, or their padding would make them share banks. */
    if (cfg.by_elements && tall < 32)
        line = line * (tall / 4) % 8 + thread / 32;
    bool by_rows = takes_either_layout() ? input->by_rows : operand->k_major;
    int own_row = (int)(by_rows ? thread / depth : thread % tall);
    int own_k = (int)(by_rows ? thread % depth : line);
    int64_t row_step = by_rows ? input->ld : element_bytes(operand);
    int64_t k_step = by_rows ? element_bytes(operand) : input->ld;
    struct trail trail = {corner + own_row * row_step + own_k * k_step,
                          tall * row_step,
                          depth * k_step - (operand->rows - tall) * row_step,
                          element_offset(operand, own_row, own_k),
                          rows - own_row,
                          (int)((uint64_t)(k - own_k + depth - 1) / depth)};
    return trail;
}

/* Starts share `share` of `shares` of a layer on its way to `k` in a stage. What lies past an edge is not
 * read, and becomes 0. */
ARCH_DEVICE void fetch_layer(const struct operand *operand, struct trail *trail, arch_shared stage, int k,
                             int share, int shares)
{
    int tall = sweep_rows(operand), sweeps = operand->rows / tall, rows = trail->layers > 0 ? trail->rows : 0;
    bool is_even = !takes_either_layout() && !operand->k_major; /* its jumps are constants */
    ARCH_UNROLL
    for (int i = 0; i < sweeps; i++) {
        if (i * shares / sweeps != share)
            continue;
        uint32_t offset = further_offset(operand, trail->offset, element_offset(operand, i * tall, k));
        arch_copy(ARCH_LOAD_CA, element_bytes(operand), stage + operand->offset + offset, trail->next,
                  i * tall < rows ? element_bytes(operand) : 0);
        int64_t step = i + 1 < sweeps ? trail->jump : trail->wrap;
        trail->next = is_even ? trail->next + step : moved_on(trail->next, step);
        trail->layers -= i + 1 == sweeps;
    }
}
