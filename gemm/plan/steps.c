/* Lists a plan's steps: packing, the product, and any fix-up that its MMA step needs. */
#include "gemm/plan/plan.h"

#include <string.h>

#include "core/status.h"
#include "gemm/family/mma.h"
#include "gemm/plan/pack.h"

struct listing {
    gemmlet_device *device;
    struct code_wanted code;
    struct plan *plan;
    const char **fault;
};

static gemmlet_status add_product(const struct listing *list, const struct plan_key *key, struct step step)
{
    const struct config *config = step.config ? step.config : &list->plan->config;
    struct variant variant;
    TRY(variant_derive(config, list->device->target, (enum arch_type)key->type, key->a.by_rows,
                       key->b.by_rows, &variant));
    /* Only the general epilogue takes up partial sums. */
    if (key->has_user_epilogue || step.panels == EARLY_PANELS || list->plan->panel_k == key->k)
        variant_choose_epilogue(key, config, &variant);
    variant.custom = key->has_user_epilogue ? list->code.custom : 0;
    if (list->code.only && !kernels_built_in(list->device, config, &variant) &&
        memcmp(list->code.only, &variant, sizeof variant) != 0) {
        *list->fault = "this call needs its kernel with another epilogue, which is not built in";
        return FAIL(GEMMLET_ERROR_UNSUPPORTED, "%s", *list->fault);
    }
    TRY(kernel_get(list->device, config, &variant, list->code.may_compile, &step.kernel));
    list->plan->steps[list->plan->step_count++] = step;
    return GEMMLET_OK;
}

/* The catalogue's plain kernel whose tile is a cell. */
static gemmlet_status add_fix_up(const struct listing *list, const struct plan_key *key, int cell,
                                 enum step_panels panels)
{
    int count, step;
    const struct built_in_line *lines = list->device->lines;
    count = list->device->line_count;
    for (const struct built_in_line *line = lines; line < lines + count; line++) {
        const struct config *c = &line->config;
        if ((line->types >> key->type & 1) && c->tile_m == cell && c->tile_n == cell &&
            operand_count(c) == 2 && mma_step_of(c, (enum arch_type)key->type, &step) == GEMMLET_OK &&
            step == MMA_PLAIN)
            return add_product(list, key, (struct step){STEP_FIX_UP, panels, c, NULL});
    }
    return FAIL(GEMMLET_ERROR_UNSUPPORTED, "the fix-up needs a built-in kernel whose tile is %dx%d", cell,
                cell);
}

gemmlet_status plan_list_steps(gemmlet_device *device, const struct plan_key *key, struct code_wanted code,
                               struct plan *plan, const char **fault)
{
    const struct listing list = {device, code, plan, fault};
    const struct plan_key early = plan_early_key(key, plan);
    bool packs = plan->packs[OPERAND_A] || plan->packs[OPERAND_B];
    struct variant variant;
    TRY(variant_for(key, &plan->config, device->target, &variant));
    plan->step_count = 0;
    if (packs) {
        struct variant packer = plan_packer(key, &variant, plan);
        plan->steps[plan->step_count++] = (struct step){.kind = STEP_PACK, .panels = EVERY_PANEL};
        TRY(kernel_get(device, NULL, &packer, false, &plan->steps[0].kernel));
    }
    for (enum step_panels panels = plan->panel_k < key->k ? EARLY_PANELS : LAST_PANEL; panels <= LAST_PANEL;
         panels++) {
        const struct plan_key *own = panels == EARLY_PANELS ? &early : key;
        TRY(add_product(&list, own, (struct step){.kind = STEP_PRODUCT, .panels = panels}));
        if (packs && repacking_of(&variant))
            TRY(add_fix_up(&list, own, repacking_of(&variant)->cell, panels));
    }
    return GEMMLET_OK;
}
