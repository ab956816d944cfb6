/* The multistage family's load stage: from global to shared memory, by cp.async or through registers.
 *
 * A team's threads take neighbouring 16-byte vectors. A tile of whole vectors that copies can reach takes the
 * quick path, which leaves out rows past the edge: whatever stands in their place reaches only accumulators
 * that are never stored. Any other tile goes by elements.h or transpose.h if it can, and else takes the
 * careful path. All read no byte outside the matrix, pad k with zeros, and gather an input that has not the
 * kernel's layout. The careful path also takes lines through an index.
 *
 * Without ldmatrix, tensor cores want neighbours along k in one word. So a thread takes its vectors of a
 * 16-bit operand that is not K-major from pairs of lines, and interleaves them; or eight lanes take eight
 * lines, by a load that transposes them. */

#include "gemm/kernel/load/bricks.h"
#include "gemm/kernel/load/elements.h"
#include "gemm/kernel/load/scales.h"
#include "gemm/kernel/load/transpose.h"

/* One thread's view of one operand. */
struct source {
    const struct array *input;
    int line, position; /* of this thread's first vector in a tile; position counts elements */
    int rows_left;
    int quick_tiles;
    int quick_copies;  /* this thread's vectors that lie inside the matrix */
    const char *next;  /* its first vector of the next tile */
    uint32_t offset;   /* and where that goes in a tile */
    uint32_t quick_ld; /* the quick path takes 32 bits, so that a vector's address is one instruction */
    bool aligned;
    uint32_t *held; /* without cp.async, its vectors from fetch_start to fetch_finish */
};

/* Lines between two vectors of the same thread. */
ARCH_DEVICE int line_jump(const struct operand *operand)
{
    return cfg.team_threads * VEC_BYTES / operand->line_bytes;
}

/* Lines from a thread's first vector to the one numbered `copy`. */
ARCH_DEVICE int copy_line(const struct operand *operand, int copy)
{
    return operand->paired ? copy / 2 * 2 * line_jump(operand) + copy % 2 : copy * line_jump(operand);
}

ARCH_DEVICE bool gathers(const struct array *input)
{
    return cfg.by_elements ? input->by_rows : cfg.k_major_only && !input->by_rows;
}

/* Bytes in memory from a line of the tile to the next, and from an element of a line to the next. */
ARCH_DEVICE int64_t line_step(const struct operand *operand, const struct array *input)
{
    return gathers(input) ? element_bytes(operand) : input->ld;
}

ARCH_DEVICE int64_t element_step(const struct operand *operand, const struct array *input)
{
    return gathers(input) ? input->ld : element_bytes(operand);
}

ARCH_DEVICE uint32_t team_thread(void)
{
    return (uint32_t)arch_thread() % (uint32_t)cfg.team_threads;
}

ARCH_DEVICE struct source open_source(const struct operand *operand, const struct array *input,
                                      struct work_tile work, uint32_t *held)
{
    bool is_a = operand->side == ARCH_A;
    int bytes = element_bytes(operand), first_row = is_a ? work.m0 : work.n0;
    int byte = (int)team_thread() * VEC_BYTES;
    struct source s = {0};
    s.input = input;
    s.held = held;
    s.line = byte / operand->line_bytes << operand->paired;
    s.position = byte % operand->line_bytes / bytes;
    if (operand->transposed) {
        s.line = (s.line & ~7) + (int)team_thread() % 8;
        s.position = (int)team_thread() % operand->rows & ~7;
    }
    s.rows_left = (is_a ? work.m_end : work.n_end) - first_row;
    s.quick_ld = arch_afresh((uint32_t)input->ld);

    int inside = least(s.rows_left, operand->rows);
    int64_t first_k = work.k_origin + (int64_t)work.k_begin * cfg.tile_k;
    int64_t line = s.line + (operand->k_major ? first_row : first_k);
    /* A transposing load takes every lane, so those past the edge repeat the first rows. */
    int own_position = operand->transposed && s.position >= inside ? 0 : s.position;
    int64_t position = own_position + (operand->k_major ? first_k : first_row);
    s.next = batch_start(input, work.batch) + line * line_step(operand, input) +
             position * element_step(operand, input);
    s.aligned = arch_afresh(lines_aligned(input, s.next) && !gathers(input));
    if (input->ld >> 32 == 0 && !is_indexed(input) && s.aligned &&
        (operand->k_major || inside * bytes % VEC_BYTES == 0))
        s.quick_tiles = clamp(work.k_end / cfg.tile_k - work.k_begin, work.k_tiles);
    if (operand->k_major)
        s.quick_copies = (inside - s.line + line_jump(operand) - 1) / line_jump(operand);
    else if (own_position < inside)
        s.quick_copies = operand->copies;
    s.offset =
        arch_afresh(operand->paired ? element_offset(operand, s.position, s.line) : swizzle(operand, byte));
    return s;
}

