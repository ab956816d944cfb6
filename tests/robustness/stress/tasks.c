/* Draws a problem, a configuration and a workspace from a seed and an index. */
#include "tests/robustness/stress/tasks.h"

#include <inttypes.h>

#include "core/number.h"
#include "gemm/module/kernels.h"
#include "tests/robustness/stress/groups.h"
#include "tests/robustness/stress/inputs.h"
#include "tests/support/forced.h"
#include "tests/support/terms.h"
#include "tools/common/catalogue.h"

static bool one_in(int64_t times)
{
    return random_one_in(&dice, times);
}

static int64_t draw_side(int64_t most)
{
    return one_in(12) ? draw(1, 3) : one_in(3) ? draw(1, most) : draw_length(2, most);
}

struct sizes {
    int64_t m, n, k;
};

static struct sizes draw_sizes(bool large)
{
    int64_t most = large ? sized(4000, 300) : sized(400, 100);
    struct sizes sizes = {draw_side(most), draw_side(most), draw_side(large ? most : 3 * most)};
    if (one_in(6)) /* thin */
        return one_in(2) ? (struct sizes){draw_side(20), 8 * sizes.n, sizes.k}
                         : (struct sizes){8 * sizes.m, draw_side(20), sizes.k};
    if (one_in(8)) /* deep */
        return (struct sizes){draw_side(70), draw_side(70), draw_length(most, 30 * most)};
    return sizes;
}

/* ---- Forced configurations ---- */

static struct config draw_line(enum arch_type *type)
{
    int count = device->line_count;
    const struct built_in_line *lines = device->lines, *item;
    int family = options.family;
    if (!family) /* streaming has few lines, and would otherwise be rare */
        family = one_in(6) ? FAMILY_STREAMING : lines[draw(0, count - 1)].config.family;
    do
        item = &lines[draw(0, count - 1)];
    while (item->config.family != family || !is_dense(&item->config));
    do
        *type = draw_type();
    while (!(item->types >> *type & 1));
    return item->config;
}

/* The library refuses some of these. */
static void draw_launch(struct config *config, enum arch_type type)
{
    config->swap = config->gated ? config->family == FAMILY_STREAMING : one_in(3);
    if (one_in(2)) {
        struct config clusters[MAX_CLUSTER_SHAPES];
        int shapes = cluster_configs(config, type, clusters);
        *config = clusters[draw(0, one_in(2) ? shapes - 1 : min64(shapes - 1, 2))];
    }
    if (one_in(3) && !is_unsplittable(config))
        config->split = (int)draw(2, one_in(10) ? sized(64, 5) : sized(6, 3));
    if (one_in(2))
        config->band = (int)draw(1, 20);
    config->pack = one_in(4);
}

static void draw_forced(struct task *task, bool large)
{
    enum arch_type type;
    struct config *config = &task->config;
    *config = draw_line(&type);
    draw_launch(config, type);
    task->spelling = spell(config);
    if (large && one_in(2) && is_legal(config, type)) {
        task->spec = waves_spec(config, type);
    } else if (large || one_in(3)) {
        int traits[TRAITS];
        draw_traits(traits);
        struct sizes sizes = draw_sizes(large);
        task->spec = forced_spec(config, type, sizes.m, sizes.n, sizes.k, traits);
    } else {
        task->spec = few_tiles_spec(config, type);
    }
}

/* ---- Problems ---- */

static void draw_planned(struct task *task, bool large)
{
    int traits[TRAITS];
    draw_traits(traits);
    struct sizes sizes = draw_sizes(large);
    enum arch_type type = one_in(4) ? (enum arch_type)draw(ARCH_F16, ARCH_F32) : draw_type();
    task->spec = spec_with_traits(type, sizes.m, sizes.n, sizes.k, traits, draw(0, 1));
    if (type == ARCH_F32 && one_in(2))
        task->spec.precision = GEMMLET_PRECISION_SPLIT;
    if (one_in(6))
        add_terms(&task->spec, WITH_GATE);
}

