/* Complex products by the 1m method, with four real products. A K-major A is also a real matrix of m x 2k,
 * and a row-major C one of m x 2n. Each element of B is expanded into a real 2 x 2 block, whose signs carry
 * both inputs' conjugation, and the real planner multiplies the two, a panel at a time. */
#include "gemm/plan/complex.h"

#include <string.h>

#include "core/number.h"
#include "gemm/family/family.h"
#include "gemm/kernel/complex_params.h"

enum {
    LEAST_PANEL = 64,       /* with less room than such sides need, launches would cost more than they gain */
    DEPTH_BIAS = 4,         /* k is cut only when it is so many times the other sides */
    MOST_ELEMENTS = 1 << 28 /* of C, in a direct launch */
};

/* ---- Panels ---- */

/* A panel's copy in scratch memory, whose lines have `length` elements. It `follows` a batch or is shared. */
static struct matrix in_scratch(const struct problem *p, int64_t lines, int64_t length, bool follows)
{
    int64_t ld = packed_ld(length * (int64_t)gemmlet_type_size(p->c.type));
    return (struct matrix){NULL, ld, follows ? lines * ld : 0, .type = p->c.type, .by_rows = true};
}

/* The expanded B, the copy of A, and the sums: each one's lines and their length, or none. */
static int64_t lay_out(const struct problem *p, struct complex_plan *plan, struct matrix copies[3])
{
    const int64_t *size = plan->panel;
    bool k_major = expands_k_major(p->type, p->precision);
    const int64_t lines[] = {2 * size[k_major ? AXIS_N : AXIS_K], !p->a.by_rows * size[AXIS_M],
                             plan->finishes * size[AXIS_M]};
    copies[0] = in_scratch(p, lines[0], size[k_major ? AXIS_K : AXIS_N], p->b.stride);
    copies[0].by_rows = k_major;
    copies[1] = in_scratch(p, lines[1], size[AXIS_K], p->a.stride);
    copies[2] = in_scratch(p, lines[2], size[AXIS_N], p->count > 1);
    int64_t *ends[] = {&plan->copy_at, &plan->sums_at, &plan->real_at}, end = 0;
    for (int i = 0; i < 3; i++) {
        int64_t bytes = lines[i] * copies[i].ld * (copies[i].stride ? size[AXIS_BATCH] : 1);
        *ends[i] = end += round_up(bytes, SCRATCH_ALIGNMENT);
    }
    return end;
}

/* Its real products pack their inputs again, so they need most of the room, and cut k themselves. */
static bool is_split(const struct problem *p)
{
    return p->precision == GEMMLET_PRECISION_SPLIT && !p->invariant;
}

/* Halves the batch, or else the longest side that takes room. Even sides keep later panels aligned. */
static bool shrink(const struct problem *p, struct complex_plan *plan, int64_t least)
{
    int64_t *size = plan->panel;
    double most = 0;
    int bias = is_split(p) ? 1 : DEPTH_BIAS;
    const int weights[] = {[AXIS_N] = bias,
                           [AXIS_M] = bias * (plan->direct || plan->finishes || !p->a.by_rows),
                           [AXIS_K] = !plan->direct && !p->invariant};
    int cut = AXIS_BATCH;
    for (int axis = AXIS_N; axis < AXES && size[AXIS_BATCH] == 1; axis++)
        if (size[axis] > least && (double)size[axis] * weights[axis] > most)
            cut = axis, most = (double)size[axis] * weights[axis];
    if (cut == AXIS_BATCH && size[cut] == 1)
        return false;
    size[cut] = round_up(divide_up(size[cut], 2), !cut ? 1 : size[cut] > LEAST_PANEL ? LEAST_PANEL : 2);
    return true;
}

/* Of the panel's inputs and sums that take room. */
static double elements(const struct problem *p, const struct complex_plan *plan)
{
    double count = (double)plan->panel[AXIS_BATCH], m = (double)plan->panel[AXIS_M];
    double n = (double)plan->panel[AXIS_N], k = (double)plan->panel[AXIS_K];
    return (p->b.stride ? count : 1) * n * k + !p->a.by_rows * (p->a.stride ? count : 1) * m * k +
           plan->finishes * count * m * n;
}

