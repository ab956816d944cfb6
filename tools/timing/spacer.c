/* The host's side of spacer_kernel.h. */
#include "tools/timing/spacer.h"

#include "tools/timing/spacer_kernel.h"

static void enter_kernel(const void *context, const void *params)
{
    (void)context;
    add_one(*(const struct spacer_params *)params);
}

gemmlet_status spacer_open(gemmlet_device *device, struct helper *spacer)
{
    struct arch_image image = {.name = "add_one", .host_entry = enter_kernel, .threads = SPACER_THREADS};
    return helper_open(device, image, sizeof(float) * SPACER_BLOCKS * SPACER_THREADS, spacer);
}

gemmlet_status spacer_enqueue(const void *context, const struct product *product)
{
    const struct helper *spacer = context;
    struct spacer_params params = {spacer->memory};
    return helper_launch(spacer, product->args.stream, SPACER_BLOCKS, &params, sizeof params);
}
