/* gemmlet-kernels: the build's kernel compiler. It expands the catalogue into variants, compiles them on
 * every core, and writes the C file that embeds them. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/file.h"
#include "core/number.h"
#include "core/parallel.h"
#include "core/status.h"
#include "gemm/config/config.h"
#include "gemm/family/variant.h"
#include "gemm/module/images.h"
#include "gemm/module/source.h"
#include "gemm/problem/types.h"
#include "gemm/tuning/file.h"
#include "tools/common/catalogue.h"
#include "tools/kernels/embed.h"
#include "tools/kernels/progress.h"

static const char usage[] =
    "usage: gemmlet-kernels --build FOLDER [--strict] [--clang PATH] [--objdump PATH] [--tuning FILE]\n"
    "                       [--epilogue NAME FILE]... [--epilogue-type TYPE]... TARGET...\n"
    "       gemmlet-kernels --source TARGET TYPE CONFIG [LAYOUT [general]]    print a variant's whole source\n"
    "       gemmlet-kernels --prelude TARGET TYPE CONFIG [LAYOUT [general]]   the same, with #include lines\n";

enum { MOST_JOBS = 32768 };

struct batch {
    struct options options;
    struct job jobs[MOST_JOBS];
    size_t count;
    unsigned targets;        /* bit t for enum arch_target t */
    struct file_text tuning; /* to build in */
    struct epilogues epilogues;
    struct progress progress;
};

static gemmlet_status read_target(const char *name, enum arch_target *target)
{
    for (*target = 0; *target < ARCH_TARGET_COUNT; ++*target)
        if (strcmp(name, arch_target_describe(*target).name) == 0)
            return GEMMLET_OK;
    return FAIL(GEMMLET_ERROR_ARGUMENT, "\"%s\" is not a target", name);
}

/* `layout` counts nn, nt, tn, tt. Unless it is to be `general`, the kernel is that of a plain product. */
static gemmlet_status derive_line(const char *line, enum arch_target target, enum arch_type type, int layout,
                                  bool general, struct variant *variant)
{
    struct config config;
    TRY(config_parse(line, &config));
    struct plan_key key = {.type = (int16_t)type,
                           .a.by_rows = layout / 2 == 0,
                           .b.by_rows = layout % 2 == 1,
                           .c.type = (int32_t)type};
    return general ? variant_derive(&config, target, type, key.a.by_rows, key.b.by_rows, variant)
                   : variant_for(&key, &config, target, variant);
}

static gemmlet_status add_job(struct batch *batch, const struct job *job)
{
    for (size_t i = 0; i < batch->count; i++)
        if (batch->jobs[i].target == job->target &&
            image_key(&batch->jobs[i].variant) == image_key(&job->variant))
            return GEMMLET_OK;
    if (batch->count == MOST_JOBS)
        return FAIL(GEMMLET_ERROR_ARGUMENT, "there are more than %d variants", MOST_JOBS);
    batch->jobs[batch->count++] = *job;
    return GEMMLET_OK;
}

static gemmlet_status add_line(struct batch *batch, const struct catalogue_line *line,
                               enum arch_target target, enum arch_type type)
{
    const char *name = arch_target_describe(target).name;
    struct job job = {.target = target, .line = 1 + (int)(line - catalogue)};
    for (int layout = 0; layout < 4; layout++) {
        for (int general = 0; general <= line->general; general++) {
            TRY(derive_line(line->config, target, type, layout, general, &job.variant));
            snprintf(job.name, sizeof job.name, "%s %s %s %c%c %s", name, kernel_type_name(type),
                     line->config, "nt"[layout / 2], "nt"[layout % 2],
                     job.variant.epilogue == EPILOGUE_LINEAR ? "linear" : "general");
            TRY(add_job(batch, &job));
        }
    }
    const struct variant product = job.variant;
    job.line = 0;
    for (int reshapes = 0; reshapes < 2; reshapes++) {
        job.variant = pack_variant(&product, target, reshapes);
        snprintf(job.name, sizeof job.name, "%s %s pack %d", name, kernel_type_name(type), reshapes);
        TRY(add_job(batch, &job));
    }
    return GEMMLET_OK;
}