ARCH_DEVICE arch_shared vec_address(const struct operand *operand, const struct source *source,
                                    arch_shared stage, int copy)
{
    uint32_t further = operand->paired ? element_offset(operand, copy % 2 * 4, copy_line(operand, copy & ~1))
                                       : swizzle(operand, copy * cfg.team_threads * VEC_BYTES);
    return stage + operand->offset + join_offsets(source->offset, further);
}

/* Stores what has passed through registers. TF32 is rounded here, once, since AMD has no instruction for it.
 */
ARCH_DEVICE void stash(int bytes, arch_shared to, uint32_t *words)
{
    ARCH_UNROLL
    for (int w = 0; w < bytes / 4 && cfg.type == ARCH_TF32 && !ARCH_HAS(ARCH_ASYNC_COPY); w++)
        words[w] = arch_round_tf32(words[w]);
    arch_shared_store(bytes, to, words);
}

/* The half of a pair of vectors that goes where the one numbered `copy` would. */
ARCH_DEVICE void interleave(uint32_t *words, const uint32_t *held, int copy)
{
    ARCH_UNROLL
    for (int w = 0; w < 4; w++) {
        const uint32_t *first = held + copy / 2 * 8 + copy % 2 * 2 + w / 2;
        words[w] = w % 2 ? first[0] >> 16 | (first[4] & 0xffff0000) : (first[0] & 0xffff) | first[4] << 16;
    }
}

/* One vector of lines that are paired or transposed, by itself. */
ARCH_DEVICE void stash_apart(const struct operand *operand, const struct source *source, arch_shared stage,
                             int copy, const uint32_t *words)
{
    ARCH_UNROLL
    for (int e = 0; e < VEC_BYTES / 2; e++) {
        uint32_t element = words[e / 2] >> e % 2 * 16;
        arch_shared_store(2,
                          operand->paired ? vec_address(operand, source, stage, (copy & ~1) + e / 4) +
                                                e % 4 * 4 + copy % 2 * 2
                                          : (vec_address(operand, source, stage, copy) & ~SWIZZLE_BITS) +
                                                e * VEC_BYTES + source->line % 8 * 2,
                          &element);
    }
}

/* Bytes from where a line of the product would stand to where it does. Clears `valid` if it is not there. */
ARCH_DEVICE int64_t index_offset(const struct array *input, int line, int *valid)
{
    int found = *valid > 0 ? memory_line(input, line) : -1;
    *valid = found < 0 ? 0 : *valid;
    return found < 0 ? 0 : (found - line) * input->ld;
}

/* A vector whose elements each lie in a line of their own, from `line` on, that is found through an index. */
ARCH_DEVICE void fetch_across_index(const struct array *input, int bytes, arch_shared to, const char *from,
                                    int line, int valid)
{
    ARCH_ROLLED
    for (int e = 0; e < VEC_BYTES / bytes; e++, from += input->ld) {
        uint32_t words[2] = {0, 0};
        int exists = e < valid;
        int64_t offset = index_offset(input, line + e, &exists);
        if (exists)
            arch_load(ARCH_LOAD_DEFAULT, bytes, words, from + offset);
        stash(bytes, to + e * bytes, words);
    }
}

