/* Faults that compilers report only as information, or not at all. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "arch/fragments.h"
#include "gemm/family/variant.h"
#include "tools/kernels/job.h"
#include "tools/kernels/loops.h"

enum {
    LARGEST_IMAGE = 96 * 1024,
    /* In AMD's main loop for whole tiles: its branches, its other instructions for each matrix one, and
     * further ones for the copies and the loop itself. */
    MOST_BRANCHES = 4,
    MOST_FOR_EACH = 3,
    MOST_OVERHEAD = 104
};

/* The number just after or just before `label`, or -1 if the log lacks it. */
static long figure(const char *log, const char *label, bool after)
{
    const char *at = strstr(log, label);
    if (!at)
        return -1;
    if (after)
        return strtol(at + strlen(label), NULL, 10);
    while (at > log && at[-1] >= '0' && at[-1] <= '9')
        at--;
    return strtol(at, NULL, 10);
}

static int report(const struct job *job, bool found, const char *what)
{
    if (found)
        fprintf(stderr, "%s: %s\n", job->name, what);
    return found;
}

static int inspect_nvidia(const struct job *job, const char *log, const char *ptx)
{
    long stack = figure(log, " bytes stack frame", false),
         spilled = figure(log, " bytes spill stores", false);
    const char *instruction = job->variant.uses_wgmma ? "wgmma.mma_async" : "mma.sync";
    char text[96];
    snprintf(text, sizeof text, "ptxas reports %ld bytes of local memory and %ld of spills", stack, spilled);
    return report(job, stack != 0 || spilled != 0, text) +
           report(job, strstr(log, "(C75") != NULL, "wgmma is serialised, or setmaxnreg is ignored") +
           report(job, job->variant.uses_mma && !strstr(ptx, instruction), "it has no matrix instruction");
}

/* The main loop for whole tiles. */
static int inspect_smooth_loop(const struct job *job, const char *listing)
{
    const struct variant *v = &job->variant;
    const struct arch_target_info target = arch_target_describe(job->target);
    enum arch_type type = (enum arch_type)v->type;
    struct loop loop;
    if (!has_loop(listing, DOES_MATRIX | DOES_LOAD_16, DOES_NARROW_LOAD | DOES_NARROW_SHARED, &loop))
        return report(job, true,
                      "no main loop has only 16-byte loads, and takes whole words of shared memory");
    /* Each step chooses among FP8's four pairs of formats. gfx90a's has a path for subnormals, with five
     * matrix instructions for each product. */
    bool is_fp8 = v->type == ARCH_E4M3,
         mends = (target.features & ARCH_FLUSHING_MMA) && arch_type_bytes(type) == 2;
    int products = v->frags_m * v->frags_n * v->steps * v->step_words / arch_mma_words(target.unit, type);
    int each = is_fp8 ? 4 : mends ? 6 : 1;
    struct loop limits = {.matrix = products * each,
                          .branches = MOST_BRANCHES + v->steps * (is_fp8  ? 14
                                                                  : mends ? 2
                                                                          : 0)};
    limits.others = MOST_OVERHEAD + limits.matrix * (mends ? 7 : MOST_FOR_EACH);
    char text[160];
    snprintf(text, sizeof text,
             "its main loop has %d matrix instructions, %d branches and %d others, for %d, %d and %d",
             loop.matrix, loop.branches, loop.others, limits.matrix, limits.branches, limits.others);
    return report(
        job, loop.matrix != limits.matrix || loop.branches > limits.branches || loop.others > limits.others,
        text);
}

/* Only the epilogue's loop takes from shared memory what it stores. multistage's main loop is the one that
 * meets at a barrier; a block of one warp has no barriers, and there it is the one that reads shared memory
 * but stores nothing. */
static int inspect_loops(const struct job *job, const char *listing)
{
    const struct variant *v = &job->variant;
    if (v->family == FAMILY_PACK)
        return 0;
    bool staged = v->family == FAMILY_MULTISTAGE;
    bool one_warp = staged && v->threads == arch_target_describe(job->target).lanes;
    unsigned main_loop = one_warp ? DOES_SHARED_LOAD : staged ? DOES_BARRIER : DOES_LOAD;
    unsigned never = one_warp ? DOES_STORE_16 : 0;
    return (v->has_smooth_loop ? inspect_smooth_loop(job, listing) : 0) +
           report(job, v->uses_mma && !has_loop(listing, main_loop | DOES_MATRIX, never, NULL),
                  "its main loop has no v_mfma or v_wmma") +
           report(job, v->uses_dot && !has_loop(listing, main_loop | DOES_DOT, never, NULL),
                  "its main loop has no v_dot") +
           report(job, staged && !has_loop(listing, main_loop | DOES_LOAD_16, never, NULL),
                  "its main loop has no 16-byte load") +
           report(job, staged && strstr(listing, "v_mfma") && waits_too_soon(listing),
                  "it waits for the next tile before it has multiplied this one") +
           report(job, !has_loop(listing, DOES_SHARED_LOAD | DOES_STORE_16, 0, NULL),
                  "its epilogue has no 16-byte store");
}

static int inspect_amd(const struct job *job, const char *log)
{
    long scratch = figure(log, "ScratchSize [bytes/lane]:", true),
         spilled = figure(log, "VGPRs Spill:", true);
    const char *listing = strstr(log, "Disassembly of");
    char text[96];
    snprintf(text, sizeof text, "clang reports %ld bytes of local memory and %ld spilled registers", scratch,
             spilled);
    int findings = report(job, scratch != 0 || spilled != 0, text);
    enum small_id small = small_id_of(&job->variant);
    if (!listing || (small && !small_kernels[small].loads_vectors))
        return findings;
    if (job->variant.family == FAMILY_TINY || job->variant.family == FAMILY_SHALLOW) /* which load elements */
        return findings;
    return findings + inspect_loops(job, listing) +
           report(job, !strstr(listing, "global_load_dwordx4") && !strstr(listing, "global_load_b128"),
                  "it has no 16-byte load");
}

int inspect(const struct job *job, const struct arch_compiled *compiled)
{
    const char *log = compiled->log ? compiled->log : "";
    size_t limit = LARGEST_IMAGE;
    if (job->variant.family == FAMILY_WARPGROUP &&
        mma_kinds[job->variant.mma].scales) /* a main loop for each format */
        limit += limit / 3;
    /* These images have their code in a second form too, which is a quarter as long, and ptxas pads each of
     * their slow f64 products with up to 50 NOPs. */
    if (compiled->portable && job->target >= ARCH_SM_100)
        limit += limit / 4 + (job->variant.type == ARCH_F64 && job->variant.uses_mma ? limit : 0);
    char text[96];
    snprintf(text, sizeof text, "the image has %zu bytes, over the limit of %zu", compiled->binary_bytes,
             limit);
    return report(job, compiled->binary_bytes > limit, text) +
           report(job, strstr(log, "warning") != NULL, log) +
           (compiled->portable ? inspect_nvidia(job, log, compiled->portable) : inspect_amd(job, log));
}