static gemmlet_status add_target(struct batch *batch, const char *name)
{
    enum arch_target target;
    TRY(read_target(name, &target));
    batch->targets |= 1U << target;
    for (const struct catalogue_line *line = catalogue; line < catalogue + catalogue_size; line++)
        for (enum arch_type type = ARCH_F16; type < ARCH_TYPE_COUNT; type++)
            TRY(catalogue_serves(line, target, type) ? add_line(batch, line, target, type) : GEMMLET_OK);
    for (enum small_id id = SMALL_NONE + 1; id < SMALL_KERNELS; id++) {
        struct job job = {.target = target, .variant = small_variant(id)};
        snprintf(job.name, sizeof job.name, "%s %s", name, variant_name(&job.variant));
        TRY(add_job(batch, &job));
    }
    return GEMMLET_OK;
}

static gemmlet_status add_epilogue_type(struct epilogues *epilogues, const char *name)
{
    for (enum arch_type type = ARCH_F16; type < ARCH_TYPE_COUNT; type++) {
        if (kernel_type_name(type) && strcmp(name, kernel_type_name(type)) == 0) {
            epilogues->types |= 1U << type | (type == ARCH_TF32) << ARCH_F32; /* for full=1 */
            return GEMMLET_OK;
        }
    }
    return FAIL(GEMMLET_ERROR_ARGUMENT,
                "\"%s\" is not one of the types f16, bf16, tf32, f32, f64, i8 and fp8", name);
}

/* Repeats the catalogue's general jobs, which are all there are so far, with each epilogue. */
static gemmlet_status add_epilogue_jobs(struct batch *batch)
{
    const struct job *end = batch->jobs + batch->count;
    for (int i = 0; i < batch->epilogues.count; i++) {
        for (const struct job *plain = batch->jobs; plain < end; plain++) {
            if (plain->variant.family == FAMILY_PACK || plain->variant.epilogue != EPILOGUE_GENERAL ||
                !(batch->epilogues.types >> served_type(&plain->variant) & 1))
                continue;
            struct job job = *plain;
            job.variant.epilogue = EPILOGUE_USER;
            job.variant.custom = i + 1;
            job.user = &batch->epilogues.list[i];
            size_t length = strlen(job.name);
            snprintf(job.name + length, sizeof job.name - length, " with %s", job.user->name);
            TRY(add_job(batch, &job));
        }
    }
    return GEMMLET_OK;
}

/* An entry also serves its target's descendants, wherever its kernel is legal. */
static gemmlet_status add_entry(struct batch *batch, struct tuning *tuning, const struct tuning_entry *entry)
{
    struct tuning_entry heir = *entry;
    bool built = !entry->config.family;
    for (heir.target = 0; heir.target < ARCH_TARGET_COUNT && entry->config.family; heir.target++) {
        struct job job = {.target = heir.target, .tuned = true};
        if (!(batch->targets >> heir.target & 1) ||
            !(arch_target_lineage(heir.target) >> entry->target & 1) ||
            tuning_entry_variant(&heir, &job.variant) != GEMMLET_OK)
            continue;
        snprintf(job.name, sizeof job.name, "line %d of the tuning file", entry->line);
        TRY(add_job(batch, &job));
        built = true;
    }
    if (!built)
        tuning_skip(tuning, entry->line, "its target is not in GEMMLET_ARCHS, so its kernel is not built");
    return GEMMLET_OK;
}

static gemmlet_status add_tuning(struct batch *batch, const char *path)
{
    struct tuning tuning;
    if (!file_read(path, TUNING_MAX_BYTES, &batch->tuning))
        return FAIL(GEMMLET_ERROR_FILE, "cannot read %s: %m", path);
    gemmlet_status status = tuning_parse(path, batch->tuning.data, batch->tuning.bytes, NULL, &tuning);
    for (size_t i = 0; i < tuning.count && status == GEMMLET_OK; i++)
        status = add_entry(batch, &tuning, &tuning.entries[i]);
    if (status == GEMMLET_OK)
        fputs(tuning.report, stderr);
    tuning_free(&tuning);
    return status;
}

static void recall_job(void *context, size_t index)
{
    struct batch *batch = context;
    job_recall(&batch->jobs[index], &batch->options);
}

static void compile_job(void *context, size_t index)
{
    struct batch *batch = context;
    if (batch->jobs[index].pending) {
        job_compile(&batch->jobs[index], &batch->options);
        progress_advance(&batch->progress);
    }
}

