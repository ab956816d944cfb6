/* Copying an operand's tiles from global to shared memory, for the multistage family.
 *
 * A team's threads take neighbouring pieces. A tile of whole pieces that copies can reach takes the quick
 * path, which leaves out rows past the edge: whatever stands in their place reaches only sums that are never
 * stored. Any other tile takes the careful path, which reads no byte outside the matrix and pads k with
 * zeros. It also gathers, slowly, an input that has not the kernel's layout. */
#ifndef GEMMLET_GEMM_KERNEL_FETCH_H
#define GEMMLET_GEMM_KERNEL_FETCH_H

#include "gemm/kernel/order.h"
#include "gemm/kernel/tile.h"
#include "gemm/kernel/unaligned.h"

/* One thread's view of one operand. */
struct source {
    const struct array *input;
    int rows_left;
    int k_first, k_count;
    int quick_tiles;
    int quick_copies;  /* this thread's pieces that lie inside the matrix */
    const char *next;  /* its first piece of the next tile */
    uint32_t offset;   /* and where that goes in a tile */
    uint32_t quick_ld; /* the quick path takes 32 bits, so that a piece's address is one instruction */
    bool aligned;
};

ARCH_DEVICE int team_thread(void)
{
    return (int)((uint32_t)arch_thread() % (uint32_t)cfg.team_threads);
}

/* Lines between two pieces of the same thread. */
ARCH_DEVICE int line_jump(const struct operand *operand)
{
    return cfg.team_threads * PIECE / operand->line_bytes;
}

ARCH_DEVICE int first_line(const struct operand *operand)
{
    return team_thread() * PIECE / operand->line_bytes;
}

/* In elements, along its line. */
ARCH_DEVICE int piece_position(const struct operand *operand)
{
    return team_thread() * PIECE % operand->line_bytes / cfg.element_bytes;
}

ARCH_DEVICE bool gathers(const struct array *input)
{
    return cfg.only_k_major && !input->by_rows;
}

/* Bytes in memory from a line of the tile to the next, and from an element of a line to the next. */
ARCH_DEVICE int64_t line_step(const struct array *input)
{
    return gathers(input) ? cfg.element_bytes : input->ld;
}

ARCH_DEVICE int64_t element_step(const struct array *input)
{
    return gathers(input) ? input->ld : cfg.element_bytes;
}

/* Whether an asynchronous copy can take a single element, so that unaligned lines need no careful path. */
ARCH_DEVICE bool copies_elements(void)
{
    return ARCH_HAS(ARCH_ASYNC_COPY) && cfg.element_bytes >= 4;
}

ARCH_DEVICE struct source open_source(const struct operand *operand, const struct array *input,
                                      struct work work, int first_row, int rows, int64_t k)
{
    struct source source = {
        input, rows - first_row, work.k_first, work.k_count, 0, 0, 0, 0, arch_afresh((uint32_t)input->ld),
        false};
    int inside = least(source.rows_left, operand->rows);
    int64_t first_k = (int64_t)work.k_first * cfg.tile_k;
    int64_t line = first_line(operand) + (operand->k_major ? first_row : first_k);
    int64_t position = piece_position(operand) + (operand->k_major ? first_k : first_row);
    source.next = entry_start(input, work.entry) + line * line_step(input) + position * element_step(input);
    source.aligned = lines_aligned(input, source.next) && !gathers(input);
    if (input->ld >> 32 == 0 && (source.aligned || (copies_elements() && !gathers(input))) &&
        (operand->k_major || inside * cfg.element_bytes % PIECE == 0))
        source.quick_tiles = clamp(k / cfg.tile_k - work.k_first, work.k_count);
    if (operand->k_major)
        source.quick_copies = (inside - first_line(operand) + line_jump(operand) - 1) / line_jump(operand);
    else if (piece_position(operand) < inside)
        source.quick_copies = operand->copies;
    source.offset = arch_afresh(swizzle(operand, team_thread() * PIECE));
    return source;
}

ARCH_DEVICE arch_shared piece_address(const struct operand *operand, const struct source *source,
                                      arch_shared stage, int copy)
{
    return stage + operand->offset +
           join_offsets(source->offset, swizzle(operand, copy * cfg.team_threads * PIECE));
}

