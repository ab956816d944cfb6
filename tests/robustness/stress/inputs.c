/* Draws what complex, quantised and block-scaled inputs add to a product. */
#include "tests/robustness/stress/inputs.h"

#include "gemm/module/kernels.h"
#include "tests/robustness/stress/groups.h"
#include "tests/support/forced.h"
#include "tests/support/terms.h"
#include "tools/common/weights.h"

bool make_complex(struct check_spec *spec)
{
    static const double parts[] = {0, 0, 1, -0.75};
    if ((spec->a.type != GEMMLET_F32 && spec->a.type != GEMMLET_F64) || spec->b2.type)
        return false;
    spec->a.type = spec->b.type = spec->c.type = spec->a.type == GEMMLET_F32 ? GEMMLET_CF32 : GEMMLET_CF64;
    spec->a.conjugated = draw(0, 1);
    spec->b.conjugated = draw(0, 1);
    spec->alpha_imag = DRAW(parts);
    spec->beta_imag = spec->beta == 0 ? 0 : DRAW(parts);
    spec->device_alpha = draw(0, 7) == 0;
    spec->device_beta = draw(0, 7) == 0;
    if (draw(0, 5) == 0)
        spec->batch = draw(0, 1) ? CHECK_POINTERS : CHECK_ALIGNED_POINTERS;
    return true;
}

static const struct built_in_line *draw_scaled_line(bool blocks)
{
    const struct built_in_line *drawn = NULL;
    int64_t seen = 0;
    for (const struct built_in_line *line = device->lines; line < device->lines + device->line_count; line++)
        if ((blocks ? line->config.scaled : line->config.dequant) &&
            (!options.family || line->config.family == options.family) && draw(0, seen++) == 0)
            drawn = line;
    return drawn;
}

static void draw_dense(struct task *task, enum arch_type type, const struct config *config, bool large)
{
    int traits[TRAITS];
    draw_traits(traits);
    int64_t most = large ? sized(3000, 300) : sized(400, 100);
    task->spec = spec_with_traits(type, draw_length(1, draw(0, 1) ? 20 : most), draw_length(1, most),
                                  draw_length(1, 4 * most), traits, true);
    add_terms(&task->spec, (draw(0, 1) ? draw_terms() : 0) | (config->gated ? WITH_GATE : 0));
    task->config = *config;
    task->config.split = draw(0, 3) ? 1 : (int)draw(2, 4);
    task->config.swap = !config->gated && draw(0, 1);
}

bool draw_scaled(struct task *task, bool blocks, bool forced, bool large)
{
    const struct built_in_line *line = draw_scaled_line(blocks);
    if (!line)
        return false;
    enum arch_type type;
    do
        type = draw_type();
    while (!(line->types >> type & 1));
    if (line->config.grouped)
        draw_grouped_for(task, line, type, true, large);
    else
        draw_dense(task, type, &line->config, large);

    struct check_spec *spec = &task->spec;
    spec->scaling = (int)(blocks ? draw(SCALING_BLOCKS, SCALING_LINES) : draw(SCALING_INT4, SCALING_NVFP4));
    spec->fill = CHECK_RANDOM;
    spec->k = round_up(spec->k, max64(1, weight_form(spec->scaling).k_step));
    task->config.swap |= !blocks;
    if (forced)
        task->spelling = spell(&task->config);
    else
        task->config = (struct config){0};
    return true;
}