static gemmlet_status run_jobs(struct batch *batch)
{
    size_t pending = 0;
    parallel_for(batch->count, recall_job, batch);
    for (size_t i = 0; i < batch->count; i++)
        pending += batch->jobs[i].pending;
    progress_start(&batch->progress, pending, batch->count - pending);
    parallel_for(batch->count, compile_job, batch);
    for (size_t i = 0; i < batch->count; i++)
        if (batch->jobs[i].failed)
            return FAIL(GEMMLET_ERROR_DRIVER, "some kernels were not built");
    return GEMMLET_OK;
}

/* Reads the option or target at words[*at], and leaves `at` on its last word. */
static gemmlet_status read_word(struct batch *batch, int count, char **words, int *at, const char **tuning)
{
    const char *word = words[*at];
    int left = count - *at - 1;
    if (strcmp(word, "--strict") == 0)
        batch->options.strict = true;
    else if (strcmp(word, "--clang") == 0 && left >= 1)
        batch->options.clang = words[++*at];
    else if (strcmp(word, "--objdump") == 0 && left >= 1)
        batch->options.objdump = words[++*at];
    else if (strcmp(word, "--tuning") == 0 && left >= 1)
        *tuning = words[++*at];
    else if (strcmp(word, "--epilogue-type") == 0 && left >= 1)
        return add_epilogue_type(&batch->epilogues, words[++*at]);
    else if (strcmp(word, "--epilogue") == 0 && left >= 2) {
        *at += 2;
        return epilogues_add(&batch->epilogues, words[*at - 1], words[*at]);
    } else
        return add_target(batch, word);
    return GEMMLET_OK;
}

static gemmlet_status build(int count, char **words)
{
    static struct batch batch;
    const char *tuning = NULL;
    batch.options = (struct options){.folder = words[0], .clang = "clang"};
    for (int i = 1; i < count; i++)
        TRY(read_word(&batch, count, words, &i, &tuning));
    TRY(add_epilogue_jobs(&batch));
    if (tuning)
        TRY(add_tuning(&batch, tuning));
    TRY(run_jobs(&batch));
    jobs_prune(batch.jobs, batch.count, &batch.options);
    return embed(batch.options.folder, batch.jobs, batch.count, &batch.tuning, &batch.epilogues);
}

static gemmlet_status print_source(bool whole, int count, char **words)
{
    enum arch_target target;
    enum arch_type type = ARCH_F16;
    const char *layout = count > 3 ? words[3] : "nt";
    TRY(read_target(words[0], &target));
    while (type < ARCH_TYPE_COUNT &&
           !(kernel_type_name(type) && strcmp(words[1], kernel_type_name(type)) == 0))
        type++;
    if (type == ARCH_TYPE_COUNT || strlen(layout) != 2 || strspn(layout, "nt") != 2)
        return FAIL(GEMMLET_ERROR_ARGUMENT, "\"%s\" is not a type, or \"%s\" not a layout", words[1], layout);
    struct variant variant = pack_variant(&(struct variant){.type = (int)type}, target, true);
    for (enum small_id id = SMALL_NONE + 1; id < SMALL_KERNELS; id++)
        if (strcmp(words[2], small_kernels[id].name) == 0)
            variant = small_variant(id);
    if (strcmp(words[2], variant_name(&variant)) != 0)
        TRY(derive_line(words[2], target, type, 2 * (layout[0] == 't') + (layout[1] == 't'),
                        count > 4 && strcmp(words[4], "general") == 0, &variant));
    char *source;
    TRY(variant_source(&variant, NULL, whole, &source));
    fputs(source, stdout);
    free(source);
    return GEMMLET_OK;
}

int main(int argc, char **argv)
{
    gemmlet_status status;
    if (argc >= 3 && strcmp(argv[1], "--build") == 0) {
        status = build(argc - 2, argv + 2);
    } else if (argc >= 5 && (strcmp(argv[1], "--source") == 0 || strcmp(argv[1], "--prelude") == 0)) {
        status = print_source(strcmp(argv[1], "--source") == 0, argc - 2, argv + 2);
    } else {
        fputs(usage, stderr);
        return 2;
    }
    if (status != GEMMLET_OK)
        fprintf(stderr, "gemmlet-kernels: %s\n", gemmlet_last_error());
    return status != GEMMLET_OK;
}
