/* The search space, as a table of each family's ranges, and the legal kernels within it. */
#include "tools/tune/space.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/arithmetic.h"
#include "core/status.h"
#include "gemm/family/variant.h"
#include "gemm/module/kernels.h"
#include "gemm/problem/types.h"
#include "tools/tune/model.h"

/* The ranges may be generous, since variant_derive removes what is illegal. A parameter without one is as in
 * the family's first line of the catalogue. A tile's k is given in bytes. */
static const struct family_space {
    const char *name;
    struct choice usual[PIN_COUNT];
    unsigned loads, stores; /* bit p for each cache policy p that gives this family different code */
} families[] = {
    {"multistage",
     {[PIN_TILE] = {{{16, 256, DOUBLING}, {16, 256, DOUBLING}, {16, 256, DOUBLING}}},
      [PIN_WARPS] = {{{1, 8, DOUBLING}, {1, 8, DOUBLING}}},
      [PIN_STAGES] = {{{2, 6, 1}}},
      [PIN_TEAMS] = {{{1, 8, DOUBLING}}}},
     1 << ARCH_LOAD_DEFAULT | 1 << ARCH_LOAD_CA,
     1 << ARCH_STORE_DEFAULT | 1 << ARCH_STORE_CS},
    {"warpgroup",
     {[PIN_TILE] = {{{64, 256, 64}, {16, 256, 16}, {128, 256, 128}}},
      [PIN_WARPS] = {{{4, 12, 4}, {1, 1, 1}}},
      [PIN_STAGES] = {{{2, 16, 1}}},
      [PIN_TEAMS] = {{{1, 2, 1}}},
      [PIN_LEAN] = {{{0, 1, 1}}}},
     1 << ARCH_LOAD_DEFAULT | 1 << ARCH_LOAD_CS,
     1 << ARCH_STORE_DEFAULT | 1 << ARCH_STORE_CS},
    {"streaming",
     {[PIN_TILE] = {{{16, 128, DOUBLING}, {16, 64, DOUBLING}, {32, 512, DOUBLING}}},
      [PIN_WARPS] = {{{1, 16, DOUBLING}, {1, 1, 1}}},
      [PIN_STAGES] = {{{2, 2, 1}}},
      [PIN_TEAMS] = {{{1, 1, 1}}}},
     1 << ARCH_LOAD_DEFAULT | 1 << ARCH_LOAD_CS | 1 << ARCH_LOAD_NC | 1 << ARCH_LOAD_NO_ALLOCATE,
     1 << ARCH_STORE_DEFAULT},
    {"tiny",
     {[PIN_TILE] = {{{1, 4, DOUBLING}, {1, 8, DOUBLING}, {1, 256, DOUBLING}}},
      [PIN_WARPS] = {{{2, 8, DOUBLING}, {1, 1, 1}}},
      [PIN_STAGES] = {{{2, 8, DOUBLING}}},
      [PIN_TEAMS] = {{{1, 1, 1}}}},
     1 << ARCH_LOAD_DEFAULT | 1 << ARCH_LOAD_NO_ALLOCATE,
     1 << ARCH_STORE_DEFAULT | 1 << ARCH_STORE_CS},
    {"shallow",
     {[PIN_TILE] = {{{32, 256, DOUBLING}, {64, 512, DOUBLING}, {32, 128, DOUBLING}}},
      [PIN_WARPS] = {{{2, 8, DOUBLING}, {1, 1, 1}}},
      [PIN_STAGES] = {{{4, 16, DOUBLING}}},
      [PIN_TEAMS] = {{{1, 1, 1}}}},
     1 << ARCH_LOAD_DEFAULT,
     1 << ARCH_STORE_DEFAULT | 1 << ARCH_STORE_CS},
};

static const struct family_space *family_space(int family)
{
    for (size_t i = 0; i < COUNT_OF(families); i++)
        if (strcmp(families[i].name, family_name(family)) == 0)
            return &families[i];
    return NULL;
}

/* Stages are measured by their memory, so that a step to a larger tile brings fewer of them. */
static gemmlet_status locate(const struct space *space, const struct config *config, struct point *point)
{
    struct variant variant;
    if (config->limbs > 1 && !space->may_split)
        return FAIL(GEMMLET_ERROR_ARGUMENT, "limbs=%d needs type split, and no gate", config->limbs);
    TRY(variant_derive(config, space->device->target, space->type, true, true, &variant));
    if (variant.shared_bytes > space->device->arch->info.block_shared_bytes)
        return FAIL(GEMMLET_ERROR_UNSUPPORTED, "it needs %d bytes of shared memory, but a block of %s has %d",
                    variant.shared_bytes, space->device->arch->info.name,
                    space->device->arch->info.block_shared_bytes);
    int sizes[SPACE_AXES] = {config->tile_m,  config->tile_n, config->tile_k,          config->warps_m,
                             config->warps_n, config->teams,  variant.shared_bytes + 1};
    *point = (struct point){.config = *config,
                            .built_in = kernels_line(space->device, config, space->type) != NULL};
    for (int axis = 0; axis < SPACE_AXES; axis++)
        point->at[axis] = log2f((float)sizes[axis]);
    return GEMMLET_OK;
}

