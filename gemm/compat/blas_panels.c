/* Computing a product in host memory on a GPU, a panel at a time.
 *
 * A step multiplies a panel of A's rows by a panel of B's columns. While the GPU works through the queued
 * steps, the host fetches the oldest one's tile and sends the next one's panels. Several panels of A stay on
 * the GPU while all of B passes by, so each is sent once.
 *
 * The bus is fast only from pinned memory, and one core cannot fill that fast enough. So each copy is cut
 * into pieces, which all the cores take through small pinned buffers of their own.
 *
 * C never goes to the GPU: the host adds beta C to each piece that arrives. That saves a copy, and means that
 * whenever the GPU fails, each piece of C is either done or untouched. */
#include "gemm/compat/blas_panels.h"

#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "core/arithmetic.h"
#include "core/parallel.h"
#include "gemm/module/device.h"

enum {
    /* A tile's side. Smaller ones start the GPU sooner; larger ones have more arithmetic to hide copies. */
    LEAST_SIDE = 2048,
    MOST_SIDE = 4096,
    SIDE_GRAIN = 128,
    MOST_DEPTH = 16384,
    PIECE_BYTES = 2 << 20,
    BYTES_PER_LANE = 1 << 20, /* which pay for starting a thread */
    LINE_ALIGNMENT = 16,
    SLOT_ALIGNMENT = 256
};
_Static_assert(MOST_DEPTH * sizeof(double) <= PIECE_BYTES, "a piece holds at least one line");

/* ---- Cutting the product to fit ---- */

/* Slots in the GPU's memory, which are used in turn. */
struct ring {
    int64_t slots, slot_bytes;
    char *start;
};

struct cut {
    int64_t rows, cols, depth; /* of a whole step */
    int64_t held;              /* panels of A that one pass over B serves */
    struct ring a, b, c;
};

/* The length of equal parts of `size`, none longer than `most`. */
static int64_t even_part(int64_t size, int64_t most)
{
    return min64(min64(size, most), round_up(divide_up(size, divide_up(size, most)), SIDE_GRAIN));
}

static struct ring ring_of(gemmlet_type type, int64_t rows, int64_t cols, bool transposed, int64_t uses)
{
    int64_t line = round_up((transposed ? cols : rows) * (int64_t)gemmlet_type_size(type), LINE_ALIGNMENT);
    return (struct ring){min64(uses, PANELS_IN_FLIGHT),
                         round_up(line * (transposed ? rows : cols), SLOT_ALIGNMENT), NULL};
}

static int64_t ring_bytes(struct ring ring)
{
    return ring.slots * ring.slot_bytes;
}

static int64_t cut_bytes(const struct cut *cut)
{
    return ring_bytes(cut->a) + ring_bytes(cut->b) + ring_bytes(cut->c);
}

static struct cut cut_to_fit(const struct host_product *p, int64_t limit)
{
    int64_t side = max64(p->m, p->n) >= 4 * MOST_SIDE ? MOST_SIDE : LEAST_SIDE, depth = MOST_DEPTH;
    for (;;) {
        struct cut cut = {
            .rows = even_part(p->m, side), .cols = even_part(p->n, side), .depth = even_part(p->k, depth)};
        int64_t down = divide_up(p->m, cut.rows), across = divide_up(p->n, cut.cols);
        int64_t deep = divide_up(p->k, cut.depth), steps = down * across * deep;
        cut.a = ring_of(p->type, cut.rows, cut.depth, p->a.transposed, down * deep);
        cut.b = ring_of(p->type, cut.depth, cut.cols, p->b.transposed, across > 1 ? steps : deep);
        cut.c = ring_of(p->type, cut.rows, cut.cols, false, steps);
        int64_t spare = limit - cut_bytes(&cut);
        if (spare >= 0) {
            /* With one panel of B, no panel of A is needed twice. */
            cut.held = min64(down, cut.a.slots + (across > 1 ? spare / cut.a.slot_bytes : 0));
            cut.a.slots = max64(cut.a.slots, cut.held);
            return cut;
        }
        if (depth > side)
            depth /= 2;
        else
            side /= 2;
    }
}

