/* Compiling one variant, and keeping its code for later builds. */
#include "tools/kernels/job.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/compress.h"
#include "core/file.h"
#include "core/hash.h"
#include "core/status.h"
#include "gemm/source.h"

static bool is_amd(const struct job *job)
{
    return arch_target_describe(job->target).vendor == ARCH_AMD;
}

/* Later GPUs run a target as PTX, unless it has instructions that are its own for good. */
static bool wants_portable(const struct job *job)
{
    return !is_amd(job) && !(arch_target_describe(job->target).features & ARCH_WARPGROUPS);
}

static int ptx_version(const struct job *job)
{
    return arch_ptx_version(job->target, job->user ? job->user->text : NULL);
}

/* A kept file is the expanded size, then the compressed code. */
static void kept_path(char *path, const struct job *job, const struct options *options, const char *form)
{
    snprintf(path, PATH_MAX, "%s/%016" PRIx64 ".%s", options->folder, job->key, form);
}

static bool recall(const struct job *job, const struct options *options, const char *form, struct code *code)
{
    char path[PATH_MAX];
    kept_path(path, job, options, form);
    size_t header = sizeof code->expanded_size;
    struct file_text file;
    if (!file_read(path, SIZE_MAX, &file) || file.bytes <= header) {
        free(file.data);
        return false;
    }
    memcpy(&code->expanded_size, file.data, header);
    code->size = file.bytes - header;
    code->bytes = memmove(file.data, file.data + header, code->size);
    return true;
}

static bool keep(const struct job *job, const struct options *options, const char *form,
                 const struct code *code)
{
    char path[PATH_MAX];
    kept_path(path, job, options, form);
    size_t header = sizeof code->expanded_size;
    char *file = malloc(header + code->size);
    if (!file)
        return false;
    memcpy(file, &code->expanded_size, header);
    memcpy(file + header, code->bytes, code->size);
    bool kept = file_publish(AT_FDCWD, path, 0644, file, header + code->size);
    free(file);
    return kept;
}

static bool take(struct code *code, const char *data, size_t bytes)
{
    free(code->bytes);
    code->expanded_size = bytes;
    code->bytes = compress_bytes(data, bytes, &code->size);
    return code->bytes != NULL;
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
    if (wants_portable(job))
        arch_ptx_relabel(compiled->portable, ptx_version(job));
    if (!take(&job->binary, compiled->binary, compiled->binary_bytes) ||
        (wants_portable(job) && !take(&job->portable, compiled->portable, compiled->portable_bytes)))
        return FAIL(GEMMLET_ERROR_MEMORY, "out of memory");
    /* Code with findings is not kept, so that every build repeats them. */
    if (!job->tuned && inspect(job, compiled) > 0)
        return options->strict && !job->user
                   ? FAIL(GEMMLET_ERROR_UNSUPPORTED, "findings are errors in this build")
                   : GEMMLET_OK;
    if ((wants_portable(job) && !keep(job, options, "ptx", &job->portable)) ||
        !keep(job, options, "bin", &job->binary))
        return FAIL(GEMMLET_ERROR_FILE, "cannot write in %s", options->folder);
    return GEMMLET_OK;
}

static gemmlet_status build(struct job *job, const struct options *options)
{
    char compiler[PATH_MAX], *source;
    if (is_amd(job))
        clang_identify(options, job->target, compiler, sizeof compiler);
    else
        TRY(arch_compiler_identify(target_compiler(job->target), job->target, compiler, sizeof compiler));
    TRY(variant_source(&job->variant, job->user, true, &source));
    job->key = hash_bytes(hash_bytes((uint64_t)ptx_version(job), compiler, strlen(compiler)), source,
                          strlen(source));

    struct arch_compiled compiled = {0};
    gemmlet_status status = GEMMLET_OK;
    if (!recall(job, options, "bin", &job->binary) ||
        (wants_portable(job) && !recall(job, options, "ptx", &job->portable)))
        status = compile(job, options, source, &compiled);
    free(compiled.binary);
    free(compiled.portable);
    free(compiled.log);
    free(source);
    return status;
}

void job_run(struct job *job, const struct options *options)
{
    job->failed = build(job, options) != GEMMLET_OK;
    if (job->failed)
        fprintf(stderr, "%s: %s\n", job->name, gemmlet_last_error());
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
