/* What would make a product faster: asks the cost model about variations of it. */
#include "tools/cli/advice.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "core/arithmetic.h"
#include "core/number.h"

#define WORTH_TELLING 1.05 /* a predicted speed-up */

const char *limit_of(struct cost cost)
{
    if (fmax(cost.arithmetic, cost.traffic) < cost.total / 2)
        return "latency";
    return cost.arithmetic >= cost.traffic ? "compute" : "bandwidth";
}

__attribute__((format(printf, 2, 3))) static void advise(struct explanation *x, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (x->advice_count < MAX_ADVICE)
        vsnprintf(x->advice[x->advice_count++], SENTENCE_SIZE, format, arguments);
    va_end(arguments);
}

/* The cost of the model's own choice for a variation of the request. Infinite if it has none. */
static double cost_if(const struct explanation *x, const struct shape *shape, int64_t scratch_limit)
{
    struct plan_key plan_key;
    struct config config;
    struct draft draft;
    if (shape_validate(shape) != GEMMLET_OK ||
        model_plan_key(x->device, shape, scratch_limit, &plan_key) != GEMMLET_OK ||
        search_cheapest(x->device, &plan_key, &config) != GEMMLET_OK ||
        draft_plan(x->device, &plan_key, &config, &draft) != GEMMLET_OK)
        return INFINITY;
    return draft.cost.total * model_products(shape, &plan_key);
}

static double speed_up_if(const struct explanation *x, const struct shape *shape, int64_t scratch_limit)
{
    return cost_if(x, x->shape, x->scratch_limit) / cost_if(x, shape, scratch_limit);
}

static void advise_alignment(struct explanation *x)
{
    struct shape aligned = *x->shape;
    gemmlet_args args = shape_args(&aligned);
    const int64_t given[] = {args.a.ld, args.b.ld, args.c.ld};
    const gemmlet_type types[] = {args.a.type, args.b.type, args.c.type};
    int64_t *lds[] = {&aligned.lda, &aligned.ldb, &aligned.ldc};
    int before = x->advice_count;
    for (int i = 0; i < 3; i++) {
        if (i == 1 && is_bricks(aligned.type.scaling))
            continue;
        *lds[i] = round_up(given[i], VEC_BYTES / (int64_t)gemmlet_type_size(types[i]));
        if (*lds[i] != given[i])
            advise(x,
                   "Pad ld%c from %" PRId64 " to %" PRId64
                   ", so that every line of %c is aligned to %d bytes.",
                   "abc"[i], given[i], *lds[i], "ABC"[i], VEC_BYTES);
        if (aligned.unaligned >> i & 1)
            advise(x, "Start %c at an address that is a multiple of %d bytes.", "ABC"[i], VEC_BYTES);
    }
    if (aligned.pointers == SHAPE_ANY_POINTERS) {
        advise(x, "Align every pointer to %d bytes, and promise it with GEMMLET_ALIGNED_POINTERS.",
               VEC_BYTES);
        aligned.pointers = SHAPE_ALIGNED_POINTERS;
    }
    aligned.unaligned = 0;
    double speed_up = speed_up_if(x, &aligned, x->scratch_limit);
    if (speed_up < 1.01) /* some kernels take any alignment alike */
        x->advice_count = before;
    if (x->advice_count > before && speed_up >= WORTH_TELLING)
        advise(x, "With everything aligned, the model predicts %.2f times the speed.", speed_up);
}

/* A size that is just past a multiple of the tile may cost a whole extra wave. */
static void advise_sizes(struct explanation *x)
{
    const struct config *config = &x->chosen.plan.config;
    for (int i = 0; i < 2; i++) {
        struct shape trimmed = *x->shape;
        int64_t *size = i ? &trimmed.n : &trimmed.m, given = *size;
        int64_t tile = i == config->swap ? config->tile_m : tile_width(config);
        *size = given / tile * tile;
        if (*size == 0 || *size == given)
            continue;
        gemmlet_args args = shape_args(x->shape);
        trimmed.lda = args.a.ld;
        trimmed.ldb = args.b.ld;
        trimmed.ldc = args.c.ld;
        double speed_up = speed_up_if(x, &trimmed, x->scratch_limit) * (double)*size / (double)given;
        if (speed_up >= WORTH_TELLING)
            advise(x,
                   "%c = %" PRId64 " leaves the last tiles partly empty. At %" PRId64
                   " the model predicts %.2f times the speed for each element.",
                   "mn"[i], given, *size, speed_up);
    }
}

