/* Compiling for AMD with ROCm's clang or a distribution's. Neither ROCm's headers nor its libraries are used.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/arithmetic.h"
#include "core/file.h"
#include "core/process.h"
#include "core/status.h"
#include "tools/kernels/job.h"

/* Code object version 4 is the one that ROCm 5 and 6 both load. */
#define CLANG_FLAGS                                                                               \
    "-x", "hip", "--cuda-device-only", "--no-gpu-bundle-output", "-nogpuinc", "-nogpulib", "-O3", \
        "-mcode-object-version=4", "-ffp-contract=off", "-DARCH_FREESTANDING", "-Wall",           \
        "-Wno-missing-braces", "-Rpass-analysis=kernel-resource-usage"

void clang_identify(const struct options *options, enum arch_target target, char *text, size_t size)
{
    static const char *const flags[] = {CLANG_FLAGS};
    struct stat program;
    long long changed = stat(options->clang, &program) == 0 ? (long long)program.st_mtime : 0;
    snprintf(text, size, "%s %lld %s %s", arch_target_describe(target).name, changed, options->clang,
             options->objdump ? options->objdump : "");
    for (size_t i = 0; i < COUNT_OF(flags); i++)
        snprintf(text + strlen(text), size - strlen(text), " %s", flags[i]);
}

gemmlet_status clang_compile(const struct options *options, const struct job *job, const char *source,
                             struct arch_compiled *compiled)
{
    char input[PATH_MAX], output[PATH_MAX], log[PATH_MAX], arch[64];
    snprintf(input, sizeof input, "%s/%016" PRIx64 ".hip", options->folder, job->key);
    snprintf(output, sizeof output, "%s/%016" PRIx64 ".hsaco", options->folder, job->key);
    snprintf(log, sizeof log, "%s/%016" PRIx64 ".log", options->folder, job->key);
    snprintf(arch, sizeof arch, "--offload-arch=%s", arch_target_describe(job->target).name);
    const char *const compile[] = {options->clang, CLANG_FLAGS, arch, input, "-o", output, NULL};
    const char *const disassemble[] = {options->objdump, "-d", output, NULL};
    struct file_text printed, binary = {0};
    unlink(log);
    bool built = file_publish(AT_FDCWD, input, 0644, source, strlen(source)) && process_run(compile, log) &&
                 (!options->objdump || process_run(disassemble, log));
    file_read(log, SIZE_MAX, &printed);
    if (built)
        file_read(output, SIZE_MAX, &binary);
    *compiled =
        (struct arch_compiled){.binary = binary.data, .binary_bytes = binary.bytes, .log = printed.data};
    unlink(input);
    unlink(output);
    unlink(log);
    return compiled->binary ? GEMMLET_OK : FAIL(GEMMLET_ERROR_DRIVER, "%s failed", options->clang);
}
