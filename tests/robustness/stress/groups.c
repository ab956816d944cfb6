/* Draws a grouped product: its groups, its indices, its epilogue and perhaps its configuration. */
#include "tests/robustness/stress/groups.h"

#include "gemm/module/kernels.h"
#include "tests/support/terms.h"

static bool is_wanted(const struct config *config)
{
    return config->grouped && !config->dequant && !config->scaled &&
           (!options.family || config->family == options.family);
}

bool may_draw_groups(void)
{
    for (int i = 0; i < device->line_count; i++)
        if (is_wanted(&device->lines[i].config))
            return true;
    return false;
}

static const struct built_in_line *draw_grouped_line(enum arch_type *type)
{
    const struct built_in_line *line;
    do
        line = &device->lines[draw(0, device->line_count - 1)];
    while (!is_wanted(&line->config));
    do
        *type = draw_type();
    while (!(line->types >> *type & 1));
    return line;
}

/* Empty, tiny and whole-tile groups, and at times some room to spare. Returns the room. */
static int64_t draw_group_sizes(int32_t *sizes, int64_t count, int64_t tokens)
{
    int64_t room = draw(0, 2) ? 0 : draw(1, 40);
    for (int64_t group = 0; group < count; group++) {
        sizes[group] = (int32_t)(draw(0, 3) == 0   ? 0
                                 : draw(0, 3) == 0 ? draw(1, 3)
                                                   : draw_length(1, max64(2, 3 * tokens / count)));
        room += sizes[group];
    }
    return max64(room, 1);
}

/* Fast kernels want each token to be an aligned line, and an index needs that. */
static void draw_storage(struct check_spec *spec, bool tidy)
{
    const struct check_groups *groups = &spec->groups;
    bool along_m = groups->axis == GEMMLET_AXIS_M;
    spec->a.layout = !tidy ? draw_layout() : along_m ? GEMMLET_ROW_MAJOR : GEMMLET_COL_MAJOR;
    spec->b.layout = tidy && !along_m                               ? GEMMLET_ROW_MAJOR
                     : tidy && gemmlet_type_size(spec->a.type) != 2 ? GEMMLET_COL_MAJOR
                                                                    : draw_layout();
    spec->c.layout = groups->scatters ? GEMMLET_ROW_MAJOR : draw_layout();
    if (groups->gathers)
        (along_m ? &spec->a : &spec->b)->layout = GEMMLET_ROW_MAJOR;
    if (groups->gathers && tidy)
        *(along_m ? &spec->k : &spec->n) = round_up(along_m ? spec->k : spec->n, 16);
    spec->b.shared = draw(0, 9) == 0;
    align_spec(spec, tidy ? ALIGNED : draw(0, ALIGNMENTS - 1),
               draw(0, 1) ? ALIGNED : draw(0, ALIGNMENTS - 1));
}

/* The addend is scattered with C, and the other matrices are not. */
static void suit_scatter(struct check_spec *spec)
{
    spec->derivative_at.home = CHECK_APART;
    if (spec->addend.home == CHECK_IN_SAVE_Z)
        spec->addend.home = CHECK_APART;
    if (spec->addend.type && spec->addend.layout != GEMMLET_ROW_MAJOR) {
        spec->addend.layout = GEMMLET_ROW_MAJOR;
        align_matrix(&spec->addend, spec->m, spec->n, draw(0, ALIGNMENTS - 1));
    }
}

static void draw_epilogue(struct check_spec *spec, bool gated)
{
    unsigned terms = (draw(0, 1) ? draw_terms() : 0) | (gated ? WITH_GATE : 0);
    if (gated && !(terms & WITH_DERIVATIVE) && draw(0, 1))
        spec->activation = GEMMLET_ACTIVATION_CLAMPED_SWIGLU;
    add_terms(spec, terms);
    if (spec->activation == GEMMLET_ACTIVATION_CLAMPED_SWIGLU) /* so that values pass its limit */
        spec->alpha *= 4;
    if (spec->groups.scatters)
        suit_scatter(spec);
}

/* The library refuses some of these. */
static void draw_grouped_launch(struct config *config, const struct check_groups *groups)
{
    bool along_m = groups->axis == GEMMLET_AXIS_M, warpgroup = config->family == FAMILY_WARPGROUP;
    config->swap = !config->gated && (warpgroup && (along_m || groups->gathers) ? along_m : draw(0, 1));
    if (warpgroup && along_m && !groups->gathers && draw(0, 1))
        *(config->swap ? &config->cluster_m : &config->cluster_n) = 2;
    if (draw(0, 1))
        config->band = (int)draw(1, 20);
}

void draw_grouped(struct task *task, bool forced, bool large)
{
    enum arch_type type = draw_type();
    const struct built_in_line *line = forced ? draw_grouped_line(&type) : NULL;
    draw_grouped_for(task, line, type, draw(0, 2) != 0, large);
}

void draw_grouped_for(struct task *task, const struct built_in_line *line, enum arch_type type, bool along_m,
                      bool large)
{
    int64_t most = large ? sized(2000, 200) : sized(300, 100);
    int64_t count = min64(draw_length(1, sized(MOST_GROUPS, 12)), MOST_GROUPS); /* a length may round up */
    int64_t room = draw_group_sizes(task->group_sizes, count, 3 * most), side = draw_length(1, most);
    struct check_spec *spec = &task->spec;
    *spec = typed_spec(type, along_m ? room : side, draw_length(1, most), along_m ? side : room);
    spec->count = count;
    spec->seed = random_bits(&dice);
    spec->fill = draw(0, 1) ? CHECK_INTEGERS : CHECK_RANDOM;
    spec->groups.axis = along_m ? GEMMLET_AXIS_M : GEMMLET_AXIS_K;
    spec->groups.gathers = draw(0, 2) == 0;
    spec->groups.scatters = along_m && draw(0, 2) == 0;
    spec->groups.strays = draw(0, 1);
    draw_storage(spec, draw(0, 1) || (line && line->config.family == FAMILY_WARPGROUP));
    draw_epilogue(spec, line ? line->config.gated : draw(0, 4) == 0);
    if (!line)
        return;
    task->config = line->config;
    draw_grouped_launch(&task->config, &spec->groups);
    task->spelling = spell(&task->config);
}