static void vary(struct check_spec *spec)
{
    if (gemmlet_type_size(spec->a.type) == 2 && one_in(8)) {
        (one_in(2) ? &spec->a : &spec->b)->type = GEMMLET_F32;
        if (spec->b2.type)
            spec->b2.type = spec->b.type;
    }
    if ((spec->a.type != GEMMLET_F32 || spec->b.type != GEMMLET_F32) && one_in(10)) /* where it is ignored */
        spec->precision = (gemmlet_precision)draw(GEMMLET_PRECISION_TF32, GEMMLET_PRECISION_SPLIT);
    if (one_in(15))
        spec->count = draw_length(2, sized(300, 12));
    if (one_in(2))
        add_terms(spec, draw_terms());
    if (one_in(6))
        spec->batch = one_in(2) ? CHECK_POINTERS : CHECK_ALIGNED_POINTERS;
    int64_t *sizes[] = {&spec->m, &spec->n, &spec->k, &spec->k, &spec->count};
    if (!options.tiny && one_in(40))
        *DRAW(sizes) = 0;
    if (!options.tiny && one_in(60))
        spec->alpha = 0;
}

/* A sanitizer sees an access past an array only where its allocation ends. */
static void expose_ends(struct check_spec *spec)
{
    if (one_in(2))
        align_matrix(&spec->c, spec->m, spec->n, TIGHT);
    spec->a.at_end = spec->b.at_end = spec->c.at_end = spec->b2.at_end = true;
    spec->addend.at_end = spec->save_z.at_end = spec->derivative_at.at_end = true;
}

/* On a GPU the host's work on the elements is the cost. Elsewhere it is the work on whole tiles. */
static bool is_affordable(const struct task *task, bool large)
{
    const struct check_spec *s = &task->spec;
    const struct config *c = &task->config;
    if (s->groups.axis) { /* at worst each group has one token, and pays for a tile of them */
        int64_t across = s->n * (s->groups.axis == GEMMLET_AXIS_M ? s->k : s->m);
        return frugal ? s->m * s->n * s->k + 128 * s->count * across <= 16 << 20
                      : s->count * across <= (large ? 24 << 20 : 1 << 20);
    }
    if (!frugal)
        return s->count * ((s->m + s->n) * s->k + s->m * s->n) <= (large ? 24 << 20 : 1 << 20);
    int64_t m = c->swap ? s->n : s->m, n = c->swap ? s->m : s->n;
    int64_t cells = round_up(m, c->family ? c->tile_m * c->cluster_m : 32) *
                    round_up(n, c->family ? c->tile_n * c->cluster_n : 32);
    int64_t parts = c->family ? c->split * c->cluster_k : 1;
    return s->count * cells * (s->k + 64 * parts) <= (large || options.tiny ? 64 << 20 : 16 << 20);
}

static void draw_scratch(struct task *task)
{
    static const int junks[] = {JUNK_STALE, JUNK_STALE, 0, 0x01, 0x7b, 0x80, 0xff};
    task->scratch = options.tiny ? SCRATCH_EXACT : one_in(4) ? SCRATCH_POOL : draw(0, SCRATCH_KINDS - 1);
    task->share = task->scratch == SCRATCH_SHORT   ? random_uniform(&dice)
                  : task->scratch == SCRATCH_AMPLE ? 1.5
                                                   : 1;
    task->offset = one_in(2) ? 0 : (size_t)draw(1, 255);
    task->junk = options.tiny ? JUNK_STALE : DRAW(junks);
    task->flags = (task->scratch == SCRATCH_FORBIDDEN ? GEMMLET_NO_SCRATCH : 0) |
                  (one_in(8) ? GEMMLET_BATCH_INVARIANT : 0);
}

/* A sanitizer gets through few tasks, so they take the features in turn, if their family has them. */
static bool has_its_feature(const struct task *task, int64_t feature, int tries)
{
    return (!options.tiny && feature != FEATURE_COMPLEX) || tries > 500 ||
           (task_features(task, &task->config) >> feature & 1);
}

