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
_Static_assert(2 * sizeof(double) * MOST_DEPTH <= CHUNK_BYTES, "a chunk holds at least one line");

/* ---- Steps ---- */

enum { A, B, C, MATRICES };

/* A matrix as it is stored on the host, and its copy on the GPU. */
struct copy {
    char *host, *gpu;
    int64_t lines;
    int64_t line_bytes, host_ld, gpu_ld; /* bytes */
};

struct step {
    struct host_product product;
    struct copy copies[MATRICES];
};

static struct copy copy_of(gemmlet_type type, struct host_matrix matrix, int64_t rows, int64_t cols)
{
    int64_t size = (int64_t)gemmlet_type_size(type), lines = matrix.transposed ? rows : cols;
    int64_t bytes = (matrix.transposed ? cols : rows) * size;
    return (struct copy){matrix.data, NULL, lines, bytes, matrix.ld * size, round_up(bytes, LINE_ALIGNMENT)};
}

/* Its copies have no place on the GPU yet. */
static struct step step_of(const struct host_product *whole, struct host_box from, struct host_box size)
{
    struct host_product p = host_part_of(whole, from, size);
    return (struct step){
        p, {copy_of(p.type, p.a, p.m, p.k), copy_of(p.type, p.b, p.k, p.n), copy_of(p.type, p.c, p.m, p.n)}};
}

/* ---- Tiling the product to fit ---- */

struct tiling {
    struct host_box step; /* a whole one */
    int64_t held;         /* panels of A that one pass over B serves */
    int64_t bytes;
    struct ring { /* slots in the GPU's memory, which are used in turn */
        int64_t offset, slots, slot_bytes;
    } rings[MATRICES];
};

/* The length of equal parts of `size`, none longer than `most`. */
static int64_t even_part(int64_t size, int64_t most)
{
    return min64(min64(size, most), round_up(divide_up(size, divide_up(size, most)), SIDE_GRAIN));
}