/* Some types and layouts are packed even when they are aligned. */
static void advise_inputs(struct explanation *x)
{
    struct shape changed = *x->shape;
    if (shape_args(&changed).flags & GEMMLET_ROUND_INPUT) {
        advise(x, "Every call rounds the f32 input: store it as %s if it is used again.",
               number_type_name(usual_output(changed.type)));
        return;
    }
    bool by_tokens = shape_axis(&changed) == GEMMLET_AXIS_K;
    gemmlet_layout a = by_tokens ? GEMMLET_COL_MAJOR : GEMMLET_ROW_MAJOR,
                   b = by_tokens ? GEMMLET_ROW_MAJOR : GEMMLET_COL_MAJOR;
    if (changed.layout.a == a && changed.layout.b == b)
        return;
    changed.layout.a = a;
    changed.layout.b = b;
    changed.lda = changed.ldb = 0;
    double speed_up = speed_up_if(x, &changed, x->scratch_limit);
    if (speed_up >= WORTH_TELLING && x->plan_key.a.aligned && x->plan_key.b.aligned)
        advise(x, "In layout %s, the model predicts %.2f times the speed.",
               by_tokens ? "tn, whose lines are tokens" : "nt, whose lines run along k", speed_up);
}

static void advise_precision(struct explanation *x)
{
    struct shape split = *x->shape;
    if (x->plan_key.type != ARCH_F32 || split.type.precision != GEMMLET_PRECISION_FULL)
        return;
    split.type.precision = GEMMLET_PRECISION_SPLIT;
    double speed_up = speed_up_if(x, &split, x->scratch_limit);
    if (speed_up >= WORTH_TELLING)
        advise(x,
               "With GEMMLET_PRECISION_SPLIT, which is as accurate, the model predicts %.2f times the speed.",
               speed_up);
}

void gather_advice(struct explanation *x)
{
    const struct shape *shape = x->shape;
    advise_alignment(x);
    advise_inputs(x);
    advise_precision(x);
    double speed_up = speed_up_if(x, shape, SCRATCH_CAP);
    if (speed_up >= WORTH_TELLING)
        advise(x, "With more workspace, the model predicts %.2f times the speed.", speed_up);
    /* The tiles of complex and grouped products do not follow their sides. */
    if (!number_is_complex(shape->type.input) && !shape_axis(shape))
        advise_sizes(x);
    if (shape->batch > 1 && shape_shared(shape) == 2 && shape->layout.a == GEMMLET_ROW_MAJOR &&
        !shape->layout.c_by_columns && !(shape->epilogue.terms & (TERM_SCALE_M | TERM_BIAS_M)))
        advise(x, "The batch shares B, so it can be one product with m = %" PRId64 ".",
               shape->m * shape->batch);
    const char *limit = limit_of(x->chosen.cost);
    if (strcmp(limit, "bandwidth") == 0)
        advise(
            x,
            "Moving the matrices takes longer than multiplying them: use a narrower type, or do more with each "
            "read by joining products that share an input.");
    else if (strcmp(limit, "latency") == 0 || x->chosen.grid.work_tiles < x->chosen.grid.wave / 2)
        advise(
            x,
            "It leaves much of the device idle: batch it with others, or run several on different streams.");
    else if (!x->chosen.variant.uses_mma && !number_is_complex(shape->type.input) &&
             element_size(&x->chosen.variant) > 2 &&
             arch_target_describe(x->device->target).unit != ARCH_UNIT_NONE)
        advise(x, "It runs without the tensor cores, which f16 inputs would use.");
    if (!x->origin.file && x->origin.kind == ORIGIN_COST_MODEL)
        advise(x, "'gemmlet tune' may find a faster configuration by measuring.");
}
