/* Two queues of candidates: the cost model's, which explores, and the neighbours of the fastest so far, which
 * climb. Taking from each in turn keeps a search useful where the model is wrong. */
#include "tools/tune/frontier.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/arithmetic.h"
#include "core/hash.h"
#include "core/status.h"
#include "gemm/plan/plan.h"
#include "tools/tune/model.h"

enum {
    CAPACITY = 1 << 16, /* candidates; far more than any budget can try */
    SLOTS = 2 * CAPACITY,
    FEWEST_LAUNCHES = 4, /* that the model's queue keeps of a kernel, however many kernels there are */
    MOST_LAUNCHES = MAX_PINNED_COMBINATIONS
};

/* The model tells tiles apart better than it does their warps, stages and launches. These handicaps, as
 * shares of the predicted cost, make it try one good kernel of many tiles before many kernels of one. */
#define NOVELTY_HANDICAP 0.02 /* for each doubling away from a built-in kernel */
#define SIBLING_HANDICAP 0.25 /* for each better kernel with the same tile */
#define LAUNCH_HANDICAP 0.05  /* for each better launch of the same kernel */

#define NEAR_THE_BEST 1.08

struct launch {
    struct config config;
    double cost;
};

struct queue {
    struct candidate *members[CAPACITY];
    size_t count;
};

struct frontier {
    const struct space *space;
    struct plan_key plan_key;
    struct candidate candidates[CAPACITY];
    size_t count;
    struct candidate *slots[SLOTS]; /* a hash table of them, by configuration */
    struct queue by_promise, by_hope;

    struct launch launches[MOST_LAUNCHES]; /* of the kernel at hand */
    int launch_count;
    const struct candidate *parent; /* whose neighbours are being proposed */
};

static int order(double a, double b)
{
    return (a > b) - (a < b);
}

struct candidate *frontier_add(struct frontier *frontier, const struct config *config)
{
    size_t slot = hash_bytes(0, config, sizeof *config) % SLOTS;
    for (; frontier->slots[slot]; slot = (slot + 1) % SLOTS)
        if (memcmp(&frontier->slots[slot]->config, config, sizeof *config) == 0)
            return frontier->slots[slot];
    const struct space *space = frontier->space;
    struct draft draft;
    if (frontier->count == CAPACITY)
        return FAIL(NULL, "a search has room for %d candidates", CAPACITY);
    if (draft_plan(space->device, &frontier->plan_key, config, &draft) != GEMMLET_OK)
        return NULL;
    struct candidate *candidate = &frontier->candidates[frontier->count++];
    *candidate = (struct candidate){.config = *config,
                                    .kernel = hash_bytes(0, &draft.variant, sizeof draft.variant),
                                    .built_in = kernels_built_in(space->device, config, &draft.variant),
                                    .predicted = draft.cost.total,
                                    .promise = INFINITY,
                                    .hope = INFINITY};
    return frontier->slots[slot] = candidate;
}

/* ---- A kernel's launches ---- */

static void note_launch(void *context, const struct plan *plan, double cost)
{
    struct frontier *frontier = context;
    if (frontier->launch_count < MOST_LAUNCHES && pins_allow(frontier->space->pins, &plan->config, PIN_COUNT))
        frontier->launches[frontier->launch_count++] = (struct launch){plan->config, cost};
}

static void note_pinned_launch(void *context, const struct config *config)
{
    const struct frontier *frontier = context;
    struct draft draft;
    if (draft_plan(frontier->space->device, &frontier->plan_key, config, &draft) == GEMMLET_OK)
        note_launch(context, &draft.plan, draft.cost.total);
}

static int by_cost(const void *a, const void *b)
{
    return order(((const struct launch *)a)->cost, ((const struct launch *)b)->cost);
}

/* The planner's launches that the pins allow, and those that only the pins ask for, cheapest first. */
static void list_launches(struct frontier *frontier, struct config kernel, bool with_pinned)
{
    static const struct choice usual[PIN_COUNT] = {[PIN_SWAP] = {{{0, 1, 1}}}};
    const struct pins *pins = frontier->space->pins;
    kernel.cluster_m = kernel.cluster_n = kernel.cluster_k = kernel.split = 1;
    kernel.swap = kernel.pack = kernel.width = 0;
    frontier->launch_count = 0;
    search_launches(frontier->space->device, &frontier->plan_key, &kernel, note_launch, frontier);
    bool pinned = false;
    for (int parameter = PIN_CLUSTER; parameter < PIN_COUNT; parameter++)
        pinned |= pins->of[parameter].count > 0;
    if (pinned && with_pinned)
        pins_walk(pins, usual, PIN_CLUSTER, PIN_COUNT, kernel, note_pinned_launch, frontier);
    qsort(frontier->launches, frontier->launch_count, sizeof *frontier->launches, by_cost);
}

/* ---- The model's queue ---- */

