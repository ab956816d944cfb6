/* The host's side of filler_kernel.h. */
#include "tools/check/filler.h"

#include "core/arithmetic.h"
#include "core/number.h"
#include "core/status.h"
#include "tools/check/filler_kernel.h"

enum { BLOCKS_PER_SM = 8 };

_Static_assert((int)FILLER_BINS == (int)CHECK_PALETTE_SIZE, "the kernel draws as the host does");

static void enter_kernel(const void *context, const void *params)
{
    (void)context;
    fill_values(*(const struct filler_params *)params);
}

gemmlet_status filler_open(gemmlet_device *device, struct helper *filler)
{
    struct arch_image image = {.name = "fill_values", .host_entry = enter_kernel, .threads = FILLER_THREADS};
    return helper_open(device, image, FILLER_BINS * sizeof(struct filler_bin), filler);
}

gemmlet_status filler_write(const struct helper *filler, const struct check_buffer *buffer)
{
    struct arch_device *arch = filler->device;
    struct filler_bin bins[FILLER_BINS];
    for (int i = 0; i < FILLER_BINS; i++) {
        union {
            uint64_t bits;
            double wide;
            float single;
            uint16_t half;
        } start = {0};
        number_store(buffer->continuous ? GEMMLET_F64 : buffer->type, &start, 0, buffer->palette[i]);
        bins[i] = (struct filler_bin){start.bits, buffer->widths[i]};
    }
    struct filler_params params = {.memory = buffer->memory,
                                   .bins = filler->memory,
                                   .seed = buffer->seed,
                                   .entries = buffer->entries,
                                   .lines = buffer->lines,
                                   .width = buffer->width * buffer->parts,
                                   .ld = buffer->ld * buffer->parts,
                                   .stride = buffer->stride * buffer->parts,
                                   .first = buffer->first * buffer->parts,
                                   .element_bytes = (int)buffer->element_bytes / buffer->parts,
                                   .stagger = buffer->staggered * buffer->parts,
                                   .continuous = buffer->continuous};
    int64_t blocks = min64(divide_up(buffer->entries * buffer->lines * buffer->width, FILLER_THREADS),
                           min64((int64_t)BLOCKS_PER_SM * arch->info.processors, arch->info.max_blocks));
    /* The upload follows the launch that read the bins before, since both use the default stream. */
    TRY(arch->driver->upload(arch, filler->memory, bins, sizeof bins));
    TRY(arch->driver->fill(arch, NULL, buffer->memory, CHECK_BLANK,
                           (size_t)(buffer->size * buffer->element_bytes)));
    return helper_launch(filler, NULL, (int)blocks, &params, sizeof params);
}