struct task draw_task(int64_t index, int attempt)
{
    /* Attempts keep their kind of product, so that refusals favour none; but not for ever. */
    uint64_t kind = (uint64_t)index + ((uint64_t)attempt / 256 << 40);
    dice = (struct random){.seed = random_at((uint64_t)options.seed, kind)};
    bool forced = options.tiny || options.family || one_in(2), large = !options.tiny && one_in(30);
    /* The features from FEATURE_COMPLEX on are drawn on purpose, and the others turn up. */
    int64_t feature = options.tiny ? index % FEATURES : draw(0, 1) ? 0 : draw(FEATURE_POINTERS, FEATURES - 1);
    bool grouped = feature >= FEATURE_GROUPED && may_draw_groups();
    bool scaled = feature == FEATURE_QUANTISED || feature == FEATURE_BLOCK_SCALED;
    dice = (struct random){.seed = random_at(random_bits(&dice), (uint64_t)attempt)};
    for (int tries = 0;; tries++) {
        struct task task = {.index = index};
        if (grouped) {
            draw_grouped(&task, forced, large);
        } else if (!scaled || !draw_scaled(&task, feature == FEATURE_BLOCK_SCALED, forced, large)) {
            (forced ? draw_forced : draw_planned)(&task, large);
            if (feature != FEATURE_COMPLEX || !make_complex(&task.spec))
                vary(&task.spec);
        }
        if (options.tiny)
            expose_ends(&task.spec);
        draw_scratch(&task);
        if (is_affordable(&task, large) && has_its_feature(&task, feature, tries))
            return task;
    }
}

unsigned task_features(const struct task *task, const struct config *c)
{
    const struct check_spec *s = &task->spec;
    bool aligned = is_aligned(&s->a, s->m, s->k) && is_aligned(&s->b, s->k, s->n);
    const bool has[FEATURES] = {
        [FEATURE_UNALIGNED] = !aligned && !c->pack,
        [FEATURE_FUSED] = s->activation || s->scale_m.type || s->scale_n.type || s->bias_m.type ||
                          s->bias_n.type || s->addend.type || s->save_z.type,
        [FEATURE_GATED] = c->gated,
        [FEATURE_SPLIT] = c->split > 1,
        [FEATURE_CLUSTER] = c->cluster_m * c->cluster_n > 1,
        [FEATURE_CLUSTER_K] = c->cluster_k > 1,
        [FEATURE_TEAMS] = c->teams > 1,
        [FEATURE_PACKED] = !aligned && c->pack,
        [FEATURE_LIMBS] = c->limbs > 1,
        [FEATURE_POINTERS] = s->batch != CHECK_STRIDED,
        [FEATURE_COMPLEX] = number_is_complex(s->c.type),
        [FEATURE_QUANTISED] = is_bricks(s->scaling),
        [FEATURE_BLOCK_SCALED] = s->scaling >= SCALING_BLOCKS,
        [FEATURE_GROUPED] = s->groups.axis,
        [FEATURE_GATHERED] = s->groups.gathers,
        [FEATURE_SCATTERED] = s->groups.scatters,
    };
    unsigned bits = 0;
    for (int i = 0; i < FEATURES; i++)
        bits |= (unsigned)has[i] << i;
    return bits;
}

bool task_rounds_input(const struct task *task)
{
    return gemmlet_type_size(task->spec.a.type) != gemmlet_type_size(task->spec.b.type);
}

bool task_is_sampled(const struct task *task)
{
    const struct check_spec *s = &task->spec;
    bool along_m = s->groups.axis == GEMMLET_AXIS_M;
    int64_t rows = along_m ? s->m : s->count * s->m;
    int64_t lines = s->groups.axis == GEMMLET_AXIS_K ? s->m + s->n : rows + s->count * s->n;
    return rows * s->n > 1 << 20 || lines * s->k > 2 << 20;
}

gemmlet_args task_args(const struct task *task, const struct check *check)
{
    gemmlet_args args = check_args(check);
    args.config = task->config.family ? task->spelling.text : NULL;
    args.flags |= task->flags;
    return args;
}

void task_fault(const struct task *task, const char *what, const char *detail)
{
    static const char *const scratches[] = {"pool", "no scratch", "exact workspace", "short workspace",
                                            "ample workspace"};
    fault("%s: %s\n  %s, %s%s: %s\n  alone: test_stress %s --seed %" PRId64 " --first %" PRId64
          " --count 1%s%s",
          what, detail, task->config.family ? task->spelling.text : "planned", scratches[task->scratch],
          task->flags & GEMMLET_BATCH_INVARIANT ? ", invariant" : "", describe_spec(&task->spec).text,
          options.mode, options.seed, task->index, options.family ? " --family " : "",
          options.family ? family_name(options.family) : "");
}