/* Kernels with limbs are a family apart, and so are lean ones and those with copiers, full, tensor or
 * dequant=2. */
static bool are_kin(const struct config *a, const struct config *b)
{
    return a->family == b->family && a->limbs == b->limbs && a->lean == b->lean && a->copiers == b->copiers &&
           a->full == b->full && a->tensor == b->tensor && a->dequant == b->dequant;
}

static float distance(const struct point *a, const struct point *b)
{
    float sum = 0;
    for (int axis = 0; axis < SPACE_AXES; axis++)
        sum += fabsf(a->at[axis] - b->at[axis]);
    return sum;
}

/* ---- Filling ---- */

/* Whether it has the space's scheduler and scaling. */
static bool is_of_kind(const struct space *space, const struct config *config)
{
    return config->grouped == space->grouped && (config->dequant > 0) == space->dequant &&
           config->scaled == space->scaled;
}

struct filling {
    struct space *space;
    bool built_in; /* which kind of kernel this pass adds */
    bool out_of_memory;
};

static void add_if_legal(void *context, const struct config *config)
{
    struct filling *filling = context;
    struct space *space = filling->space;
    struct point point;
    if (config->gated != space->gated || !is_of_kind(space, config) || config->carry != space->carry ||
        !pins_allow(space->pins, config, PIN_CLUSTER) || locate(space, config, &point) != GEMMLET_OK ||
        point.built_in != filling->built_in)
        return;
    if (space->count == space->capacity) {
        size_t capacity = 2 * space->capacity + 64;
        struct point *points = realloc(space->points, capacity * sizeof *points);
        filling->out_of_memory |= !points;
        if (!points)
            return;
        space->points = points;
        space->capacity = capacity;
    }
    space->points[space->count++] = point;
}

/* The family's first line for this type; else one with only the defaults, for the ranges to complete. */
static struct config family_example(const struct space *space, int family)
{
    const struct built_in_line *lines = space->device->lines;
    int count = space->device->line_count;
    struct config config = {0};
    if (config_parse("multistage:tile=64x64x64,warps=4x1,stages=2", &config) == GEMMLET_OK)
        config.family = family;
    for (int i = count; i-- > 0;)
        if (lines[i].config.family == family && (lines[i].types >> space->type & 1) &&
            is_of_kind(space, &lines[i].config) && (lines[i].config.limbs == 1 || space->may_split))
            config = lines[i].config;
    config.gated = space->gated;
    config.grouped = space->grouped;
    config.carry = space->carry;
    config.dequant = space->dequant;
    config.scaled = space->scaled;
    return config;
}

static void add_family(struct filling *filling, int family)
{
    const struct space *space = filling->space;
    struct config example = family_example(space, family);
    if (!family_space(family) || !pins_allow(space->pins, &example, PIN_TILE))
        return;
    struct family_space ranges = *family_space(family);
    struct range *k = &ranges.usual[PIN_TILE].parts[2];
    int bytes = arch_type_bytes(space->type);
    *k = (struct range){max64(k->first / bytes, 1), k->last / bytes,
                        k->step == DOUBLING ? DOUBLING : k->step / bytes};
    ranges.usual[PIN_LIMBS].parts[0] = (struct range){1, 1 + space->may_split, 1};
    ranges.usual[PIN_TENSOR].parts[0] = (struct range){0, example.tensor, 1}; /* where the catalogue has it */
    pins_walk(space->pins, ranges.usual, PIN_TILE, PIN_CLUSTER, example, add_if_legal, filling);
}

static void measure_novelty(struct space *space)
{
    const struct built_in_line *lines = space->device->lines;
    int count = space->device->line_count;
    for (struct point *point = space->points; point < space->points + space->count; point++)
        point->novelty = SPACE_AXES;
    for (int i = 0; i < count; i++) {
        struct point line;
        if (!(lines[i].types >> space->type & 1) || lines[i].config.gated != space->gated ||
            !is_of_kind(space, &lines[i].config) || locate(space, &lines[i].config, &line) != GEMMLET_OK)
            continue;
        for (struct point *point = space->points; point < space->points + space->count; point++)
            if (are_kin(&point->config, &line.config))
                point->novelty = fminf(point->novelty, distance(point, &line));
    }
}

