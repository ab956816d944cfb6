/* Grouped products against their dense twins: on each grouped line of the catalogue, and as they are planned.
 */
#include <string.h>

#include "gemm/family/variant.h"
#include "tests/gemm/kernel/twins.h"
#include "tools/common/catalogue.h"

static struct grouping draw_grouping(enum arch_type type, gemmlet_axis axis, int64_t side, int64_t other)
{
    struct grouping g = {typed_spec(type, side, other, side), axis, .aligned = draw(0, 1)};
    g.spec.a.layout = draw_layout();
    g.spec.b.layout = draw_layout();
    g.spec.c.layout = draw(0, 2) ? GEMMLET_ROW_MAJOR : GEMMLET_COL_MAJOR;
    g.spec.c.type = draw(0, 3) || type == ARCH_F64 ? g.spec.c.type : GEMMLET_F32;
    g.spec.beta = draw(0, 3) ? 0 : -2;
    g.gathers = draw(0, 2) == 0;
    g.scatters = axis == GEMMLET_AXIS_M && draw(0, 2) == 0;
    return g;
}

/* Once the ends are drawn. An index picks rows that are lines. */
static void finish(struct grouping *g, unsigned terms)
{
    if (g->gathers)
        (g->axis == GEMMLET_AXIS_M ? &g->spec.a : &g->spec.b)->layout = GEMMLET_ROW_MAJOR;
    add_terms(&g->spec, terms & ~(unsigned)(WITH_DEVICE_ALPHA | WITH_DEVICE_BETA));
    if (g->spec.derivative_at.home)
        memset(&g->spec.derivative_at, 0, sizeof g->spec.derivative_at);
    if (g->spec.c.type == GEMMLET_I32)
        g->spec.alpha = 3;
}

static unsigned some_terms(void)
{
    return draw(0, 2) == 0 ? 0 : draw_terms() & (draw(0, 1) ? LINEAR_TERMS : UNGATED_TERMS);
}

/* ---- Each line ---- */

/* Makes it a product that TMA can read, and draws how the kernel is launched. */
static void suit_warpgroup(struct grouping *g, struct config *config, enum arch_type type)
{
    bool along_m = g->axis == GEMMLET_AXIS_M;
    g->aligned = true;
    g->gathers &= along_m || config->tile_n % 64 == 0;
    g->spec.a.layout = along_m ? GEMMLET_ROW_MAJOR : GEMMLET_COL_MAJOR;
    g->spec.b.layout = !along_m                     ? GEMMLET_ROW_MAJOR
                       : arch_type_bytes(type) == 2 ? g->spec.b.layout
                                                    : GEMMLET_COL_MAJOR;
    config->swap = along_m ? !config->gated : !g->gathers && draw(0, 1);
    if (g->gathers || draw(0, 1))
        *(along_m ? &g->spec.k : &g->spec.n) = round_up(along_m ? g->spec.k : g->spec.n, 16);
    /* A cluster shares the tokens, or beside a gather the weights. Along k, both are tokens. */
    bool along_n = g->gathers ? !config->gated : along_m ? config->gated : draw(0, 1);
    *(along_n ? &config->cluster_n : &config->cluster_m) = (int)draw(1, 2);
}

static void line_is_right(void)
{
    enum arch_type type = this_test->type;
    for (int round = 0; round < sized(20, 10); round++) {
        struct config config = line_config(this_test->line);
        bool uses_tma = config.family == FAMILY_WARPGROUP;
        bool along_k = round % 3 == 2 && (!uses_tma || (arch_type_bytes(type) == 2 && !config.gated));
        int64_t tile = uses_tma && !config.gated ? config.tile_n : config.tile_m;
        int64_t depth = draw(1, (int64_t)config.tile_k * (round % 4 ? sized(6, 2) : config.stages + 5));
        struct grouping g = draw_grouping(type, along_k ? GEMMLET_AXIS_K : GEMMLET_AXIS_M,
                                          along_k ? draw(2, 5L * config.tile_m / 2) : max64(depth, 2),
                                          draw(2, sized(600, round % 4 ? 150 : 40)));
        if (uses_tma)
            suit_warpgroup(&g, &config, type);
        config.band = (int)draw(1, 3);
        g.sm_limit = uses_tma ? 2 * draw(0, 2) : 0; /* so that blocks take several tiles */
        draw_ends(&g, draw(1, sized(16, 5)), along_k ? depth : sized(3, 2) * tile + 8);
        g.spec.m = max64(g.spec.m, 2);
        g.spec.k = max64(g.spec.k, 2);
        finish(&g, (round == 1 ? UNGATED_TERMS : some_terms()) | (config.gated ? WITH_GATE : 0));
        if (!this_test->line->general) {
            keep_linear(&g.spec);
            g.spec.beta = 0;
            if (along_k) /* the linear epilogue does not scale empty groups */
                g.spec.scale_m = g.spec.scale_n = (struct check_vector){0};
        }
        struct config_text text = spell(&config);
        g.config = text.text;
        check_grouping(&g);
    }
}