/* Takes less memory if the GPU has less to give just now. */
static gemmlet_status make_room(struct panels *panels, const struct host_product *p, struct cut *cut)
{
    for (int64_t limit = panels->memory_limit;;) {
        *cut = cut_to_fit(p, limit);
        int64_t bytes = cut_bytes(cut);
        if (panels->memory && bytes <= panels->memory_bytes)
            break;
        void *memory;
        gemmlet_free(panels->device, panels->memory);
        gemmlet_status status = gemmlet_alloc(panels->device, (size_t)bytes, &memory);
        panels->memory = memory;
        panels->memory_bytes = memory ? bytes : 0;
        if (status == GEMMLET_ERROR_MEMORY && bytes / 2 >= PANELS_LEAST_MEMORY)
            limit = bytes / 2;
        else
            TRY(status);
    }
    cut->a.start = panels->memory;
    cut->b.start = cut->a.start + ring_bytes(cut->a);
    cut->c.start = cut->b.start + ring_bytes(cut->b);
    return GEMMLET_OK;
}

/* ---- Copies ---- */

/* A matrix as it is stored on the host, and its copy on the GPU. */
struct copy {
    char *host, *gpu;
    int64_t lines, lines_per_piece;
    int64_t line_bytes, host_ld, gpu_ld; /* bytes */
};

static struct copy copy_of(gemmlet_type type, struct host_matrix matrix, int64_t rows, int64_t cols,
                           struct ring ring, int64_t turn)
{
    int64_t size = (int64_t)gemmlet_type_size(type), line_bytes = (matrix.transposed ? cols : rows) * size;
    int64_t gpu_ld = round_up(line_bytes, LINE_ALIGNMENT);
    return (struct copy){.host = matrix.data,
                         .gpu = ring.start + turn % ring.slots * ring.slot_bytes,
                         .lines = matrix.transposed ? rows : cols,
                         .lines_per_piece = PIECE_BYTES / gpu_ld,
                         .line_bytes = line_bytes,
                         .host_ld = matrix.ld * size,
                         .gpu_ld = gpu_ld};
}

struct step {
    struct host_product product;
    struct copy a, b, c;
};

struct run {
    struct panels *panels;
    const struct host_product *product;
    struct arch_device *arch;
    struct cut cut;
    _Atomic gemmlet_status status; /* the first failure, after which the GPU is left alone */

    int64_t steps, panels_of_b; /* so far */
    struct step in_flight[PANELS_IN_FLIGHT];
    struct host_part last;

    /* The exchange under way. A copy that it does not make has no lines. */
    struct copy a, b, c;
    double beta;
    atomic_int_fast64_t next_piece;
    bool arrived[MOST_SIDE]; /* for each piece of C */
};

static bool succeeds(struct run *run, gemmlet_status status)
{
    gemmlet_status none = GEMMLET_OK;
    if (status != GEMMLET_OK && atomic_compare_exchange_strong(&run->status, &none, status))
        snprintf(run->panels->failure, sizeof run->panels->failure, "%s", gemmlet_last_error());
    return status == GEMMLET_OK;
}

static int64_t pieces_of(const struct copy *copy)
{
    return copy->lines ? divide_up(copy->lines, copy->lines_per_piece) : 0;
}

static struct copy piece_of(struct copy copy, int64_t index)
{
    int64_t first = index * copy.lines_per_piece;
    copy.host += first * copy.host_ld;
    copy.gpu += first * copy.gpu_ld;
    copy.lines = min64(copy.lines_per_piece, copy.lines - first);
    return copy;
}

static gemmlet_status send(struct arch_device *arch, struct lane lane, struct copy piece)
{
    for (int64_t line = 0; line < piece.lines; line++)
        memcpy(lane.pinned + line * piece.gpu_ld, piece.host + line * piece.host_ld,
               (size_t)piece.line_bytes);
    TRY(arch->driver->pinned_upload(arch, lane.stream, piece.gpu, lane.pinned,
                                    (size_t)(piece.lines * piece.gpu_ld)));
    return arch->driver->stream_sync(arch, lane.stream);
}

