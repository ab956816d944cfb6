/* Lists a plan's steps: the list of its groups' tiles, packing, the product, and any fix-up that its MMA
 * step needs. */
#include <string.h>

#include "gemm/family/family.h"
#include "gemm/plan/plan.h"

/* Blocks that start early fill the first SMs that have room. So with less than a wave of them, some SMs get
 * several times their share, which costs more than the launch saves unless there is little to multiply. */
static bool would_crowd(const struct draft *d)
{
    return !families[d->variant.family]->uses_tma && d->variant.blocks > 1 &&
           d->grid.work_tiles < d->grid.wave && d->cost.arithmetic > built_in_rates.launch;
}

static gemmlet_status add_product(gemmlet_device *device, struct code_wanted code, struct draft *d,
                                  struct step step)
{
    const struct config *config = step.config ? step.config : &d->plan.config;
    struct plan_key key = step.panels == ADDING_PANELS ? adding_key(d) : d->key;
    key.terms |=
        step.panels == MAIN_PANEL && d->plan.panel_k < key.k && !d->plan.accumulates ? TERM_PARTIAL : 0;
    struct variant variant;
    TRY(variant_for(&key, config, device->target, &variant));
    variant.custom = key.has_user_epilogue ? code.custom : 0;
    if (code.only && !kernels_built_in(device, config, &variant) &&
        memcmp(code.only, &variant, sizeof variant) != 0) {
        d->fault = "this call needs its kernel with another epilogue, which is not built in";
        return UNSUPPORTED("%s", d->fault);
    }
    TRY(kernel_get(device, config, &variant, code.may_compile, &step.kernel));
    d->plan.steps[d->plan.step_count++] = step;
    return GEMMLET_OK;
}

static gemmlet_status add_helper(gemmlet_device *device, struct plan *plan, enum step_kind kind,
                                 struct variant variant)
{
    struct step *step = &plan->steps[plan->step_count++];
    *step = (struct step){.kind = kind, .panels = EVERY_PANEL};
    return kernel_get(device, NULL, &variant, false, &step->kernel);
}

/* The fix-up is the catalogue's plain kernel whose tile is a cell. */
static gemmlet_status find_fix_up(const gemmlet_device *device, const struct repacking *form,
                                  const struct config **config)
{
    for (int i = 0; i < device->line_count; i++) {
        const struct config *c = *config = &device->lines[i].config;
        if ((device->lines[i].types >> form->from & 1) && c->tile_m == form->cell &&
            c->tile_n == form->cell && operand_count(c) == 2 && c->limbs == 1)
            return GEMMLET_OK;
    }
    return UNSUPPORTED("the fix-up needs a built-in kernel whose tile is %dx%d", form->cell, form->cell);
}

gemmlet_status list_steps(gemmlet_device *device, struct code_wanted code, struct draft *d)
{
    struct plan *plan = &d->plan;
    const struct config *fix_up = NULL;
    if (d->variant.grouped)
        TRY(add_helper(device, plan, STEP_LIST_GROUPS, small_variant(SMALL_LISTING)));
    if (plan->packs[OPERAND_A] || plan->packs[OPERAND_B]) {
        TRY(add_helper(device, plan, STEP_PACK, draft_packer(d)));
        if (repacking_of(&d->variant))
            TRY(find_fix_up(device, repacking_of(&d->variant), &fix_up));
    }
    enum step_panels first = plan->panel_k < d->key.k ? ADDING_PANELS : MAIN_PANEL;
    for (enum step_panels panels = first; panels <= MAIN_PANEL; panels++) {
        TRY(add_product(device, code, d, (struct step){STEP_PRODUCT, panels, .starts_late = would_crowd(d)}));
        if (fix_up)
            TRY(add_product(device, code, d, (struct step){STEP_FIX_UP, panels, .config = fix_up}));
    }
    return GEMMLET_OK;
}