/* Elements that move if `expanded` is expanded and `other` is not. */
static double traffic(const struct problem *p, int expanded, int other, bool finishes)
{
    double sizes[2];
    for (int o = OPERAND_A; o <= OPERAND_B; o++)
        sizes[o] = (double)(o ? p->n : p->m) * (double)p->k / (double)(p->operands[o].stride ? 1 : p->count);
    return 5 * sizes[expanded] + (p->operands[other].by_rows ? 1 : 3) * sizes[other] +
           2.0 * finishes * (double)p->m * (double)p->n;
}

/* The copies get a share of the room, and the real products the rest. Under batch invariance the caller's B
 * is always the one expanded, since the other way adds an imaginary part's terms in another order. */
static bool fit(const struct problem *problem, struct complex_plan *plan, int64_t least)
{
    plan->swap = problem->invariant ? problem->swapped
                                    : traffic(problem, OPERAND_A, OPERAND_B, true) <
                                          traffic(problem, OPERAND_B, OPERAND_A, plan->finishes);
    plan->finishes |= plan->swap;
    const struct problem p = plan->swap ? problem_swapped(problem) : *problem;
    const int64_t sizes[AXES] = {p.count, p.n, p.m, p.k};
    memcpy(plan->panel, sizes, sizeof sizes);
    /* The first test keeps the second's arithmetic within 64 bits. */
    while (elements(&p, plan) > (double)SCRATCH_CAP ||
           lay_out(&p, plan, (struct matrix[3]){{0}}) > plan->scratch_limit / (is_split(&p) ? 4 : 2))
        if (!shrink(&p, plan, least))
            return false;
    return true;
}

/* The real product's epilogue serves real scalars, but would apply them to each panel of k apart. */
static gemmlet_status fit_panels(const struct problem *p, struct complex_plan *plan)
{
    bool needs_kernels = plan->forced || p->invariant;
    int64_t least = needs_kernels ? 2 : LEAST_PANEL;
    plan->finishes = p->alpha_imag != 0 || p->beta_imag != 0 || p->device_alpha || p->device_beta ||
                     p->invariant || (p->beta != 0 && !addend_of(p)->by_rows);
    bool fits = p->k > 0 && fit(p, plan, least);
    if (fits && plan->panel[AXIS_K] < p->k && (p->alpha != 1 || p->beta != 0)) {
        plan->finishes = true;
        fits = fit(p, plan, least);
    }
    if (fits)
        return GEMMLET_OK;
    if (needs_kernels && p->k > 0)
        return UNSUPPORTED(
            "with %s, a complex product expands an input into scratch memory, and %lld bytes are too few",
            plan->forced ? "a forced config" : "GEMMLET_BATCH_INVARIANT", (long long)plan->scratch_limit);
    *plan = (struct complex_plan){
        .direct = true, .panel = {p->count, p->n, p->m, max64(p->k, 1)}, .kernel = plan->kernel};
    while (plan->panel[AXIS_BATCH] * plan->panel[AXIS_N] * plan->panel[AXIS_M] > MOST_ELEMENTS)
        shrink(p, plan, LEAST_PANEL);
    return GEMMLET_OK;
}

/* ---- One walk over the panels plans them, and another launches them ---- */

struct walk {
    gemmlet_device *device;
    struct complex_plan plan;
    bool launches, may_compile, wrote;
    char *scratch;
    void *stream;
    struct problem whole; /* after the swap */
    struct tuned_as tuned_as;
};

static gemmlet_status enqueue(struct walk *walk, struct complex_params *p, int64_t count, int64_t rows,
                              int64_t cols)
{
    struct arch_device *arch = walk->device->arch;
    p->rows = (int)rows;
    p->cols = divider(cols);
    p->bands = divider(divide_up(rows, COMPLEX_ROWS));
    p->units = (int)(count * p->bands.by * cols);
    p->bytes = (int)gemmlet_type_size(walk->whole.c.type);
    while (p->first_unit < p->units) {
        int blocks = (int)min64(divide_up(p->units - p->first_unit, PACK_THREADS), arch->info.max_blocks);
        struct arch_launch launch = {walk->stream, blocks, 1, false, p, sizeof *p};
        TRY(arch->driver->launch(arch, walk->plan.kernel->loaded, &launch));
        walk->wrote |= p->task >= COMPLEX_FINISH;
        p->first_unit += blocks * PACK_THREADS;
    }
    return GEMMLET_OK;
}