struct probe {
    const struct space *space;
    bool legal;
};

static void probe_launch(void *context, const struct config *config)
{
    struct probe *probe = context;
    struct point point;
    probe->legal = probe->legal || locate(probe->space, config, &point) == GEMMLET_OK;
}

static bool has_legal_launch(const struct space *space)
{
    static const struct choice none[PIN_COUNT];
    struct probe probe = {space, false};
    for (size_t i = 0; i < space->count && !probe.legal; i++)
        pins_walk(space->pins, none, PIN_CLUSTER, PIN_COUNT, space->points[i].config, probe_launch, &probe);
    return probe.legal;
}

/* Judges one configuration that the pins allow, to have a constraint to name. */
static gemmlet_status refuse_pins(const struct space *space)
{
    struct config config = space->device->lines->config;
    struct point point;
    pins_impose(space->pins, &config);
    config = space->count ? space->points[0].config : family_example(space, config.family);
    config.tensor = 0; /* unless it is pinned, it is never the cause */
    pins_impose(space->pins, &config);
    const char *type = kernel_type_name(space->type), *kind = space->gated ? "gated " : "";
    const char *groups = space->grouped ? "grouped " : "";
    if (locate(space, &config, &point) == GEMMLET_OK)
        return FAIL(GEMMLET_ERROR_ARGUMENT,
                    "no built-in %s%s%s kernel has those parameters; 'gemmlet configs' lists them", groups,
                    kind, type);
    return FAIL(GEMMLET_ERROR_ARGUMENT, "no legal %s%s%s configuration has those parameters. For example, %s",
                groups, kind, type, gemmlet_last_error());
}

gemmlet_status space_fill(struct space *space)
{
    const struct built_in_line *lines = space->device->lines;
    int count = space->device->line_count;
    struct filling filling = {space, true, false};
    for (int i = 0; i < count; i++)
        add_if_legal(&filling, &lines[i].config);
    filling.built_in = false;
    for (int family = 1; family < FAMILY_PACK && !space->catalogue_only; family++)
        add_family(&filling, family);
    if (filling.out_of_memory)
        return FAIL(GEMMLET_ERROR_MEMORY, "no host memory for over %zu kernels", space->count);
    measure_novelty(space);
    return has_legal_launch(space) ? GEMMLET_OK : refuse_pins(space);
}

void space_free(struct space *space)
{
    free(space->points);
    *space = (struct space){0};
}

/* ---- Neighbours ---- */

static const struct point *nearest(const struct space *space, const struct point *from, int axis,
                                   float direction)
{
    const struct point *best = NULL;
    float least = INFINITY;
    for (const struct point *to = space->points; to < space->points + space->count; to++) {
        if (!are_kin(&to->config, &from->config) || (to->at[axis] - from->at[axis]) * direction <= 0)
            continue;
        /* The last axis is there to change the stages, so it keeps all the others. */
        if (axis == SPACE_AXES - 1 && distance(from, to) > fabsf(to->at[axis] - from->at[axis]))
            continue;
        if (distance(from, to) < least) {
            least = distance(from, to);
            best = to;
        }
    }
    return best;
}

static void visit_policies(struct config *config, int *policy, unsigned choices, config_visitor *visit,
                           void *context)
{
    int own = *policy;
    for (*policy = 0; choices >> *policy; ++*policy)
        if ((choices >> *policy & 1) && *policy != own)
            visit(context, config);
    *policy = own;
}

void space_neighbours(const struct space *space, const struct config *config, config_visitor *visit,
                      void *context)
{
    struct point from;
    if (locate(space, config, &from) != GEMMLET_OK)
        return;
    for (int side = 0; side < 2 * SPACE_AXES; side++) {
        const struct point *to = nearest(space, &from, side / 2, side % 2 ? 1 : -1);
        if (!to)
            continue;
        struct config next = *config;
        next.width = 0;
        memcpy(&next, &to->config,
               to->built_in ? offsetof(struct config, cluster_m) : offsetof(struct config, load_a));
        visit(context, &next);
    }
    const struct family_space *family = family_space(config->family);
    if (!family || space->catalogue_only)
        return;
    struct config next = *config;
    visit_policies(&next, &next.load_a, family->loads, visit, context);
    visit_policies(&next, &next.load_b, family->loads, visit, context);
    visit_policies(&next, &next.store_c, family->stores, visit, context);
}
