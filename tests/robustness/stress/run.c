/* Runs a task, judges its result or its refusal, and counts what ran. */
#include "tests/robustness/stress/run.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "core/number.h"
#include "core/status.h"
#include "gemm/api/validate.h"
#include "gemm/plan/complex.h"

enum { GUARD_BYTES = 1024, GUARD = 0x5a, MOST_ATTEMPTS = 200 };

static struct {
    _Atomic int64_t ran[FAMILY_PACK], right[FAMILY_PACK], features[FAMILY_PACK][FEATURES];
    _Atomic int64_t forced, sampled, elements, refused_configs, refused_cramped;
} tally;

static size_t guard_bytes(void)
{
    return options.tiny ? 0 : GUARD_BYTES; /* a sanitizer is the better guard */
}

static gemmlet_status add_workspace(struct run *run)
{
    const struct task *task = &run->task;
    const struct arch_driver *driver = run->memory->driver;
    size_t size, guard = guard_bytes();
    TRY(gemmlet_prepare(device, task->spec.count, &run->args, &size));
    size = (size_t)((double)size * task->share);
    if (guard + size == 0)
        return GEMMLET_OK;
    MUST(driver->allocate(run->memory, task->offset + size + 2 * guard, (void **)&run->room));
    char *workspace = run->args.workspace = run->room + task->offset + guard;
    run->args.workspace_size = size;
    if (task->junk != JUNK_STALE && size > 0)
        MUST(driver->fill(run->memory, NULL, workspace, task->junk, size));
    for (int side = 0; side < 2 && guard > 0; side++)
        MUST(driver->fill(run->memory, NULL, side ? workspace + size : workspace - guard, GUARD, guard));
    return GEMMLET_OK;
}

static bool guards_are_intact(const struct run *run)
{
    const char *workspace = run->args.workspace;
    for (int side = 0; side < 2 && workspace && guard_bytes() > 0; side++) {
        unsigned char guard[GUARD_BYTES];
        MUST(run->memory->driver->download(
            run->memory, guard, side ? workspace + run->args.workspace_size : workspace - GUARD_BYTES,
            GUARD_BYTES));
        if (guard[0] != GUARD || memcmp(guard, guard + 1, GUARD_BYTES - 1) != 0)
            return false;
    }
    return true;
}

static size_t c_bytes(const struct check_spec *spec)
{
    return (size_t)(spec->count * spec->m * spec->n) * gemmlet_type_size(spec->c.type);
}

/* Leaves unwritten what the product must not read, so that a sanitizer can tell if it does. The exception is
 * a C that TMA stores may write, since initcheck does not see those. */
static void bare_memory(struct run *run, const struct plan *plan)
{
    const struct check_spec *spec = &run->task.spec;
    bool reads_c = spec->beta != 0 && !spec->addend.type;
    if (reads_c || spec->addend.home == CHECK_IN_C || spec->derivative_at.home == CHECK_IN_C || spec->c.pad ||
        spec->c.gap || spec->batch != CHECK_STRIDED || spec->groups.axis)
        return;
    if (plan->config.family == FAMILY_WARPGROUP)
        return;
    MUST(run->memory->driver->allocate(run->memory, c_bytes(spec), &run->bare_c));
    run->args.c.data = run->bare_c;
}

/* Finds what the product will exercise, or that it will be refused. */
static gemmlet_status read_plan(struct run *run)
{
    const gemmlet_args *args = &run->args;
    const struct task *task = &run->task;
    struct problem problem;
    struct plan plan;
    TRY(problem_from_call(device, task->spec.count, task->spec.alpha, task->spec.beta, args, true, &problem));
    if (problem.count == 0)
        return GEMMLET_OK;
    int64_t usable =
        (int64_t)args->workspace_size - (int64_t)(-(uintptr_t)args->workspace % SCRATCH_ALIGNMENT);
    int64_t limit = args->flags & GEMMLET_NO_SCRATCH ? 0 : args->workspace ? max64(usable, 0) : SCRATCH_CAP;
    if (number_is_complex(problem.c.type)) {
        struct complex_plan complex_plan;
        TRY(complex_choose(device, &problem, limit, args->config, false, &complex_plan));
        run->family = complex_plan.config.family;
        run->features = 1U << FEATURE_COMPLEX;
        return GEMMLET_OK;
    }
    struct plan_key plan_key = plan_key_of(&problem, limit);
    TRY(planner_choose(device, &plan_key, args->config, (struct code_wanted){0}, &plan, NULL));
    if (args->config && strcmp(spell(&plan.config).text, args->config) != 0)
        task_fault(task, "the configuration was replaced", spell(&plan.config).text);
    run->family = plan.config.family;
    run->features = task_features(task, &plan.config) & ~(1U << FEATURE_SPLIT | 1U << FEATURE_PACKED);
    run->features |= (plan.slices_at > 0 ? 1U << FEATURE_SPLIT : 0) |
                     (plan.packs[OPERAND_A] || plan.packs[OPERAND_B] ? 1U << FEATURE_PACKED : 0);
    if (options.tiny)
        bare_memory(run, &plan);
    return GEMMLET_OK;
}

