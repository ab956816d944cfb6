/* Compiling one variant, and keeping its code for later builds. */
#include "tools/kernels/job.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zstd.h>

#include "core/disk_cache.h"
#include "core/file.h"
#include "core/status.h"
#include "gemm/module/source.h"
#include "tools/kernels/strip.h"

static bool is_amd(const struct job *job)
{
    return arch_target_describe(job->target).vendor == ARCH_AMD;
}

static bool wants_portable(const struct job *job)
{
    return arch_ptx_version(job->target, NULL) != 0;
}

static int ptx_version(const struct job *job)
{
    return arch_ptx_version(job->target, job->user ? job->user->text : NULL);
}

static void kept_path(char *path, const struct job *job, const struct options *options, const char *form)
{
    snprintf(path, PATH_MAX, "%s/%016" PRIx64 ".%s", options->folder, job->key, form);
}

static bool recall(const struct job *job, const struct options *options, const char *form, struct code *code)
{
    char path[PATH_MAX];
    kept_path(path, job, options, form);
    struct file_text file;
    if (!file_read(path, SIZE_MAX, &file))
        return false;
    size_t size = ZSTD_getFrameContentSize(file.data, file.bytes);
    *code = (struct code){size < ZSTD_CONTENTSIZE_ERROR ? malloc(size) : NULL, size};
    bool whole = code->bytes && ZSTD_decompress(code->bytes, size, file.data, file.bytes) == size;
    free(file.data);
    return whole;
}

static bool keep(const struct job *job, const struct options *options, const char *form,
                 const struct code *code)
{
    char path[PATH_MAX];
    kept_path(path, job, options, form);
    size_t size = ZSTD_compressBound(code->size);
    void *frame = malloc(size);
    ZSTD_CCtx *zstd = ZSTD_createCCtx();
    bool kept = frame && zstd;
    if (kept) {
        ZSTD_CCtx_setParameter(zstd, ZSTD_c_checksumFlag, 1);
        size = ZSTD_compress2(zstd, frame, size, code->bytes, code->size);
        kept = !ZSTD_isError(size) && file_publish(AT_FDCWD, path, 0644, frame, size);
    }
    ZSTD_freeCCtx(zstd);
    free(frame);
    return kept;
}

static void take(struct code *code, char **bytes, size_t size)
{
    free(code->bytes);
    *code = (struct code){*bytes, size};
    *bytes = NULL;
}

static gemmlet_status compile(struct job *job, const struct options *options, const char *source,
                              struct arch_compiled *compiled)
{
    gemmlet_status status = is_amd(job)
                                ? clang_compile(options, job, source, compiled)
                                : arch_compile(target_compiler(job->target), job->target, source, compiled);
    if (status != GEMMLET_OK) {
        fputs(compiled->log ? compiled->log : "", stderr);
        return status;
    }
    int findings = job->tuned ? 0 : inspect(job, compiled);
    take(&job->binary, &compiled->binary, compiled->binary_bytes);
    if (wants_portable(job)) {
        arch_ptx_relabel(compiled->portable, ptx_version(job));
        take(&job->portable, &compiled->portable, compiled->portable_bytes);
    }
    /* Code with findings is not kept, so that every build repeats them. */
    if (findings > 0)
        return options->strict && !job->user
                   ? FAIL(GEMMLET_ERROR_UNSUPPORTED, "findings are errors in this build")
                   : GEMMLET_OK;
    if ((wants_portable(job) && !keep(job, options, "ptx", &job->portable)) ||
        !keep(job, options, "bin", &job->binary))
        return FAIL(GEMMLET_ERROR_FILE, "cannot write in %s", options->folder);
    return GEMMLET_OK;
}

/* A user's text counts whole, since it may use all that strip_source does not know. */
static gemmlet_status find_key(struct job *job, const struct options *options)
{
    char compiler[PATH_MAX], version[16], *source;
    if (is_amd(job))
        clang_identify(options, job->target, compiler, sizeof compiler);
    else
        TRY(arch_compiler_identify(target_compiler(job->target), job->target, compiler, sizeof compiler));
    snprintf(version, sizeof version, "%d", ptx_version(job));
    TRY(variant_source(&job->variant, job->user, true, &source));
    strip_source(source);
    job->key =
        cache_key_of((const char *[]){compiler, version, source, job->user ? job->user->text : NULL, NULL})
            .name;
    free(source);
    return GEMMLET_OK;
}

static gemmlet_status build(struct job *job, const struct options *options)
{
    char *source;
    TRY(variant_source(&job->variant, job->user, true, &source));
    struct arch_compiled compiled = {0};
    gemmlet_status status = compile(job, options, source, &compiled);
    free(compiled.binary);
    free(compiled.portable);
    free(compiled.log);
    free(source);
    return status;
}

static void report(struct job *job, gemmlet_status status)
{
    job->failed = status != GEMMLET_OK;
    if (job->failed)
        fprintf(stderr, "%s: %s\n", job->name, gemmlet_last_error());
}

void job_recall(struct job *job, const struct options *options)
{
    report(job, find_key(job, options));
    job->pending = !job->failed && !(recall(job, options, "bin", &job->binary) &&
                                     (!wants_portable(job) || recall(job, options, "ptx", &job->portable)));
}

void job_compile(struct job *job, const struct options *options)
{
    report(job, build(job, options));
}

void jobs_prune(const struct job *jobs, size_t count, const struct options *options)
{
    DIR *folder = opendir(options->folder);
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        char *end;
        uint64_t key = strtoull(entry->d_name, &end, 16);
        bool stale = end == entry->d_name + 16 && *end == '.';
        for (size_t i = 0; i < count && stale; i++)
            stale = jobs[i].key != key;
        int descriptor = dirfd(folder);
        if (stale && descriptor >= 0)
            unlinkat(descriptor, entry->d_name, 0);
    }
    closedir(folder);
}