static struct tiling tile_to_fit(const struct host_product *p, int64_t limit)
{
    int64_t side = max64(p->m, p->n) >= 4 * MOST_SIDE ? MOST_SIDE : LEAST_SIDE, depth = MOST_DEPTH;
    for (;;) {
        struct tiling t = {.step = {even_part(p->m, side), even_part(p->n, side), even_part(p->k, depth)}};
        int64_t down = divide_up(p->m, t.step.m), across = divide_up(p->n, t.step.n);
        int64_t deep = divide_up(p->k, t.step.k), steps = down * across * deep;
        int64_t uses[] = {[A] = down * deep, [B] = across > 1 ? steps : deep, [C] = steps};
        struct step first = step_of(p, (struct host_box){0}, t.step);
        for (int i = C; i >= A; i--) { /* A's ring is last, so that it can grow */
            int64_t slot_bytes = round_up(first.copies[i].lines * first.copies[i].gpu_ld, SLOT_ALIGNMENT);
            t.rings[i] = (struct ring){t.bytes, min64(uses[i], PANELS_IN_FLIGHT), slot_bytes};
            t.bytes += t.rings[i].slots * slot_bytes;
        }
        if (t.bytes <= limit) {
            struct ring *a = &t.rings[A]; /* with one panel of B, no panel of A is needed twice */
            t.held = min64(down, a->slots + (across > 1 ? (limit - t.bytes) / a->slot_bytes : 0));
            a->slots = max64(a->slots, t.held);
            t.bytes = a->offset + a->slots * a->slot_bytes;
            return t;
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
    for (int64_t limit = panels->memory_limit;; limit = tiling->bytes / 2) {
        *tiling = tile_to_fit(p, limit);
        if (tiling->bytes <= panels->memory_bytes)
            return GEMMLET_OK;
        gemmlet_free(panels->device, panels->memory);
        gemmlet_status status = gemmlet_alloc(panels->device, (size_t)tiling->bytes, &panels->memory);
        panels->memory_bytes = panels->memory ? tiling->bytes : 0;
        if (status != GEMMLET_ERROR_MEMORY || tiling->bytes / 2 < PANELS_LEAST_MEMORY)
            return status;
    }
}

/* ---- Copies ---- */

struct run {
    struct panels *panels;
    const struct host_product *product;
    struct arch_device *arch;
    struct tiling tiling;
    _Atomic gemmlet_status status; /* the first failure, after which the GPU is left alone */

    int64_t steps, panels_of_b; /* so far */
    struct step in_flight[PANELS_IN_FLIGHT];

    /* The exchange under way: an old step's product and C, and a new one's A and B. A copy that it does not
     * make has no lines. */
    struct step moving;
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

static int64_t chunks_of(struct copy copy)
{
    return copy.lines ? divide_up(copy.lines, CHUNK_BYTES / copy.gpu_ld) : 0;
}

static struct copy chunk_of(struct copy copy, int64_t index)
{
    int64_t most = CHUNK_BYTES / copy.gpu_ld, first = index * most;
    copy.host += first * copy.host_ld;
    copy.gpu += first * copy.gpu_ld;
    copy.lines = min64(most, copy.lines - first);
    return copy;
}

static gemmlet_status send(struct arch_device *arch, struct queue queue, struct copy chunk)
{
    for (int64_t i = 0; i < chunk.lines; i++)
        memcpy(queue.pinned + i * chunk.gpu_ld, chunk.host + i * chunk.host_ld, (size_t)chunk.line_bytes);
    TRY(arch->driver->pinned_upload(arch, queue.stream, chunk.gpu, queue.pinned, chunk.lines * chunk.gpu_ld));
    return arch->driver->stream_sync(arch, queue.stream);
}

static gemmlet_status fetch(struct run *run, struct queue queue, size_t index)
{
    struct arch_device *arch = run->arch;
    struct copy chunk = chunk_of(run->moving.copies[C], (int64_t)index);
    TRY(arch->driver->pinned_download(arch, queue.stream, queue.pinned, chunk.gpu,
                                      (size_t)(chunk.lines * chunk.gpu_ld)));
    TRY(arch->driver->stream_sync(arch, queue.stream));
    for (int64_t i = 0; i < chunk.lines; i++)
        host_add(&run->moving.product, chunk.host + i * chunk.host_ld, queue.pinned + i * chunk.gpu_ld,
                 (size_t)run->moving.product.m);
    run->arrived[index] = true;
    return GEMMLET_OK;
}

static gemmlet_status open_queue(struct arch_device *arch, struct queue *queue, bool copies)
{
    TRY(queue->stream ? GEMMLET_OK : arch->driver->stream_create(arch, &queue->stream));
    bool is_ready = queue->pinned || !copies;
    return is_ready ? GEMMLET_OK : arch->driver->pinned_allocate(arch, CHUNK_BYTES, (void **)&queue->pinned);
}

/* Chunks go up and come down by turns, since the bus carries both ways at once. */
static void copy_chunks(void *context, size_t index)
{
    struct run *run = context;
    struct queue *queue = &run->panels->queues[PANELS_IN_FLIGHT + index];
    struct copy a = run->moving.copies[A], b = run->moving.copies[B];
    int64_t of_a = chunks_of(a), up = of_a + chunks_of(b), down = chunks_of(run->moving.copies[C]);
    for (int64_t turn; run->status == GEMMLET_OK && (turn = run->next_chunk++) < 2 * max64(up, down);) {
        int64_t i = turn / 2;
        bool sends = turn % 2 == 0;
        if (i < (sends ? up : down) && succeeds(run, open_queue(run->arch, queue, true)))
            succeeds(run, sends ? send(run->arch, *queue, i < of_a ? chunk_of(a, i) : chunk_of(b, i - of_a))
                                : fetch(run, *queue, (size_t)i));
    }
}

/* ---- The pipeline ---- */

/* Finishes the step, if any, that is PANELS_IN_FLIGHT before step `turn`, and meanwhile sends `a` and `b`.
 * No later step in flight reads the slots that they go to. */
static void exchange(struct run *run, int64_t turn, struct copy a, struct copy b)
{
    const struct step *old = &run->in_flight[turn % PANELS_IN_FLIGHT]; /* all zero at first */
    struct copy c = old->copies[C];
    if (c.lines && run->status == GEMMLET_OK)
        succeeds(run, gemmlet_sync(run->panels->device, run->panels->queues[turn % PANELS_IN_FLIGHT].stream));

    run->moving = (struct step){old->product, {a, b, c}};
    run->next_chunk = 0;
    memset(run->arrived, 0, (size_t)chunks_of(c));
    int64_t bytes = a.lines * a.gpu_ld + b.lines * b.gpu_ld + c.lines * c.gpu_ld;
    int64_t threads = min64(chunks_of(a) + chunks_of(b) + chunks_of(c), divide_up(bytes, BYTES_PER_THREAD));
    parallel_for((size_t)min64(threads, PANELS_MOST_THREADS), copy_chunks, run);

    for (int64_t i = 0; i < chunks_of(c); i++) {
        struct host_box chunk = {old->product.m, CHUNK_BYTES / c.gpu_ld, old->product.k};
        struct host_product rest = host_part_of(&old->product, (struct host_box){.n = i * chunk.n}, chunk);
        if (!run->arrived[i])
            host_multiply(&rest);
    }
}

static gemmlet_status launch(struct run *run, const struct step *step, struct queue *queue)
{
    const struct host_product *p = &step->product;
    const struct copy *a = &step->copies[A], *b = &step->copies[B], *c = &step->copies[C];
    int64_t size = (int64_t)gemmlet_type_size(p->type);
    gemmlet_layout layouts[] = {[false] = GEMMLET_COL_MAJOR, [true] = GEMMLET_ROW_MAJOR};
    TRY(open_queue(run->arch, queue, false));
    gemmlet_args args = {
        .m = p->m, .n = p->n, .k = p->k, .stream = queue->stream, .alpha_imag = p->alpha_imag};
    args.flags = (p->a.conjugated ? GEMMLET_CONJUGATE_A : 0) | (p->b.conjugated ? GEMMLET_CONJUGATE_B : 0);
    args.a = (gemmlet_input){a->gpu, p->type, layouts[p->a.transposed], a->gpu_ld / size, 0};
    args.b = (gemmlet_input){b->gpu, p->type, layouts[p->b.transposed], b->gpu_ld / size, 0};
    args.c = (gemmlet_output){c->gpu, p->type, GEMMLET_COL_MAJOR, c->gpu_ld / size, 0};
    return gemmlet_gemm(run->panels->device, p->alpha, 0, &args);
}

static void take_step(struct run *run, struct host_box from)
{
    const struct tiling *t = &run->tiling;
    struct step step = step_of(run->product, from, t->step);
    int64_t row = from.m / t->step.m; /* of tiles */
    int64_t panel_of_a = from.k / t->step.k * divide_up(run->product->m, t->step.m) + row;
    /* Each band of `held` rows passes over B again, unless B is one panel and so is still there. */
    bool new_b = row == 0 || (row % t->held == 0 && run->product->n > t->step.n);
    run->panels_of_b += new_b;
    int64_t turns[] = {[A] = panel_of_a, [B] = run->panels_of_b, [C] = run->steps};
    for (int i = A; i <= C; i++) {
        struct ring ring = t->rings[i];
        step.copies[i].gpu =
            (char *)run->panels->memory + ring.offset + turns[i] % ring.slots * ring.slot_bytes;
    }
    struct copy none = {0};
    exchange(run, run->steps, from.n == 0 ? step.copies[A] : none, new_b ? step.copies[B] : none);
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
    struct host_box step = run.tiling.step;
    int64_t band = run.tiling.held * step.m;
    for (int64_t start = 0; start < p->k; start += step.k)
        for (int64_t top = 0; top < p->m; top += band)
            for (int64_t col = 0; col < p->n; col += step.n)
                for (int64_t row = top; row < min64(top + band, p->m); row += step.m)
                    take_step(&run, (struct host_box){row, col, start});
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