/* ---- The planner's choice ---- */

static void any_product_is_served(void)
{
    for (int round = 0; round < sized(48, 24); round++) {
        bool along_k = round % 3 == 2;
        struct grouping g = draw_grouping(this_test->type, along_k ? GEMMLET_AXIS_K : GEMMLET_AXIS_M,
                                          draw_length(1, sized(700, 100)), draw_length(1, sized(700, 100)));
        draw_ends(&g, draw_length(1, sized(100, 8)), draw_length(1, sized(500, 80)));
        finish(&g, some_terms() | (round % 4 == 3 ? WITH_GATE : 0));
        g.spec.activation = g.spec.b2.type && !g.spec.derivative_at.type && draw(0, 1)
                                ? GEMMLET_ACTIVATION_CLAMPED_SWIGLU
                                : g.spec.activation;
        g.spec.alpha = draw(0, 11) ? g.spec.alpha : 0;
        check_grouping(&g);
    }
}

/* More than the kernel that lists them takes in one round. */
static void hundreds_of_groups(void)
{
    for (int round = 0; round < 4; round++) {
        struct grouping g = draw_grouping(ARCH_F16, round % 2 ? GEMMLET_AXIS_K : GEMMLET_AXIS_M, 16, 24);
        draw_ends(&g, round < 2 ? draw(513, MOST_GROUPS) : draw(256, 257), 3);
        finish(&g, 0);
        check_grouping(&g);
    }
}

/* Every buffer ends with its last element, so the emulator or memcheck sees any access past it. */
static void wild_ends_stay_inside(void)
{
    for (int round = 0; round < sized(60, 16); round++) {
        struct grouping g = draw_grouping(ARCH_BF16, round % 2 ? GEMMLET_AXIS_K : GEMMLET_AXIS_M, 64, 48);
        draw_ends(&g, draw(2, 9), 70);
        int32_t room = (int32_t)(round % 2 ? g.spec.k : g.spec.m);
        for (int wild = 0; wild < 2; wild++) {
            const int32_t ends[] = {
                -1, INT32_MIN, INT32_MAX, room + 1, (int32_t)draw(0, room), (int32_t)draw(0, room)};
            g.ends[draw(0, g.spec.count - 1)] = DRAW(ends);
        }
        if (round % 4 < 2) { /* as TMA reads them */
            g.aligned = true;
            g.spec.a.layout = round % 2 ? GEMMLET_COL_MAJOR : GEMMLET_ROW_MAJOR;
            g.spec.b.layout = GEMMLET_ROW_MAJOR;
        }
        finish(&g, 0);
        check_grouping(&g);
    }
}

void add_group_tests(void)
{
    for (const struct catalogue_line *line = catalogue; line < catalogue + catalogue_size; line++)
        for (enum arch_type type = ARCH_F16; type <= ARCH_TF32; type++)
            if (catalogue_serves(line, device->target, type) && line_config(line).grouped &&
                !line_config(line).dequant && !line_config(line).scaled) {
                struct test *test =
                    add_test(line_is_right, "groups/line/%s/%s", line->config, kernel_type_name(type));
                test->line = line;
                test->type = type;
            }
    ADD_TYPED_TESTS("groups", any_product_is_served);
    ADD_TEST("groups", hundreds_of_groups);
    ADD_TEST("groups", wild_ends_stay_inside);
}