ARCH_DEVICE void fetch_carefully(const struct operand *operand, const struct source *source, int64_t k_size,
                                 arch_shared stage, int tile)
{
    int64_t k = (int64_t)(source->k_first + tile) * cfg.tile_k;
    int k_left = clamp(k_size - k, cfg.tile_k), bytes = cfg.element_bytes;
    int lines = (operand->k_major ? source->rows_left : k_left) - first_line(operand);
    int length =
        clamp((operand->k_major ? k_left : source->rows_left) - piece_position(operand), PIECE / bytes);
    const char *from = source->next;
    int64_t step = element_step(source->input);
    ARCH_ROLLED
    for (int copy = 0; copy < operand->copies;
         copy++, from += line_jump(operand) * line_step(source->input)) {
        int valid = copy * line_jump(operand) < lines ? length : 0;
        arch_shared to = piece_address(operand, source, stage, copy);
        /* Part of a piece goes by elements, since memcheck takes a partial copy to read the whole. */
        if (ARCH_HAS(ARCH_ASYNC_COPY) && source->aligned && valid * bytes == PIECE) {
            arch_copy(load_policy(operand), PIECE, to, from, PIECE);
        } else if (copies_elements()) {
            ARCH_UNROLL
            for (int e = 0; e < PIECE / bytes; e++)
                arch_copy(ARCH_LOAD_CA, bytes, to + e * bytes,
                          e < valid ? from + e * step : source->input->data, e < valid ? bytes : 0);
        } else {
            uint32_t words[PIECE / 4];
            load_elements(words, from, step, valid);
            arch_shared_store(PIECE, to, words);
        }
    }
}

ARCH_DEVICE void fetch_quickly(const struct operand *operand, const struct source *source, uint32_t *held,
                               arch_shared stage, int copies, int share, int shares, int width)
{
    ARCH_UNROLL
    for (int copy = 0; copy < operand->copies; copy++) {
        const char *from = source->next + (uint64_t)(copy * line_jump(operand)) * source->quick_ld;
        if (copy * shares / operand->copies != share || copy >= copies)
            continue;
        if (!ARCH_HAS(ARCH_ASYNC_COPY))
            arch_load(load_policy(operand), PIECE, held + copy * 4, from);
        ARCH_UNROLL
        for (int byte = 0; byte < PIECE && ARCH_HAS(ARCH_ASYNC_COPY); byte += width)
            arch_copy(load_policy(operand), width, piece_address(operand, source, stage, copy) + byte,
                      from + byte, width);
    }
}

/* How many of the first tiles go by whole pieces. */
ARCH_DEVICE int smooth_tiles(const struct source *source)
{
    return source->aligned ? source->quick_tiles : 0;
}

/* Starts share `share` of `shares` of tile `tile` on its way to `stage`; past the last tile, nothing.
 * A target without asynchronous copies keeps the pieces in `held` until fetch_finish.
 * `smooth` promises that the tile is among the smooth_tiles, or past the last. */
ARCH_DEVICE void fetch_start(const struct operand *operand, struct source *source, int64_t k_size,
                             uint32_t *held, arch_shared stage, int tile, int share, int shares, bool smooth)
{
    bool quick = tile < source->quick_tiles && (smooth || source->aligned || !copies_elements());
    if (!smooth && share == 0 && !quick && tile < source->k_count) {
        if (copies_elements() && tile < source->quick_tiles)
            fetch_quickly(operand, source, held, stage, source->quick_copies, 0, 1, cfg.element_bytes);
        else
            fetch_carefully(operand, source, k_size, stage, tile);
    }
    fetch_quickly(operand, source, held, stage, quick ? source->quick_copies : 0, share, shares, PIECE);
}

ARCH_DEVICE void fetch_finish(const struct operand *operand, struct source *source, const uint32_t *held,
                              arch_shared stage, int tile)
{
    /* On every path, or the compiler would think loads still in flight, and wait between the next ones. */
    if (!ARCH_HAS(ARCH_ASYNC_COPY))
        arch_compute_now(held, 4 * operand->copies);
    if (!ARCH_HAS(ARCH_ASYNC_COPY) && tile < source->quick_tiles) {
        ARCH_UNROLL
        for (int copy = 0; copy < operand->copies; copy++)
            arch_shared_store(PIECE, piece_address(operand, source, stage, copy), held + copy * 4);
    }
    source->next += cfg.tile_k * (operand->k_major ? element_step(source->input) : source->input->ld);
}

#endif