/* A kernel's candidates, which stand together in the queue until it is sorted. */
struct entry {
    const struct point *point;
    size_t first, end;
    double promise;
};

static int by_tile(const struct config *a, const struct config *b)
{
    return a->family != b->family   ? a->family - b->family
           : a->tile_m != b->tile_m ? a->tile_m - b->tile_m
                                    : a->tile_n - b->tile_n;
}

static int by_tile_and_promise(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    int tiles = by_tile(&a->point->config, &b->point->config);
    return tiles ? tiles : order(a->promise, b->promise);
}

static int by_promise(const void *a, const void *b)
{
    return order((*(struct candidate *const *)a)->promise, (*(struct candidate *const *)b)->promise);
}

static struct entry propose_kernel(struct frontier *frontier, const struct point *point, int most)
{
    struct queue *queue = &frontier->by_promise;
    struct entry entry = {point, queue->count, queue->count, INFINITY};
    list_launches(frontier, point->config, true);
    for (int i = 0, rank = 0; i < frontier->launch_count && rank < most && frontier->count < CAPACITY / 2;
         i++) {
        struct candidate *candidate = frontier_add(frontier, &frontier->launches[i].config);
        if (!candidate || isfinite(candidate->promise))
            continue;
        candidate->promise =
            candidate->predicted * (1 + NOVELTY_HANDICAP * point->novelty) * (1 + LAUNCH_HANDICAP * rank++);
        entry.promise = fmin(entry.promise, candidate->promise);
        queue->members[queue->count++] = candidate;
    }
    entry.end = queue->count;
    return entry;
}

static void propose_space(struct frontier *frontier, struct entry *entries)
{
    const struct space *space = frontier->space;
    struct queue *queue = &frontier->by_promise;
    int most = (int)max64(FEWEST_LAUNCHES, CAPACITY / 4 / max64(1, (int64_t)space->count));
    for (size_t i = 0; i < space->count; i++)
        entries[i] =
            propose_kernel(frontier, &space->points[i], space->points[i].built_in ? MOST_LAUNCHES : most);
    qsort(entries, space->count, sizeof *entries, by_tile_and_promise);
    for (size_t i = 0, rank = 0; i < space->count; i++) {
        rank = i > 0 && by_tile(&entries[i].point->config, &entries[i - 1].point->config) == 0 ? rank + 1 : 0;
        for (size_t j = entries[i].first; j < entries[i].end && !entries[i].point->built_in; j++)
            queue->members[j]->promise *= 1 + SIBLING_HANDICAP * (double)rank;
    }
    qsort(queue->members, queue->count, sizeof(struct candidate *), by_promise);
}

gemmlet_status frontier_create(const struct space *space, const struct plan_key *plan_key,
                               const struct config *default_config, struct frontier **frontier)
{
    struct entry *entries = calloc(space->count + 1, sizeof *entries);
    struct frontier *fresh = calloc(1, sizeof *fresh);
    gemmlet_status status = GEMMLET_OK;
    if (entries && fresh) {
        fresh->space = space;
        fresh->plan_key = *plan_key;
        if (frontier_add(fresh, default_config))
            propose_space(fresh, entries);
        else
            status = GEMMLET_ERROR_UNSUPPORTED;
    } else {
        status = FAIL(GEMMLET_ERROR_MEMORY, "no host memory for a search");
    }
    free(entries);
    if (status != GEMMLET_OK)
        free(fresh);
    *frontier = status == GEMMLET_OK ? fresh : NULL;
    return status;
}

void frontier_destroy(struct frontier *frontier)
{
    for (size_t i = 0; frontier && i < frontier->count; i++)
        free(frontier->candidates[i].note);
    free(frontier);
}

struct candidate *frontier_candidates(struct frontier *frontier, size_t *count)
{
    *count = frontier->count;
    return frontier->candidates;
}

/* ---- The neighbours' queue ---- */

/* Whether a launch parameter is set that can change nothing for this shape, or that leaves blocks idle. */
static bool is_pointless(const struct draft *p, int parents_band)
{
    const struct config *c = &p->plan.config;
    bool is_one_band = c->family == FAMILY_TINY || p->grid.tiles <= p->grid.wave || p->grid.cols == 1 ||
                       p->grid.rows == 1 || min64(c->band, CONFIG_USUAL_BAND) >= p->grid.rows * c->cluster_m;
    bool packs_nothing = (c->family == FAMILY_WARPGROUP && !c->copiers) ||
                         !(p->plan.packs[OPERAND_A] || p->plan.packs[OPERAND_B]);
    return (c->band != CONFIG_USUAL_BAND && c->band != parents_band && is_one_band) ||
           (c->pack && packs_nothing) || (c->split > 1 && p->grid.split_tiles == 0) ||
           (c->width && (c->width < p->variant.narrowest || c->width >= p->key.n)) ||
           (int64_t)c->split * c->cluster_k > divide_up(p->key.k, c->tile_k) ||
           p->key.m <= (int64_t)c->tile_m * (c->cluster_m - 1) ||
           p->key.n <= (int64_t)c->tile_n * (c->cluster_n - 1);
}

