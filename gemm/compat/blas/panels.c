/* Computing a product in host memory on a GPU, a panel at a time.
 *
 * A step multiplies a panel of A's rows by a panel of B's columns. While the GPU works through the queued
 * steps, the host fetches the oldest one's tile and sends the next one's panels. Several panels of A stay on
 * the GPU while all of B passes by, so each is sent once.
 *
 * The bus is fast only from pinned memory, and one core cannot fill that fast enough. So each copy is cut
 * into chunks, which all the cores take through small pinned buffers of their own.
 *
 * C never goes to the GPU: the host adds beta C to each chunk that arrives. That saves a copy, and means that
 * whenever the GPU fails, each chunk of C is either done or untouched. */
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "core/arithmetic.h"
#include "core/parallel.h"
#include "gemm/compat/blas/blas.h"
#include "gemm/module/device.h"

enum {
    /* A tile's side. Smaller ones start the GPU sooner; larger ones have more arithmetic to hide copies. */
    LEAST_SIDE = 2048,
    MOST_SIDE = 4096,
    SIDE_GRAIN = 128,
    MOST_DEPTH = 16384,
    CHUNK_BYTES = 2 << 20,
    BYTES_PER_THREAD = 1 << 20, /* which pay for starting a thread */
    LINE_ALIGNMENT = 16,
    SLOT_ALIGNMENT = 256
};
_Static_assert(MOST_DEPTH * sizeof(double) <= CHUNK_BYTES, "a chunk holds at least one line");

/* ---- Tiling the product to fit ---- */

/* Slots in the GPU's memory, which are used in turn. */
struct ring {
    int64_t slots, slot_bytes;
    char *start;
};

struct tiling {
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

static int64_t tiling_bytes(const struct tiling *tiling)
{
    return ring_bytes(tiling->a) + ring_bytes(tiling->b) + ring_bytes(tiling->c);
}

static struct tiling tile_to_fit(const struct host_product *p, int64_t limit)
{
    int64_t side = max64(p->m, p->n) >= 4 * MOST_SIDE ? MOST_SIDE : LEAST_SIDE, depth = MOST_DEPTH;
    for (;;) {
        struct tiling tiling = {
            .rows = even_part(p->m, side), .cols = even_part(p->n, side), .depth = even_part(p->k, depth)};
        int64_t down = divide_up(p->m, tiling.rows), across = divide_up(p->n, tiling.cols);
        int64_t deep = divide_up(p->k, tiling.depth), steps = down * across * deep;
        tiling.a = ring_of(p->type, tiling.rows, tiling.depth, p->a.transposed, down * deep);
        tiling.b = ring_of(p->type, tiling.depth, tiling.cols, p->b.transposed, across > 1 ? steps : deep);
        tiling.c = ring_of(p->type, tiling.rows, tiling.cols, false, steps);
        int64_t spare = limit - tiling_bytes(&tiling);
        if (spare >= 0) {
            /* With one panel of B, no panel of A is needed twice. */
            tiling.held = min64(down, tiling.a.slots + (across > 1 ? spare / tiling.a.slot_bytes : 0));
            tiling.a.slots = max64(tiling.a.slots, tiling.held);
            return tiling;
        }
        if (depth > side)
            depth /= 2;
        else
            side /= 2;
    }
}

/* Takes less memory if the GPU has less to give just now. */
static gemmlet_status make_room(struct panels *panels, const struct host_product *p, struct tiling *tiling)
{
    for (int64_t limit = panels->memory_limit;;) {
        *tiling = tile_to_fit(p, limit);
        int64_t bytes = tiling_bytes(tiling);
        if (panels->memory && bytes <= panels->memory_bytes)
            break;
        gemmlet_free(panels->device, panels->memory);
        gemmlet_status status = gemmlet_alloc(panels->device, (size_t)bytes, &panels->memory);
        panels->memory_bytes = panels->memory ? bytes : 0;
        if (status == GEMMLET_ERROR_MEMORY && bytes / 2 >= PANELS_LEAST_MEMORY)
            limit = bytes / 2;
        else
            TRY(status);
    }
    tiling->a.start = panels->memory;
    tiling->b.start = tiling->a.start + ring_bytes(tiling->a);
    tiling->c.start = tiling->b.start + ring_bytes(tiling->b);
    return GEMMLET_OK;
}

/* ---- Copies ---- */

/* A matrix as it is stored on the host, and its copy on the GPU. */
struct copy {
    char *host, *gpu;
    int64_t lines, lines_per_chunk;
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
                         .lines_per_chunk = CHUNK_BYTES / gpu_ld,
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
    struct tiling tiling;
    _Atomic gemmlet_status status; /* the first failure, after which the GPU is left alone */

