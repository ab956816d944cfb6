/* With programmatic dependent launch, the kernel after a product must not overtake the one before it. The
 * emulator checks the order of each kernel's wait and trigger; this shows the effect on a GPU. */
#include <stdio.h>
#include <stdlib.h>

#include "core/arithmetic.h"
#include "core/status.h"
#include "gemm/module/device.h"
#include "tests/gemm/kernel/overtaking_kernels.h"
#include "tools/rig/rig.h"

enum { ROUNDS = 20, MATRIX_BYTES = 64 << 20, EXIT_SKIPPED = 77 };

static const struct product {
    const char *name;
    gemmlet_type type;
    int64_t m, n, k;
    gemmlet_precision precision;
} products[] = {
    {"f32", GEMMLET_F32, 256, 256, 256, 0},
    {"thin and unaligned", GEMMLET_BF16, 16, 4099, 4099, 0},
    {"packed", GEMMLET_BF16, 1023, 1023, 1023, 0},
    {"aligned", GEMMLET_BF16, 256, 256, 256, 0},
    {"split f32", GEMMLET_F32, 1024, 1024, 1024, GEMMLET_PRECISION_SPLIT},
};

static gemmlet_device *device;
static struct arch_kernel *writer, *reader;
static char *memory; /* A, B, C, the workspace, then the flag and what was seen */
static void *stream;

static gemmlet_status launch(struct arch_kernel *kernel, bool early, const struct flag_params *p)
{
    struct arch_launch how = {stream, 1, 1, early, p, sizeof *p};
    return device->arch->driver->launch(device->arch, kernel, &how);
}

static gemmlet_status count_overtakings(const struct product *product, int *count)
{
    static uint32_t value;
    gemmlet_args args = {
        .m = product->m,
        .n = product->n,
        .k = product->k,
        .stream = stream,
        .a = {.data = memory, .type = product->type, .layout = GEMMLET_ROW_MAJOR},
        .b = {.data = memory + MATRIX_BYTES, .type = product->type, .layout = GEMMLET_COL_MAJOR},
        .c = {.data = memory + 2L * MATRIX_BYTES, .type = product->type, .layout = GEMMLET_ROW_MAJOR},
        .workspace = memory + 3L * MATRIX_BYTES,
        .workspace_size = MATRIX_BYTES,
        .precision = product->precision};
    uint32_t *words = (uint32_t *)(memory + 4L * MATRIX_BYTES), seen;
    for (int round = 0; round < ROUNDS; round++) {
        struct flag_params p = {words, words + 1, ++value};
        TRY(launch(writer, false, &p));
        TRY(gemmlet_gemm(device, 1, 0, &args));
        TRY(launch(reader, true, &p));
        TRY(gemmlet_sync(device, stream));
        TRY(gemmlet_download(device, &seen, p.seen, sizeof seen));
        *count += seen != value;
    }
    return GEMMLET_OK;
}

static gemmlet_status run(int *total)
{
    struct arch_device *arch = device->arch;
    struct arch_image image = {.target = device->target, .name = "write_late", .threads = 32};
    TRY(rig_load(arch, image, &writer));
    image.name = "read_early";
    TRY(rig_load(arch, image, &reader));
    TRY(arch->driver->stream_create(arch, &stream));
    TRY(gemmlet_alloc(device, 4L * MATRIX_BYTES + 8, (void **)&memory));
    TRY(arch->driver->fill(arch, stream, memory, 0, 4L * MATRIX_BYTES + 8));
    for (size_t i = 0; i < COUNT_OF(products); i++) {
        int count = 0;
        TRY(count_overtakings(&products[i], &count));
        printf("%s: overtaken in %d of %d rounds\n", products[i].name, count, ROUNDS);
        *total += count;
    }
    return GEMMLET_OK;
}

int main(void)
{
    if (gemmlet_open(NULL, &device) != GEMMLET_OK || !rig_runs(device->arch, device->target) ||
        !(arch_target_describe(device->target).features & ARCH_CLUSTERS)) {
        puts("skipped: this needs a GPU with dependent launch, and nvcc");
        return EXIT_SKIPPED;
    }
    int total = 0;
    gemmlet_status status = run(&total);
    if (status != GEMMLET_OK)
        puts(gemmlet_last_error());
    return status == GEMMLET_OK && total == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