/* A neighbour is expected to do as its parent did, corrected by half of what the model says. */
static void propose_neighbour(struct frontier *frontier, const struct config *config)
{
    const struct space *space = frontier->space;
    struct draft draft;
    if (!pins_allow(space->pins, config, PIN_COUNT) ||
        draft_plan(space->device, &frontier->plan_key, config, &draft) != GEMMLET_OK ||
        (space->catalogue_only && !kernels_built_in(space->device, config, &draft.variant)) ||
        is_pointless(&draft, frontier->parent->config.band))
        return;
    struct candidate *candidate = frontier_add(frontier, config);
    if (!candidate)
        return;
    if (isinf(candidate->hope))
        frontier->by_hope.members[frontier->by_hope.count++] = candidate;
    const struct candidate *parent = frontier->parent;
    double ratio = fmax(candidate->predicted / parent->predicted, 0.9);
    candidate->hope = fmin(candidate->hope, parent->times[SCREENING].relative * sqrt(ratio));
}

/* Another kernel may want another split or cluster than its parent's. */
static void propose_neighbour_kernel(void *context, const struct config *config)
{
    struct frontier *frontier = context;
    propose_neighbour(frontier, config);
    list_launches(frontier, *config, false);
    for (int i = 0; i < frontier->launch_count && i < 2; i++)
        propose_neighbour(frontier, &frontier->launches[i].config);
}

static void propose_neighbour_launches(struct frontier *frontier, const struct config *config)
{
    struct config next = *config;
    int *counts[] = {&next.cluster_m, &next.cluster_n, &next.cluster_k, &next.split, &next.band};
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        int own = *counts[i], steps[] = {own / 2, own * 2, own - 1, own + 1};
        for (int j = 0; j < (counts[i] == &next.band ? 2 : 4); j++) {
            *counts[i] = (int)max64(steps[j], 1);
            propose_neighbour(frontier, &next);
        }
        *counts[i] = own;
    }
    for (int step = -WIDTH_STEP; step <= WIDTH_STEP; step += 2 * WIDTH_STEP) {
        next.width = (tile_width(config) + step) % config->tile_n;
        if (tile_width(config) + step <= config->tile_n)
            propose_neighbour(frontier, &next);
    }
    next.width = config->width;
    int *switches[] = {&next.swap, &next.pack};
    for (size_t i = 0; i < COUNT_OF(switches); i++) {
        *switches[i] ^= 1;
        propose_neighbour(frontier, &next);
        *switches[i] ^= 1;
    }
}

static int by_hope(const void *a, const void *b)
{
    return order((*(struct candidate *const *)a)->hope, (*(struct candidate *const *)b)->hope);
}

/* The default may lie outside the pins, and must not then hide the best of those inside. */
static bool can_lead(const struct frontier *frontier, const struct candidate *candidate)
{
    return candidate->standing == CANDIDATE_TIMED &&
           pins_allow(frontier->space->pins, &candidate->config, PIN_COUNT);
}

void frontier_expand(struct frontier *frontier)
{
    struct candidate *end = frontier->candidates + frontier->count;
    double best = INFINITY;
    for (const struct candidate *c = frontier->candidates; c < end; c++)
        if (can_lead(frontier, c))
            best = fmin(best, c->times[SCREENING].relative);
    for (struct candidate *c = frontier->candidates; c < end; c++) {
        if (c->expanded || !can_lead(frontier, c) || c->times[SCREENING].relative > best * NEAR_THE_BEST)
            continue;
        c->expanded = true;
        frontier->parent = c;
        propose_neighbour_launches(frontier, &c->config);
        space_neighbours(frontier->space, &c->config, propose_neighbour_kernel, frontier);
    }
    qsort(frontier->by_hope.members, frontier->by_hope.count, sizeof(struct candidate *), by_hope);
}

int frontier_offer(struct frontier *frontier, int most, int neighbours, candidate_taker *take, void *context)
{
    const struct queue *queues[] = {&frontier->by_hope, &frontier->by_promise};
    size_t next[2] = {0, 0};
    int taken = 0;
    for (int turn = 1; taken < most && (next[0] < queues[0]->count || next[1] < queues[1]->count); turn++) {
        int q = turn % (neighbours + 1) == 0;
        while (next[q] < queues[q]->count) {
            struct candidate *candidate = queues[q]->members[next[q]++];
            if (candidate->standing == CANDIDATE_UNTRIED &&
                take(context, candidate, q ? FROM_MODEL : FROM_NEIGHBOUR)) {
                taken++;
                break;
            }
        }
    }
    return taken;
}