    int64_t steps, panels_of_b; /* so far */
    struct step in_flight[PANELS_IN_FLIGHT];
    struct host_part last;

    /* The exchange under way. A copy that it does not make has no lines. */
    struct copy a, b, c;
    double beta;
    atomic_int_fast64_t next_chunk;
    bool arrived[MOST_SIDE]; /* for each chunk of C */
};

static bool succeeds(struct run *run, gemmlet_status status)
{
    gemmlet_status none = GEMMLET_OK;
    if (status != GEMMLET_OK && atomic_compare_exchange_strong(&run->status, &none, status))
        snprintf(run->panels->failure, sizeof run->panels->failure, "%s", gemmlet_last_error());
    return status == GEMMLET_OK;
}

static int64_t chunks_of(const struct copy *copy)
{
    return copy->lines ? divide_up(copy->lines, copy->lines_per_chunk) : 0;
}

static struct copy chunk_of(struct copy copy, int64_t index)
{
    int64_t first = index * copy.lines_per_chunk;
    copy.host += first * copy.host_ld;
    copy.gpu += first * copy.gpu_ld;
    copy.lines = min64(copy.lines_per_chunk, copy.lines - first);
    return copy;
}

static gemmlet_status send(struct arch_device *arch, struct queue queue, struct copy chunk)
{
    for (int64_t line = 0; line < chunk.lines; line++)
        memcpy(queue.pinned + line * chunk.gpu_ld, chunk.host + line * chunk.host_ld,
               (size_t)chunk.line_bytes);
    TRY(arch->driver->pinned_upload(arch, queue.stream, chunk.gpu, queue.pinned,
                                    (size_t)(chunk.lines * chunk.gpu_ld)));
    return arch->driver->stream_sync(arch, queue.stream);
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

static gemmlet_status fetch(struct run *run, struct queue queue, size_t index)
{
    struct arch_device *arch = run->arch;
    struct copy chunk = chunk_of(run->c, (int64_t)index);
    TRY(arch->driver->pinned_download(arch, queue.stream, queue.pinned, chunk.gpu,
                                      (size_t)(chunk.lines * chunk.gpu_ld)));
    TRY(arch->driver->stream_sync(arch, queue.stream));
    for (int64_t line = 0; line < chunk.lines; line++)
        add_line(run->product->type, chunk.host + line * chunk.host_ld, queue.pinned + line * chunk.gpu_ld,
                 (size_t)chunk.line_bytes, run->beta);
    run->arrived[index] = true;
    return GEMMLET_OK;
}

static gemmlet_status open_queue(struct arch_device *arch, struct queue *queue, bool copies)
{
    TRY(queue->stream ? GEMMLET_OK : arch->driver->stream_create(arch, &queue->stream));
    return queue->pinned || !copies
               ? GEMMLET_OK
               : arch->driver->pinned_allocate(arch, CHUNK_BYTES, (void **)&queue->pinned);
}

/* Chunks go up and come down by turns, since the bus carries both ways at once. */
static void copy_chunks(void *context, size_t index)
{
    struct run *run = context;
    struct queue *queue = &run->panels->queues[PANELS_IN_FLIGHT + index];
    int64_t of_a = chunks_of(&run->a), up = of_a + chunks_of(&run->b), down = chunks_of(&run->c);
    for (int64_t turn; run->status == GEMMLET_OK && (turn = run->next_chunk++) < 2 * max64(up, down);) {
        int64_t i = turn / 2;
        bool sends = turn % 2 == 0;
        if (i >= (sends ? up : down) || !succeeds(run, open_queue(run->arch, queue, true)))
            continue;
        succeeds(run,
                 sends ? send(run->arch, *queue, i < of_a ? chunk_of(run->a, i) : chunk_of(run->b, i - of_a))
                       : fetch(run, *queue, (size_t)i));
    }
}

/* ---- Steps ---- */

/* Finishes the step, if any, that is PANELS_IN_FLIGHT before step `turn`, and meanwhile sends `a` and `b`.
 * No later step in flight reads the slots that they go to. */
static void exchange(struct run *run, int64_t turn, struct copy a, struct copy b)
{
    const struct step *old = &run->in_flight[turn % PANELS_IN_FLIGHT]; /* all zero at first */
    if (old->c.lines && run->status == GEMMLET_OK)
        succeeds(run, gemmlet_sync(run->panels->device, run->panels->queues[turn % PANELS_IN_FLIGHT].stream));

    run->a = a;
    run->b = b;
    run->c = old->c;
    run->beta = old->product.beta;
    run->next_chunk = 0;
    memset(run->arrived, 0, (size_t)chunks_of(&old->c));
    int64_t bytes = a.lines * a.gpu_ld + b.lines * b.gpu_ld + old->c.lines * old->c.gpu_ld;
    int64_t threads =
        min64(chunks_of(&a) + chunks_of(&b) + chunks_of(&old->c), divide_up(bytes, BYTES_PER_THREAD));
    parallel_for((size_t)min64(threads, PANELS_MOST_THREADS), copy_chunks, run);

    for (int64_t i = 0; i < chunks_of(&old->c); i++) {
        struct host_part part = {.col = i * old->c.lines_per_chunk,
                                 .m = old->product.m,
                                 .n = chunk_of(old->c, i).lines,
                                 .k = old->product.k};
        struct host_product rest = host_part_of(&old->product, part);
        if (!run->arrived[i])
            host_multiply(&rest);
    }
}

static gemmlet_input input_of(gemmlet_type type, struct host_matrix matrix, const struct copy *copy)
{
    return (gemmlet_input){copy->gpu, type, matrix.transposed ? GEMMLET_ROW_MAJOR : GEMMLET_COL_MAJOR,
                           copy->gpu_ld / (int64_t)gemmlet_type_size(type), 0};
}

static gemmlet_status launch(struct run *run, const struct step *step, struct queue *queue)
{
    const struct host_product *p = &step->product;
    TRY(open_queue(run->arch, queue, false));
    gemmlet_args args = {.m = p->m, .n = p->n, .k = p->k, .stream = queue->stream};
    args.a = input_of(p->type, p->a, &step->a);
    args.b = input_of(p->type, p->b, &step->b);
    args.c =
        (gemmlet_output){step->c.gpu, p->type, GEMMLET_COL_MAJOR, input_of(p->type, p->c, &step->c).ld, 0};
    return gemmlet_gemm(run->panels->device, p->alpha, 0, &args);
}

static void take_step(struct run *run, int64_t row, int64_t col, int64_t start)
{
    const struct host_product *whole = run->product;
    const struct tiling *tiling = &run->tiling;
    struct host_part part = {row,
                             col,
                             start,
                             .m = min64(tiling->rows, whole->m - row),
                             .n = min64(tiling->cols, whole->n - col),
                             .k = min64(tiling->depth, whole->k - start)};
    bool new_b = run->steps == 0 || col != run->last.col || start != run->last.start;
    run->panels_of_b += new_b;
    run->last = part;
    int64_t panel_of_a = start / tiling->depth * divide_up(whole->m, tiling->rows) + row / tiling->rows;

    struct host_product p = host_part_of(whole, part);
    struct step step = {p, copy_of(p.type, p.a, p.m, p.k, tiling->a, panel_of_a),
                        copy_of(p.type, p.b, p.k, p.n, tiling->b, run->panels_of_b),
                        copy_of(p.type, p.c, p.m, p.n, tiling->c, run->steps)};
    exchange(run, run->steps, col == 0 ? step.a : (struct copy){0}, new_b ? step.b : (struct copy){0});
    int64_t place = run->steps++ % PANELS_IN_FLIGHT;
    run->in_flight[place] = step;
    if (run->status == GEMMLET_OK)
        succeeds(run, launch(run, &step, &run->panels->queues[place]));
}

gemmlet_status panels_multiply(struct panels *panels, const struct host_product *p)
{
    struct run run = {.panels = panels, .product = p, .arch = panels->device->arch};
    if (!succeeds(&run, make_room(panels, p, &run.tiling))) {
        host_multiply(p);
        return run.status;
    }
    int64_t band = run.tiling.held * run.tiling.rows;
    for (int64_t start = 0; start < p->k; start += run.tiling.depth)
        for (int64_t top = 0; top < p->m; top += band)
            for (int64_t col = 0; col < p->n; col += run.tiling.cols)
                for (int64_t row = top; row < min64(top + band, p->m); row += run.tiling.rows)
                    take_step(&run, row, col, start);
    for (int64_t turn = run.steps; turn < run.steps + PANELS_IN_FLIGHT; turn++)
        exchange(&run, turn, (struct copy){0}, (struct copy){0});
    if (run.status != GEMMLET_OK)
        panels_release(panels); /* which waits for the steps that were left in flight */
    return run.status;
}

void panels_release(struct panels *panels)
{
    struct arch_device *arch = panels->device->arch;
    for (struct queue *queue = panels->queues; queue < panels->queues + COUNT_OF(panels->queues); queue++) {
        if (!queue->stream)
            continue;
        arch->driver->stream_sync(arch, queue->stream);
        arch->driver->stream_destroy(arch, queue->stream);
        if (queue->pinned)
            arch->driver->pinned_release(arch, queue->pinned);
        *queue = (struct queue){0};
    }
    gemmlet_free(panels->device, panels->memory);
    panels->memory = NULL;
    panels->memory_bytes = 0;
}