/* Copies the panel's A, or expands its B. */
static gemmlet_status pack(struct walk *walk, const struct problem *panel, int input, struct matrix to)
{
    double a = panel->a.conjugated ? -1 : 1, b = panel->b.conjugated ? -1 : 1;
    int64_t rows = input == OPERAND_A ? panel->m : panel->n;
    struct complex_params p = {input == OPERAND_A ? COMPLEX_COPY : COMPLEX_EXPAND,
                               .to = array_argument(&to, 1, 1),
                               .from = array_argument(&panel->operands[input], 1, 1),
                               .signs = {to.by_rows ? -a * b : b, to.by_rows ? b : -a * b, a}};
    p.from.by_rows ^= !to.by_rows;
    p.to.by_rows = true;
    return enqueue(walk, &p, to.stride ? panel->count : 1, to.by_rows ? rows : panel->k,
                   to.by_rows ? panel->k : rows);
}

static gemmlet_status finish(struct walk *walk, const struct problem *panel, struct matrix sums)
{
    const struct problem c = walk->plan.swap ? problem_swapped(panel) : *panel;
    sums.by_rows ^= walk->plan.swap;
    struct complex_params p = {walk->plan.direct ? COMPLEX_MULTIPLY : COMPLEX_FINISH,
                               .to = array_argument(&c.c, 1, 1),
                               .from = array_argument(walk->plan.direct ? &c.a : &sums, 1, 1),
                               .signs = {c.a.conjugated ? -1 : 1, c.b.conjugated ? -1 : 1},
                               .tf32 = walk->plan.direct && c.type == ARCH_TF32,
                               .k = c.k,
                               .b = array_argument(&c.b, 1, 1),
                               .addend = array_argument(addend_of(&c), 1, 1),
                               .scalars = {{c.alpha, c.alpha_imag}, {c.beta, c.beta_imag}},
                               .device_scalars = {c.device_alpha, c.device_beta}};
    for (int i = 0; i < 4 && c.c.type == GEMMLET_CF32; i++) {
        /* gcc 12's vectoriser drops a cast to float and back. */
        volatile float rounded = (float)p.scalars[i / 2][i % 2];
        p.scalars[i / 2][i % 2] = rounded;
    }
    return enqueue(walk, &p, c.count, c.m, c.n);
}

static struct matrix as_real(struct matrix matrix)
{
    matrix.promised |= matrix.type == GEMMLET_CF64; /* whose elements are aligned to 16 bytes */
    matrix.type = number_part_type(matrix.type);
    return matrix;
}

static gemmlet_status multiply(struct walk *walk, const struct problem *panel, const struct matrix copies[3],
                               const int64_t at[AXES])
{
    struct complex_plan *plan = &walk->plan;
    bool plain = plan->finishes || at[AXIS_K] > 0;
    struct problem real = {panel->m,
                           2 * panel->n,
                           2 * panel->k,
                           panel->count,
                           panel->type,
                           panel->precision,
                           .c = as_real(plan->finishes ? copies[2] : panel->c),
                           .alpha = plain ? 1 : panel->alpha,
                           .beta = plain ? at[AXIS_K] > 0 : panel->beta,
                           .sm_limit = panel->sm_limit,
                           .invariant = panel->invariant};
    real.a = as_real(panel->a.by_rows ? panel->a : copies[1]);
    real.b = as_real(copies[0]);
    if (!plain && panel->beta != 0)
        real.addend = as_real(panel->addend);
    struct plan_key key = plan_key_of(&real, plan->scratch_limit - plan->real_at);
    key.tuned_as = walk->tuned_as;
    key.follows_panel = real.type == ARCH_TF32 && plan->config.family;
    key.is_full = plan->config.full;
    struct plan chosen;
    struct code_wanted code = {.may_compile = walk->may_compile};
    TRY(planner_choose(walk->device, &key, plan->forced, code, &chosen, NULL));
    if (!walk->launches) {
        if (!plan->config.family)
            plan->key = key, plan->config = chosen.config;
        plan->scratch_bytes = max64(plan->scratch_bytes, plan->real_at + chosen.scratch_bytes);
        return GEMMLET_OK;
    }
    key.scratch_limit = plan->scratch_bytes - plan->real_at;
    if (chosen.scratch_bytes > key.scratch_limit) /* another thread has loaded a tuning file since */
        TRY(planner_choose(walk->device, &key, plan->forced, code, &chosen, NULL));
    bool wrote;
    gemmlet_status status =
        launch_plan(walk->device, &chosen, &real, walk->scratch, plan->real_at, walk->stream, &wrote);
    walk->wrote |= wrote && !plan->finishes;
    return status;
}