static void add_line(gemmlet_type type, void *restrict to, const void *restrict from, size_t bytes,
                     double beta)
{
    if (beta == 0)
        memcpy(to, from, bytes);
    else if (type == GEMMLET_F32)
        for (size_t i = 0; i < bytes / sizeof(float); i++)
            ((float *)to)[i] = ((const float *)from)[i] + (float)beta * ((float *)to)[i];
    else
        for (size_t i = 0; i < bytes / sizeof(double); i++)
            ((double *)to)[i] = ((const double *)from)[i] + beta * ((double *)to)[i];
}

static gemmlet_status fetch(struct run *run, struct lane lane, size_t index)
{
    struct arch_device *arch = run->arch;
    struct copy piece = piece_of(run->c, (int64_t)index);
    TRY(arch->driver->pinned_download(arch, lane.stream, lane.pinned, piece.gpu,
                                      (size_t)(piece.lines * piece.gpu_ld)));
    TRY(arch->driver->stream_sync(arch, lane.stream));
    for (int64_t line = 0; line < piece.lines; line++)
        add_line(run->product->type, piece.host + line * piece.host_ld, lane.pinned + line * piece.gpu_ld,
                 (size_t)piece.line_bytes, run->beta);
    run->arrived[index] = true;
    return GEMMLET_OK;
}

static gemmlet_status open_lane(struct arch_device *arch, struct lane *lane)
{
    void *pinned = lane->pinned;
    TRY(lane->stream ? GEMMLET_OK : arch->driver->stream_create(arch, &lane->stream));
    TRY(pinned ? GEMMLET_OK : arch->driver->pinned_allocate(arch, PIECE_BYTES, &pinned));
    lane->pinned = pinned;
    return GEMMLET_OK;
}

/* Pieces go up and come down by turns, since the bus carries both ways at once. */
static void work_in_lane(void *context, size_t index)
{
    struct run *run = context;
    struct lane *lane = &run->panels->lanes[index];
    int64_t of_a = pieces_of(&run->a), up = of_a + pieces_of(&run->b), down = pieces_of(&run->c);
    for (int64_t turn; run->status == GEMMLET_OK && (turn = run->next_piece++) < 2 * max64(up, down);) {
        int64_t i = turn / 2;
        bool sends = turn % 2 == 0;
        if (i >= (sends ? up : down) || !succeeds(run, open_lane(run->arch, lane)))
            continue;
        succeeds(run,
                 sends ? send(run->arch, *lane, i < of_a ? piece_of(run->a, i) : piece_of(run->b, i - of_a))
                       : fetch(run, *lane, (size_t)i));
    }
}

/* ---- Steps ---- */

/* Finishes the step, if any, that is PANELS_IN_FLIGHT before step `turn`, and meanwhile sends `a` and `b`.
 * No later step in flight reads the slots that they go to. */
static void exchange(struct run *run, int64_t turn, struct copy a, struct copy b)
{
    const struct step *old = &run->in_flight[turn % PANELS_IN_FLIGHT]; /* all zero at first */
    if (old->c.lines && run->status == GEMMLET_OK)
        succeeds(run, gemmlet_sync(run->panels->device, run->panels->streams[turn % PANELS_IN_FLIGHT]));

    run->a = a;
    run->b = b;
    run->c = old->c;
    run->beta = old->product.beta;
    run->next_piece = 0;
    memset(run->arrived, 0, (size_t)pieces_of(&old->c));
    int64_t bytes = a.lines * a.gpu_ld + b.lines * b.gpu_ld + old->c.lines * old->c.gpu_ld;
    int64_t lanes =
        min64(pieces_of(&a) + pieces_of(&b) + pieces_of(&old->c), divide_up(bytes, BYTES_PER_LANE));
    parallel_for((size_t)min64(lanes, PANELS_MOST_LANES), work_in_lane, run);

    for (int64_t i = 0; i < pieces_of(&old->c); i++) {
        if (run->arrived[i])
            continue;
        struct host_product rest =
            host_part_of(&old->product, (struct host_part){.col = i * old->c.lines_per_piece,
                                                           .m = old->product.m,
                                                           .n = piece_of(old->c, i).lines,
                                                           .k = old->product.k});
        host_multiply(&rest);
    }
}