static void discard(struct run *run)
{
    if (run->room)
        run->memory->driver->release(run->memory, run->room);
    if (run->bare_c)
        run->memory->driver->release(run->memory, run->bare_c);
    check_destroy(run->check);
    run->check = NULL;
}

/* Counts the refusal if the manual allows it. */
static bool may_refuse(const struct task *task, gemmlet_status status)
{
    bool cramped = task->scratch == SCRATCH_FORBIDDEN || task->scratch == SCRATCH_SHORT;
    bool needs_panels = number_is_complex(task->spec.c.type) &&
                        (task->config.family || task->flags & GEMMLET_BATCH_INVARIANT);
    if (task->config.family && strstr(gemmlet_last_error(), "config") &&
        (status == GEMMLET_ERROR_ARGUMENT || status == GEMMLET_ERROR_UNSUPPORTED))
        return ++tally.refused_configs;
    return status == GEMMLET_ERROR_UNSUPPORTED &&
           (task_rounds_input(task) || task->spec.groups.axis || needs_panels) && cramped &&
           ++tally.refused_cramped;
}

void run_prepare(struct run *run, int64_t index, gemmlet_device *view, void *stream)
{
    for (int attempt = 0;; attempt++) {
        *run = (struct run){.task = draw_task(index, attempt), .memory = view->arch};
        run->task.spec.groups.sizes = run->task.group_sizes;
        /* Packing weights runs a kernel, which a view cannot. */
        MUST(check_create(is_bricks(run->task.spec.scaling) ? device : view, &run->task.spec, &run->check));
        run->args = task_args(&run->task, run->check);
        run->args.stream = stream;
        gemmlet_status status = run->task.scratch >= SCRATCH_EXACT ? add_workspace(run) : GEMMLET_OK;
        if (status == GEMMLET_OK)
            status = read_plan(run);
        if (status == GEMMLET_OK)
            return;
        bool excused = attempt < MOST_ATTEMPTS && may_refuse(&run->task, status);
        if (!excused)
            task_fault(&run->task, "refused", gemmlet_last_error());
        discard(run);
        if (!excused)
            return;
    }
}

void run_enqueue(struct run *run)
{
    if (!run->check)
        return;
    const struct check_spec *spec = &run->task.spec;
    if (enqueue_spec(device, spec, &run->args) != GEMMLET_OK) {
        task_fault(&run->task, "the call failed", gemmlet_last_error());
        discard(run);
    } else if (run->bare_c) {
        MUST(device->arch->driver->copy(device->arch, run->args.stream, check_args(run->check).c.data,
                                        run->bare_c, c_bytes(spec)));
    }
}

void run_finish(struct run *run)
{
    if (!run->check)
        return;
    struct check_verdict verdict;
    bool sampled = task_is_sampled(&run->task);
    tally.ran[run->family]++;
    if ((sampled ? check_sample : check_all)(run->check, &verdict) != GEMMLET_OK) {
        task_fault(&run->task, "the check failed", gemmlet_last_error());
    } else if (!verdict.right) {
        task_fault(&run->task, "wrong", verdict.fault);
    } else if (!guards_are_intact(run)) {
        task_fault(&run->task, "wrong", "a guard of the workspace was overwritten");
    } else {
        tally.right[run->family]++;
        tally.forced += run->args.config != NULL;
        tally.sampled += sampled;
        tally.elements += verdict.compared;
        for (int i = 0; i < FEATURES; i++)
            tally.features[run->family][i] += run->features >> i & 1;
    }
    discard(run);
}

int64_t runs_report(void)
{
    static const char *const names[FEATURES] = {"unaligned",    "fused",     "gated",    "split",
                                                "cluster",      "cluster_k", "teams",    "packed",
                                                "limbs",        "pointers",  "complex",  "quantised",
                                                "block-scaled", "grouped",   "gathered", "scattered"};
    int64_t ran = 0, right = 0;
    for (int family = 0; family < FAMILY_PACK; family++) {
        if (tally.ran[family] == 0)
            continue;
        printf("%s: %" PRId64 " of %" PRId64 " right", family ? family_name(family) : "no family",
               tally.right[family], tally.ran[family]);
        for (int i = 0; i < FEATURES; i++)
            if (tally.features[family][i] > 0)
                printf(", %s %" PRId64, names[i], tally.features[family][i]);
        printf("\n");
        ran += tally.ran[family];
        right += tally.right[family];
    }
    printf("%" PRId64 " of %" PRId64 " right (%" PRId64 " forced, %" PRId64 " checked by sample; %" PRId64
           " elements)\nRefused and drawn again: %" PRId64 " configurations, %" PRId64
           " with no room to round or expand an input, or to list the groups\n",
           right, ran, tally.forced, tally.sampled, tally.elements, tally.refused_configs,
           tally.refused_cramped);
    return right;
}
