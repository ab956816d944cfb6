/* The gated form for a library that lacks it: two products, or one of twice the width, and a gating kernel.
 */
#include <stdio.h>
#include <stdlib.h>

#include "core/arithmetic.h"
#include "core/status.h"
#include "tools/common/helper.h"
#include "tools/peer/gating_kernel.h"
#include "tools/peer/peer.h"

enum way { APART, JOINED, WAYS };

struct gating {
    struct peer peer;
    gemmlet_device *device;
    gemmlet_status (*open_library)(struct peer **peer);
    struct peer *libraries[WAYS]; /* the first also serves every product without a gate */
    struct helper helper;

    /* Of the gated product listed last. As in a program, every call uses the same memory for Z1 and Z2. */
    void *halves;
    struct recipe {
        const struct gating *gating;
        enum way way;
        struct routine plain;
    } recipes[PEER_MAX_CANDIDATES];
};

/* Z1, or for `second` Z2, or in the joined way both side by side. */
static struct product plain_product(const struct gating *gating, const struct product *gated, enum way way,
                                    bool second)
{
    struct product plain = *gated;
    gemmlet_args *args = &plain.args;
    args->n *= way == JOINED ? 2 : 1;
    args->b = second ? args->b2 : args->b;
    args->b2 = (gemmlet_input){0};
    args->activation = GEMMLET_ACTIVATION_NONE;
    args->c.ld = args->n;
    args->c.stride = args->m * args->n;
    args->c.data = (char *)gating->halves + (second ? plain.count * args->c.stride * 2 : 0);
    return plain;
}

static gemmlet_status enqueue(const void *context, const struct product *product)
{
    const struct recipe *recipe = context;
    const gemmlet_args *args = &product->args;
    struct product first = plain_product(recipe->gating, product, recipe->way, false);
    struct product second = plain_product(recipe->gating, product, APART, true);
    TRY(recipe->plain.enqueue(recipe->plain.context, &first));
    if (recipe->way == APART)
        TRY(recipe->plain.enqueue(recipe->plain.context, &second));

    const int64_t per_vector = GATING_VECTOR / 2, row_vectors = args->n / per_vector;
    bool silu = args->activation == GEMMLET_ACTIVATION_SILU;
    const char *z1 = first.args.c.data;
    struct gating_params params = {.z1 = z1,
                                   .z2 = recipe->way == JOINED ? z1 + 2 * args->n : second.args.c.data,
                                   .c = args->c.data,
                                   .z_ld = first.args.c.ld / per_vector,
                                   .c_ld = args->c.ld / per_vector,
                                   .row_vectors = (uint32_t)row_vectors,
                                   .vectors = (uint32_t)(product->count * args->m * row_vectors),
                                   .linear = silu ? -1.44269504F : -2.30220820F,
                                   .cubic = silu ? 0 : -0.102943240F,
                                   .is_bf16 = args->c.type == GEMMLET_BF16};
    return helper_launch(&recipe->gating->helper, args->stream,
                         (int)divide_up(params.vectors, GATING_THREADS), &params, sizeof params);
}

static gemmlet_status check_product(const struct product *product)
{
    const gemmlet_args *args = &product->args;
    const gemmlet_output *c = &args->c;
    if (peer_epilogue(args).terms != TERM_GATE || product->beta != 0 ||
        (args->activation != GEMMLET_ACTIVATION_SILU && args->activation != GEMMLET_ACTIVATION_GELU_TANH))
        return peer_refuse_epilogue(
            args, "(its gating kernel does silu+gate and gelu_tanh+gate, with a beta of 0)");
    if (args->scale_a.type)
        return peer_refuse_epilogue(args, "with block scales");
    if (gemmlet_type_size(c->type) != 2 || (args->flags & GEMMLET_POINTER_ARRAYS) ||
        args->b2.ld != args->b.ld || args->b2.stride != args->b.stride ||
        (product->count > 1 && c->stride != args->m * c->ld) ||
        ((uintptr_t)c->data | (uintptr_t)(2 * (args->n | c->ld))) % GATING_VECTOR != 0 ||
        product->count * args->m * args->n / (GATING_VECTOR / 2) > INT32_MAX)
        return FAIL(GEMMLET_ERROR_UNSUPPORTED,
                    "its gating kernel needs a B2 like B, and a 16-bit C of evenly "
                    "spaced rows, which are under 2^31 aligned vectors of 16 bytes in all");
    return GEMMLET_OK;
}

