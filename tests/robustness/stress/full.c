/* On a device with next to no free memory, a product gives its usual bits, or an error and an untouched C. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/status.h"
#include "tests/robustness/stress/tasks.h"

enum { MOST_BALLAST = 4096, SMALLEST_BALLAST = 256 };

struct product {
    struct task task;
    struct check *check;
    uint64_t untouched, usual; /* hashes of C */
};

static struct {
    int same, no_scratch, no_kernel;
} outcomes;

/* Random data shows any change in the order of summation. Every fourth product needs no scratch memory. */
static bool try_product(gemmlet_device *preparer, struct product *product)
{
    struct task *task = &product->task;
    const struct check_spec *spec = &task->spec;
    if (task->scratch != SCRATCH_POOL || spec->groups.axis || spec->fill != CHECK_RANDOM ||
        spec->batch != CHECK_STRIDED || spec->count * spec->m * spec->n * spec->k == 0 || spec->alpha == 0)
        return false;
    product->check = make_check(spec);
    gemmlet_args args = task_args(task, product->check);
    size_t wanted = 0;
    product->untouched = hash_output(&args, spec->count);
    /* The call comes first, to refuse a kernel that is not built in: no other handle would have it. */
    gemmlet_status status = enqueue_spec(device, spec, &args);
    MUST(status == GEMMLET_ERROR_UNSUPPORTED || status == GEMMLET_ERROR_ARGUMENT ? GEMMLET_OK : status);
    MUST(gemmlet_sync(device, NULL));
    if (status != GEMMLET_OK || gemmlet_prepare(preparer, spec->count, &args, &wanted) != GEMMLET_OK ||
        (wanted > 0) != (task->index % 4 != 3)) {
        check_destroy(product->check);
        return false;
    }
    struct check_verdict verdict;
    MUST(check_sample(product->check, &verdict));
    if (!verdict.right)
        task_fault(task, "wrong", verdict.fault);
    product->usual = hash_output(&args, spec->count);
    return true;
}

static void run_product(gemmlet_device *on, const struct product *product, bool may_fail)
{
    const struct task *task = &product->task;
    gemmlet_args args = task_args(task, product->check);
    MUST(check_reset(product->check));
    status_set_message("%s", "");
    gemmlet_status status = enqueue_spec(on, &task->spec, &args);
    MUST(gemmlet_sync(on, NULL));
    uint64_t hash = hash_output(&args, task->spec.count);
    if (status == GEMMLET_OK && hash != product->usual)
        task_fault(task, "wrong", "the bits are not those of the empty device");
    else if (status == GEMMLET_OK)
        outcomes.same++;
    else if (status != GEMMLET_ERROR_MEMORY || !may_fail || !gemmlet_last_error()[0])
        task_fault(task, gemmlet_status_string(status), gemmlet_last_error());
    else if (hash != product->untouched)
        task_fault(task, "C changed, though the call failed", gemmlet_last_error());
    else if (++*(strstr(gemmlet_last_error(), "kernel") ? &outcomes.no_kernel : &outcomes.no_scratch) == 1)
        printf("  %s\n", gemmlet_last_error());
}

/* Returns how many allocations it took. */
static int fill_device(void *ballast[MOST_BALLAST])
{
    int count = 0;
    for (size_t bytes = (size_t)16 << 30; bytes >= SMALLEST_BALLAST && count < MOST_BALLAST;) {
        gemmlet_status status = gemmlet_alloc(device, bytes, &ballast[count]);
        MUST(status == GEMMLET_ERROR_MEMORY ? GEMMLET_OK : status);
        count += status == GEMMLET_OK;
        bytes /= status == GEMMLET_OK ? 1 : 2;
    }
    return count;
}

static void try_to_open(void)
{
    gemmlet_device *another = NULL;
    gemmlet_status status = gemmlet_open(NULL, &another);
    MUST(status == GEMMLET_ERROR_MEMORY ? GEMMLET_OK : status);
    gemmlet_close(another);
}

void stress_full_device(void)
{
    struct product *products = calloc((size_t)options.count, sizeof *products);
    MUST(products ? GEMMLET_OK : GEMMLET_ERROR_MEMORY);
    /* This handle has no pool yet, and loads each kernel at its first use. The emulator's handles do not
     * share memory. */
    gemmlet_device *fresh = device;
    MUST(emulated ? GEMMLET_OK : gemmlet_open(NULL, &fresh));
    gemmlet_device *preparer = device; /* which keeps the kernels that preparing compiles from the others */
    MUST(emulated ? GEMMLET_OK : gemmlet_open(NULL, &preparer));
    for (int64_t i = 0; i < options.count; i++) {
        int attempt = 0;
        do
            products[i].task = draw_task(options.first + i, attempt++);
        while (!try_product(preparer, &products[i]));
    }
    gemmlet_close(preparer != device ? preparer : NULL);

    /* These are given back one by one. */
    static void *ballast[MOST_BALLAST];
    void *reserves[5];
    size_t levels = (size_t)sized(COUNT_OF(reserves), 2), spare = 0, unit = (size_t)sized(2 << 20, 16 << 10);
    for (size_t i = 0; i < levels; i++)
        MUST(gemmlet_alloc(device, unit << 2 * i, &reserves[i]));
    int count = fill_device(ballast);
    for (size_t level = 0; level <= levels; level++) {
        if (level > 0) {
            gemmlet_free(device, reserves[level - 1]);
            spare += unit << 2 * (level - 1);
        }
        int same = outcomes.same, no_scratch = outcomes.no_scratch, no_kernel = outcomes.no_kernel;
        expect_progress(options.first);
        for (int64_t i = 0; i < options.count; i++) {
            run_product(fresh, &products[i], true);
            if (level == 0 && fresh != device)
                run_product(device, &products[i], true);
        }
        try_to_open();
        printf(
            "With %zu KiB freed: %d gave the same bits, %d lacked scratch memory, %d could not load a kernel\n",
            spare >> 10, outcomes.same - same, outcomes.no_scratch - no_scratch,
            outcomes.no_kernel - no_kernel);
    }
    while (count > 0)
        gemmlet_free(device, ballast[--count]);
    if (outcomes.no_scratch + outcomes.no_kernel == 0)
        fault("no call ran out of memory, so the device was never full");

    outcomes.same = 0;
    for (int64_t i = 0; i < options.count; i++) {
        run_product(fresh, &products[i], false);
        check_destroy(products[i].check);
    }
    printf("With all freed: %d of %" PRId64 " gave the same bits\n", outcomes.same, options.count);
    gemmlet_close(fresh != device ? fresh : NULL);
    free(products);
}