static gemmlet_input input_of(gemmlet_type type, struct host_matrix matrix, const struct copy *copy)
{
    return (gemmlet_input){copy->gpu, type, matrix.transposed ? GEMMLET_ROW_MAJOR : GEMMLET_COL_MAJOR,
                           copy->gpu_ld / (int64_t)gemmlet_type_size(type), 0};
}

static gemmlet_status launch(struct run *run, const struct step *step, void **stream)
{
    const struct host_product *p = &step->product;
    TRY(*stream ? GEMMLET_OK : run->arch->driver->stream_create(run->arch, stream));
    gemmlet_args args = {.m = p->m, .n = p->n, .k = p->k, .stream = *stream};
    args.a = input_of(p->type, p->a, &step->a);
    args.b = input_of(p->type, p->b, &step->b);
    args.c =
        (gemmlet_output){step->c.gpu, p->type, GEMMLET_COL_MAJOR, input_of(p->type, p->c, &step->c).ld, 0};
    return gemmlet_gemm(run->panels->device, p->alpha, 0, &args);
}

static void take_step(struct run *run, int64_t row, int64_t col, int64_t start)
{
    const struct host_product *whole = run->product;
    const struct cut *cut = &run->cut;
    struct host_part part = {row,
                             col,
                             start,
                             min64(cut->rows, whole->m - row),
                             min64(cut->cols, whole->n - col),
                             min64(cut->depth, whole->k - start)};
    bool new_b = run->steps == 0 || col != run->last.col || start != run->last.start;
    run->panels_of_b += new_b;
    run->last = part;
    int64_t panel_of_a = start / cut->depth * divide_up(whole->m, cut->rows) + row / cut->rows;

    struct host_product p = host_part_of(whole, part);
    struct step step = {p, copy_of(p.type, p.a, p.m, p.k, cut->a, panel_of_a),
                        copy_of(p.type, p.b, p.k, p.n, cut->b, run->panels_of_b),
                        copy_of(p.type, p.c, p.m, p.n, cut->c, run->steps)};
    exchange(run, run->steps, col == 0 ? step.a : (struct copy){0}, new_b ? step.b : (struct copy){0});
    int64_t place = run->steps++ % PANELS_IN_FLIGHT;
    run->in_flight[place] = step;
    if (run->status == GEMMLET_OK)
        succeeds(run, launch(run, &step, &run->panels->streams[place]));
}

gemmlet_status panels_multiply(struct panels *panels, const struct host_product *p)
{
    struct run run = {.panels = panels, .product = p, .arch = panels->device->arch};
    if (!succeeds(&run, make_room(panels, p, &run.cut))) {
        host_multiply(p);
        return run.status;
    }
    int64_t band = run.cut.held * run.cut.rows;
    for (int64_t start = 0; start < p->k; start += run.cut.depth)
        for (int64_t top = 0; top < p->m; top += band)
            for (int64_t col = 0; col < p->n; col += run.cut.cols)
                for (int64_t row = top; row < min64(top + band, p->m); row += run.cut.rows)
                    take_step(&run, row, col, start);
    for (int64_t turn = run.steps; turn < run.steps + PANELS_IN_FLIGHT; turn++)
        exchange(&run, turn, (struct copy){0}, (struct copy){0});
    if (run.status != GEMMLET_OK)
        panels_release(panels); /* which waits for the steps that were left in flight */
    return run.status;
}

static void close_stream(struct arch_device *arch, void *stream)
{
    if (!stream)
        return;
    arch->driver->stream_sync(arch, stream);
    arch->driver->stream_destroy(arch, stream);
}

void panels_release(struct panels *panels)
{
    struct arch_device *arch = panels->device->arch;
    for (int i = 0; i < PANELS_IN_FLIGHT; i++)
        close_stream(arch, panels->streams[i]);
    for (struct lane *lane = panels->lanes; lane < panels->lanes + PANELS_MOST_LANES; lane++) {
        close_stream(arch, lane->stream);
        if (lane->pinned)
            arch->driver->pinned_release(arch, lane->pinned);
        *lane = (struct lane){0};
    }
    gemmlet_free(panels->device, panels->memory);
    panels->memory = NULL;
    panels->memory_bytes = 0;
    memset(panels->streams, 0, sizeof panels->streams);
}