static void enter_kernel(const void *context, const void *params)
{
    (void)context;
    gate_products(*(const struct gating_params *)params);
}

static gemmlet_status equip(struct gating *gating, const struct product *product)
{
    gemmlet_device *device = gating->device;
    struct arch_image image = {
        .name = "gate_products", .host_entry = enter_kernel, .threads = GATING_THREADS};
    if (!gating->helper.kernel)
        TRY(helper_open(device, image, 0, &gating->helper));
    if (!gating->libraries[JOINED])
        TRY(gating->open_library(&gating->libraries[JOINED]));
    size_t elements = (size_t)(product->count * product->args.m * product->args.n);
    return gemmlet_alloc(device, 2 * elements * gemmlet_type_size(product->args.c.type), &gating->halves);
}

static gemmlet_status list_way(struct gating *gating, const struct product *product, enum way way,
                               struct peer_candidate *candidates, int *count)
{
    struct peer_candidate found[PEER_MAX_CANDIDATES];
    struct product plain = plain_product(gating, product, way, false);
    int listed;
    TRY(gating->libraries[way]->list(gating->libraries[way], &plain, found, &listed));
    for (int i = 0; i < listed && i < PEER_LIBRARY_CANDIDATES; i++, ++*count) {
        gating->recipes[*count] = (struct recipe){gating, way, found[i].routine};
        candidates[*count].routine = (struct routine){enqueue, &gating->recipes[*count]};
        snprintf(candidates[*count].name, sizeof candidates->name, "%.40s %s, then gating", found[i].name,
                 way == JOINED ? "of width 2n" : "twice");
    }
    return GEMMLET_OK;
}

static void free_halves(struct gating *gating)
{
    if (gating->halves)
        gemmlet_free(gating->device, gating->halves);
    gating->halves = NULL;
}

static gemmlet_status list(struct peer *peer, const struct product *product,
                           struct peer_candidate candidates[PEER_MAX_CANDIDATES], int *count)
{
    struct gating *gating = (struct gating *)peer;
    free_halves(gating);
    TRY(peer_refuse_models(&product->args));
    if (!product->args.b2.type)
        return gating->libraries[APART]->list(gating->libraries[APART], product, candidates, count);
    *count = 0;
    TRY(check_product(product));
    TRY(equip(gating, product));
    if (product_has_joined_gate(product))
        TRY(list_way(gating, product, JOINED, candidates, count));
    return list_way(gating, product, APART, candidates, count);
}

static void close_gating(struct peer *peer)
{
    struct gating *gating = (struct gating *)peer;
    free_halves(gating);
    helper_close(&gating->helper);
    for (int way = 0; way < WAYS; way++)
        if (gating->libraries[way])
            gating->libraries[way]->close(gating->libraries[way]);
    free(gating);
}

gemmlet_status peer_open_gating(gemmlet_device *device, gemmlet_status (*open_library)(struct peer **peer),
                                struct peer **peer)
{
    struct peer *library;
    TRY(open_library(&library));
    struct gating *gating = malloc(sizeof *gating);
    if (!gating) {
        library->close(library);
        return FAIL(GEMMLET_ERROR_MEMORY, "no host memory for a peer");
    }
    *gating = (struct gating){
        .peer = *library, .device = device, .open_library = open_library, .libraries = {library}};
    gating->peer.list = list;
    gating->peer.close = close_gating;
    *peer = &gating->peer;
    return GEMMLET_OK;
}