ARCH_DEVICE void fetch_carefully(const struct operand *operand, const struct source *source,
                                 struct work_tile work, arch_shared stage, int tile)
{
    int bytes = element_bytes(operand);
    int k_left = clamp(work.k_end - (int64_t)(work.k_begin + tile) * cfg.tile_k, cfg.tile_k);
    int lines = (operand->k_major ? source->rows_left : k_left) - source->line;
    int length = clamp((operand->k_major ? k_left : source->rows_left) - source->position, VEC_BYTES / bytes);
    int first_k = work.k_origin + tile * cfg.tile_k; /* for an index, with which k is never split */
    int first_line = source->line + (!operand->k_major         ? first_k
                                     : operand->side == ARCH_A ? work.m0
                                                               : work.n0);
    const char *next = source->next;
    int64_t step = element_step(operand, source->input);
    ARCH_ROLLED
    for (int copy = 0; copy < operand->copies;
         copy++, next += (copy_line(operand, copy) - copy_line(operand, copy - 1)) *
                         line_step(operand, source->input)) {
        int valid = copy_line(operand, copy) < lines ? length : 0;
        arch_shared to = vec_address(operand, source, stage, copy);
        if (is_indexed(source->input) && gathers(source->input)) {
            fetch_across_index(source->input, bytes, to, next, first_k + source->position, valid);
            continue;
        }
        const char *from = next;
        if (is_indexed(source->input))
            from += index_offset(source->input, first_line + copy_line(operand, copy), &valid);
        /* Part of a vector goes by elements, since memcheck takes a partial copy to read the whole. */
        if (ARCH_HAS(ARCH_ASYNC_COPY) && source->aligned && valid * bytes == VEC_BYTES) {
            arch_copy(load_policy(operand), VEC_BYTES, to, from, VEC_BYTES);
        } else if (copies_elements(operand)) {
            ARCH_UNROLL
            for (int e = 0; e < VEC_BYTES / bytes; e++)
                arch_copy(ARCH_LOAD_CA, bytes, to + e * bytes,
                          e < valid ? from + e * step : source->input->data, e < valid ? bytes : 0);
        } else {
            uint32_t words[VEC_BYTES / 4];
            if (cfg.grouped && source->aligned && valid * bytes == VEC_BYTES)
                arch_load(load_policy(operand), VEC_BYTES, words, from);
            else
                load_elements(words, from, bytes, step, valid);
            if (operand->paired || operand->transposed)
                stash_apart(operand, source, stage, copy, words);
            else
                stash(VEC_BYTES, to, words);
        }
    }
}

/* The corner of the next tile. */
ARCH_DEVICE const char *next_corner(const struct operand *operand, const struct source *source)
{
    return source->next - source->line * line_step(operand, source->input) -
           source->position * element_step(operand, source->input);
}

/* Of so many tiles' k, from the one numbered `tile` on, what the operands have. */
ARCH_DEVICE int64_t k_inside(struct work_tile work, int tile, int tiles)
{
    int64_t left = work.k_end - (int64_t)(work.k_begin + tile) * cfg.tile_k,
            all = (int64_t)tiles * cfg.tile_k;
    return left < 0 ? 0 : left < all ? left : all;
}

ARCH_DEVICE void fetch_by_elements(const struct operand *operand, const struct source *source,
                                   struct work_tile work, arch_shared stage, int tile)
{
    struct trail trail = open_trail(operand, source->input, next_corner(operand, source), source->rows_left,
                                    k_inside(work, tile, 1), arch_afresh(team_thread()));
    int depth = layer_depth(operand);
    ARCH_ROLLED
    for (int k = 0; k < cfg.tile_k; k += 2 * depth) {
        fetch_layer(operand, &trail, stage, k, 0, 1);
        if (depth < cfg.tile_k)
            fetch_layer(operand, &trail, stage, k + depth, 0, 1);
    }
}

ARCH_DEVICE void fetch_quickly(const struct operand *operand, const struct source *source, arch_shared stage,
                               int copies, int share, int shares)
{
    ARCH_UNROLL
    for (int copy = 0; copy < operand->copies; copy++) {
        const char *from = source->next + (uint64_t)copy_line(operand, copy) * source->quick_ld;
        if (copy * shares / operand->copies != share || copy >= copies)
            continue;
        if (ARCH_HAS(ARCH_ASYNC_COPY))
            arch_copy(load_policy(operand), VEC_BYTES, vec_address(operand, source, stage, copy), from,
                      VEC_BYTES);
        else if (ARCH_HAS(ARCH_TRANSPOSING_LOAD) && operand->transposed)
            arch_load_transposed(source->held + copy * 4, from);
        else
            arch_load(load_policy(operand), VEC_BYTES, source->held + copy * 4, from);
    }
}