static gemmlet_status visit_panel(struct walk *walk, const int64_t at[AXES])
{
    struct complex_plan *plan = &walk->plan;
    const struct problem *whole = &walk->whole;
    struct problem panel = *whole;
    struct matrix copies[3] = {{0}};
    panel.count = min64(plan->panel[AXIS_BATCH], whole->count - at[AXIS_BATCH]);
    panel.n = min64(plan->panel[AXIS_N], whole->n - at[AXIS_N]);
    panel.m = min64(plan->panel[AXIS_M], whole->m - at[AXIS_M]);
    panel.k = min64(plan->panel[AXIS_K], whole->k - at[AXIS_K]);
    problem_skip(&panel, at[AXIS_BATCH], at[AXIS_M], at[AXIS_N], at[AXIS_K]);
    if (plan->direct)
        return finish(walk, &panel, copies[2]);
    lay_out(whole, plan, copies);
    if (!walk->launches)
        return multiply(walk, &panel, copies, at);
    copies[0].data = walk->scratch;
    copies[1].data = walk->scratch + plan->copy_at;
    copies[2].data = walk->scratch + plan->sums_at;
    /* An input keeps its copy from the panel before if its part is the same. */
    if (panel.k < whole->k || at[AXIS_M] == 0)
        TRY(pack(walk, &panel, OPERAND_B, copies[0]));
    if (!panel.a.by_rows && (panel.k < whole->k || panel.m < whole->m || at[AXIS_N] == 0))
        TRY(pack(walk, &panel, OPERAND_A, copies[1]));
    TRY(multiply(walk, &panel, copies, at));
    return plan->finishes && at[AXIS_K] + panel.k == whole->k ? finish(walk, &panel, copies[2]) : GEMMLET_OK;
}

/* Along each axis, only the first, the second and the last panel can have plans of their own. */
static gemmlet_status visit_panels(struct walk *walk, const struct problem *problem)
{
    const struct plan_key key = plan_key_of(problem, 0);
    const struct tuning_key as = tuning_key_of(&key);
    walk->tuned_as = (struct tuned_as){{as.m, as.n, as.k, as.batch}, as.layout, as.unaligned, as.shared,
                                       (int16_t)as.output_type,      key.terms};
    walk->whole = walk->plan.swap ? problem_swapped(problem) : *problem;
    const int64_t sizes[AXES] = {problem->count, walk->whole.n, walk->whole.m, problem->k},
                  *step = walk->plan.panel;
    int64_t at[AXES] = {0};
    for (int axis = AXIS_K; axis >= 0;) {
        TRY(visit_panel(walk, at));
        for (axis = AXIS_K; axis >= 0 && (at[axis] += step[axis]) >= sizes[axis]; axis--)
            at[axis] = 0;
        if (axis >= 0 && !walk->launches && at[axis] > step[axis])
            at[axis] = (sizes[axis] - 1) / step[axis] * step[axis];
    }
    return GEMMLET_OK;
}

/* As in the real planner, any workspace that holds the plan made with ample room gets that plan. */
gemmlet_status complex_choose(gemmlet_device *device, const struct problem *problem, int64_t scratch_limit,
                              const char *forced, bool may_compile, struct complex_plan *plan)
{
    const struct variant variant = small_variant(SMALL_COMPLEX);
    const struct arch_target_info target = arch_target_describe(device->target);
    const struct kernel *kernel;
    TRY(forced ? config_parse(forced, &plan->config) : GEMMLET_OK);
    TRY(target_multiplies(&target, problem->type));
    TRY(kernel_get(device, NULL, &variant, false, &kernel));
    for (int64_t limit = SCRATCH_CAP;; limit = scratch_limit) {
        struct walk walk = {
            device, {.scratch_limit = limit, .forced = forced, .kernel = kernel}, .may_compile = may_compile};
        TRY(fit_panels(problem, &walk.plan));
        TRY(walk.plan.direct ? GEMMLET_OK : visit_panels(&walk, problem));
        *plan = walk.plan;
        if (plan->scratch_bytes <= scratch_limit)
            return GEMMLET_OK;
    }
}

gemmlet_status complex_launch(gemmlet_device *device, const struct complex_plan *plan,
                              const struct problem *problem, char *scratch, void *stream, bool *wrote)
{
    struct walk walk = {device, *plan, .launches = true, .scratch = scratch, .stream = stream};
    gemmlet_status status = visit_panels(&walk, problem);
    *wrote = walk.wrote;
    return status;
}
