/* Compiling for AMD with ROCm's clang or a distribution's. Neither ROCm's headers nor its libraries are used.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "core/file.h"
#include "core/process.h"
#include "core/status.h"
#include "tools/kernels/job.h"

gemmlet_status clang_compile(const struct options *options, const struct job *job, const char *source,
                             struct arch_compiled *compiled)
{
    char input[PATH_MAX], output[PATH_MAX], log[PATH_MAX], arch[64];
    snprintf(input, sizeof input, "%s/%016" PRIx64 ".hip", options->folder, job->key);
    snprintf(output, sizeof output, "%s/%016" PRIx64 ".hsaco", options->folder, job->key);
    snprintf(log, sizeof log, "%s/%016" PRIx64 ".log", options->folder, job->key);
    snprintf(arch, sizeof arch, "--offload-arch=%s", arch_target_describe(job->target).name);
    /* Code object version 4 is the one that ROCm 5 and 6 both load. */
    const char *const compile[] = {options->clang,
                                   "-x",
                                   "hip",
                                   arch,
                                   "--cuda-device-only",
                                   "--no-gpu-bundle-output",
                                   "-nogpuinc",
                                   "-nogpulib",
                                   "-O3",
                                   "-mcode-object-version=4",
                                   "-ffp-contract=off",
                                   "-DARCH_FREESTANDING",
                                   "-Wall",
                                   "-Wno-missing-braces",
                                   "-Rpass-analysis=kernel-resource-usage",
                                   input,
                                   "-o",
                                   output,
                                   NULL};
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