/* Whether the smooth loop makes every copy. A load into registers that may be left out costs a branch, and
 * even the predicates of cp.async hold up 16-bit products. */
ARCH_DEVICE bool smooth_is_whole(void)
{
    return !ARCH_HAS(ARCH_ASYNC_COPY) || element_bytes(cfg.operands) == 2;
}

/* How many of the first tiles go by whole vectors, and have all their rows if the smooth loop needs them. */
ARCH_DEVICE int smooth_tiles(const struct operand *operand, const struct source *source)
{
    if (!smooth_is_whole())
        return source->quick_tiles;
    return (int)arch_broadcast(source->rows_left >= operand->rows ? source->quick_tiles : 0);
}

/* ---- Every operand ---- */

struct feed {
    struct source sources[MAX_OPERANDS];
    struct trail trails[2]; /* instead, if every tile goes by elements */
    struct work_tile work;
    const struct gemm_params *p;
    int first_slow; /* before this tile, every operand goes by whole vectors */
    uint32_t scale; /* without cp.async, this thread's from feed_start to feed_finish */
};

/* `held` has room for all the vectors of a stage that are this thread's. */
ARCH_DEVICE void open_feed(struct feed *feed, const struct gemm_params *p, struct work_tile work,
                           uint32_t *held)
{
    ARCH_UNROLL
    for (int o = 0; o < cfg.operand_count; held += 4 * cfg.operands[o++].copies)
        feed->sources[o] = open_source(&cfg.operands[o], &p->operands[o], work, held);
    ARCH_UNROLL
    for (int o = 0; o < 2 && cfg.by_elements; o++)
        feed->trails[o] =
            open_trail(&cfg.operands[o], &p->operands[o], next_corner(&cfg.operands[o], &feed->sources[o]),
                       feed->sources[o].rows_left, k_inside(work, 0, work.k_tiles), team_thread());
    int first_slow = work.k_tiles;
    ARCH_UNROLL
    for (int o = 0; o < cfg.operand_count; o++)
        if (!holds_bricks(o))
            first_slow = least(first_slow, feed->sources[o].quick_tiles);
    feed->first_slow = (int)arch_broadcast(first_slow);
    feed->work = work;
    feed->p = p;
}

/* Fetches all of a tile, if it does not go by whole vectors. */
ARCH_DEVICE void fetch_if_slow(struct feed *feed, int o, arch_shared stage, int tile)
{
    const struct operand *operand = &cfg.operands[o];
    const struct source *source = &feed->sources[o];
    if (holds_bricks(o) || tile < source->quick_tiles)
        return;
    if (copies_elements(operand) && !cfg.grouped)
        fetch_by_elements(operand, source, feed->work, stage, tile);
    else if (cfg.has_strips &&
             is_whole_strips(operand, source->input, next_corner(operand, source), source->rows_left))
        fetch_strips(operand, source->input->ld, next_corner(operand, source), source->rows_left,
                     (int)k_inside(feed->work, tile, 1), stage, arch_afresh(team_thread()));
    else
        fetch_carefully(operand, source, feed->work, stage, tile);
}

/* Starts share `share` of `shares` of any other tile on its way to `stage`; past the last tile, nothing, or
 * by elements zeros. `smooth` promises that the tile is among the smooth_tiles, or unless
 * smooth_is_whole past the last. */
ARCH_DEVICE void fetch_start(struct feed *feed, int o, arch_shared stage, int tile, int share, int shares,
                             bool smooth)
{
    const struct operand *operand = &cfg.operands[o];
    const struct source *source = &feed->sources[o];
    if (cfg.by_elements)
        fetch_layer(operand, &feed->trails[o], stage, 0, share, shares);
    else if (holds_bricks(o))
        move_bricks(false, operand, source->input, feed->p->scaling, feed->work, source->held, stage, tile);
    else if (smooth && smooth_is_whole())
        fetch_quickly(operand, source, stage, operand->copies, share, shares);
    else
        fetch_quickly(operand, source, stage, tile < source->quick_tiles ? source->quick_copies : 0, share,
                      shares);
}

ARCH_DEVICE void fetch_finish(struct feed *feed, int o, arch_shared stage, int tile, bool smooth)
{
    const struct operand *operand = &cfg.operands[o];
    struct source *source = &feed->sources[o];
    /* On every path, or the compiler would think loads still in flight, and wait between the next ones. */
    if (!ARCH_HAS(ARCH_ASYNC_COPY))
        arch_compute_now(source->held, 4 * operand->copies);
    if (!ARCH_HAS(ARCH_ASYNC_COPY) && holds_bricks(o)) {
        move_bricks(true, operand, source->input, feed->p->scaling, feed->work, source->held, stage, tile);
    } else if (!ARCH_HAS(ARCH_ASYNC_COPY) && (smooth || tile < source->quick_tiles)) {
        ARCH_UNROLL
        for (int copy = 0; copy < operand->copies; copy++) {
            uint32_t words[VEC_BYTES / 4];
            if (operand->paired)
                interleave(words, source->held, copy);
            stash(VEC_BYTES, vec_address(operand, source, stage, copy),
                  operand->paired ? words : source->held + copy * 4);
        }
    }
    const struct array *input = source->input;
    source->next += cfg.tile_k * (operand->k_major ? element_step(operand, input) : input->ld);
}

/* Each warp has at most one slot of block scales. */
ARCH_DEVICE bool feeds_scales(const struct feed *feed, int tile)
{
    return cfg.scale_bytes && tile < feed->work.k_tiles && this_warp() < first_slot(cfg.operand_count) &&
           slot_is_used(feed->p, this_warp());
}

/* These two name each operand. In a loop over them, NVRTC unrolls the inner loops before it knows their
 * lengths, and moves their arrays to local memory. */
ARCH_DEVICE void feed_start(struct feed *feed, arch_shared stage, int tile, int share, int shares,
                            bool smooth)
{
    if (!cfg.by_elements && !smooth && share == 0 && tile >= feed->first_slow && tile < feed->work.k_tiles) {
        fetch_if_slow(feed, OPERAND_A, stage, tile);
        fetch_if_slow(feed, OPERAND_B, stage, tile);
        if (cfg.operand_count > 2)
            fetch_if_slow(feed, OPERAND_FURTHER, stage, tile);
    }
    fetch_start(feed, OPERAND_A, stage, tile, share, shares, smooth);
    fetch_start(feed, OPERAND_B, stage, tile, share, shares, smooth);
    if (cfg.operand_count > 2)
        fetch_start(feed, OPERAND_FURTHER, stage, tile, share, shares, smooth);
    if (feeds_scales(feed, tile))
        fetch_scale(find_scale(feed->p, feed->work, tile, this_warp()), tile % cfg.stages, this_warp(),
                    &feed->scale);
    if (smooth && !ARCH_HAS(ARCH_ASYNC_COPY))
        arch_compute_now(feed->sources[OPERAND_A].held, 0); /* or the loads would sink below the products */
}

ARCH_DEVICE void feed_finish(struct feed *feed, arch_shared stage, int tile, bool smooth)
{
    fetch_finish(feed, OPERAND_A, stage, tile, smooth);
    fetch_finish(feed, OPERAND_B, stage, tile, smooth);
    if (cfg.operand_count > 2)
        fetch_finish(feed, OPERAND_FURTHER, stage, tile, smooth);
    if (ARCH_HAS(ARCH_ASYNC_COPY))
        arch_copy_commit();
    else if (feeds_scales(feed, tile))
        arch_shared_store(4, scale_at(tile % cfg.stages, this_warp(), this_lane()), &feed->scale);
}

ARCH_DEVICE void await_oldest_tile(void)
{
    if (ARCH_HAS(ARCH_ASYNC_COPY))
        arch_copy_wait(cfg.stages - 2); /* this thread's share of the tile has landed */
    if (cfg.uses_wgmma)
        arch_async_fence();
    arch_shared_sync(); /* so has everyone's, and the stage before it is free */
}

ARCH_DEVICE void fill_ring(struct feed *feed, arch_shared ring)
{
    ARCH_ROLLED
    for (int tile = 0; tile < cfg.stages - 1; tile++) {
        feed_start(feed, ring + tile * cfg.stage_bytes, tile, 0, 1, false);
        feed_finish(feed, ring + tile * cfg.stage_bytes, tile, false);
    }
}
