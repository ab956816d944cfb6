/* Checks products with forced configurations. */
#include "gemm/module/kernels.h"
#include "tests/support/suite/suite.h"

static void check_config(struct check *check, const struct check_spec *spec, struct call call,
                         const struct config *config)
{
    struct config_text spelling = spell(config);
    call.config = spelling.text;
    MUST(check_reset(check));
    run_check(check, spec, call);
}

void check_every_way(const struct check_spec *spec, struct call call, bool split)
{
    struct check *check = make_check(spec);
    run_check(check, spec, call);
    struct config configs[MAX_FAMILIES], clusters[MAX_CLUSTER_SHAPES];
    for (int i = 0, count = configs_for(spec, configs); i < count; i++) {
        check_config(check, spec, call, &configs[i]);
        for (int parts = 2; split && !is_unsplittable(&configs[i]) && parts <= 8; parts += emulated ? 5 : 1) {
            struct config config = configs[i];
            config.split = parts;
            check_config(check, spec, call, &config);
            /* The first clusters lie along k. */
            if (cluster_configs(&configs[i], kernel_type(spec), clusters) >= parts)
                check_config(check, spec, call, &clusters[parts - 1]);
        }
    }
    check_destroy(check);
}

struct launches draw_launches(const struct check_spec *spec)
{
    struct launches launches = {.count = 1};
    struct config configs[MAX_FAMILIES], clusters[MAX_CLUSTER_SHAPES];
    for (int i = 0, families = configs_for(spec, configs); i < families; i++) {
        struct config config = configs[i];
        launches.spellings[launches.count++] = spell(&config);
        if (!config.gated) {
            config.swap = 1;
            launches.spellings[launches.count++] = spell(&config);
            config.swap = (int)draw(0, 1);
        }
        int along_k = cluster_configs(&config, kernel_type(spec), clusters);
        while (along_k > 1 && clusters[along_k - 1].cluster_m * clusters[along_k - 1].cluster_n > 1)
            along_k--;
        if (along_k > 1)
            launches.spellings[launches.count++] = spell(&clusters[draw(1, min64(along_k - 1, sized(7, 2)))]);
        config.split = (int)draw(2, sized(5, 3));
        if (!is_unsplittable(&config))
            launches.spellings[launches.count++] = spell(&config);
    }
    return launches;
}

const char *take_launch(const struct launches *launches, int index)
{
    note("%s", index > 0 ? launches->spellings[index].text : "planned");
    return index > 0 ? launches->spellings[index].text : NULL;
}

void check_launches(const struct check_spec *spec)
{
    struct check *check = make_check(spec);
    struct launches launches = draw_launches(spec);
    for (int i = 0; i < launches.count; i++) {
        MUST(i > 0 ? check_reset(check) : GEMMLET_OK);
        run_check(check, spec, (struct call){.config = take_launch(&launches, i)});
    }
    check_destroy(check);
}

static bool may_need_scratch(const struct config *config, const struct check_spec *spec)
{
    enum arch_type type = kernel_type(spec);
    bool k_major = spec->a.layout == GEMMLET_ROW_MAJOR && spec->b.layout == GEMMLET_COL_MAJOR;
    bool rearranges = !keeps_order_of_k(config) || config->full;
    bool turns = !k_major && ((!rearranges && (arch_type_bytes(type) == 1 || type == ARCH_TF32)) ||
                              (config->gated && config->family != FAMILY_WARPGROUP));
    bool aligned = is_aligned(&spec->a, spec->m, spec->k) && is_aligned(&spec->b, spec->k, spec->n) &&
                   (!spec->b2.type || is_aligned(&spec->b2, spec->k, spec->n)) &&
                   spec->batch == CHECK_STRIDED;
    bool packs = (config->family == FAMILY_WARPGROUP && !config->copiers) || config->pack;
    return config->split > 1 || config->limbs > 1 ||
           (config->pack && (type == ARCH_F32 || config->full) && !config->tensor && k_major) ||
           gemmlet_type_size(spec->a.type) != gemmlet_type_size(spec->b.type) ||
           (turns && config->family == FAMILY_STREAMING) || (packs && (turns || !aligned));
}

void check_with(const struct config *config, const struct check_spec *given, struct call call)
{
    const struct built_in_line *line = kernels_line(device, config, kernel_type(given));
    struct check_spec served = *given, *spec = &served;
    if (line && !line->general && !call.prepare && config->lean)
        keep_usual(spec, config->swap);
    else if (line && !line->general && !call.prepare)
        keep_linear(spec);
    struct config_text spelling = spell(config);
    call.config = spelling.text;
    if (may_need_scratch(config, spec))
        call.workspace = draw(0, 1);
    else if (draw(0, 1))
        call.flags |= GEMMLET_NO_SCRATCH;
    check_product(spec, call);
}

void check_forced(const struct config *config, enum arch_type type, int64_t m, int64_t n, int64_t k,
                  const int traits[TRAITS])
{
    struct check_spec spec = forced_spec(config, type, m, n, k, traits);
    check_with(config, &spec, (struct call){0});
}

void check_few_tiles(const struct config *config, enum arch_type type)
{
    struct check_spec spec = few_tiles_spec(config, type);
    check_with(config, &spec, (struct call){0});
}

void check_waves(const struct config *config, enum arch_type type)
{
    struct check_spec spec = waves_spec(config, type);
    check_with(config, &spec, (struct call){0});
}

void check_panels(enum arch_type type, void (*change)(struct check_spec *spec))
{
    int traits[TRAITS];
    draw_traits(traits);
    int64_t least = sized(520, 260), most = sized(700, 300);
    struct check_spec spec =
        spec_with_traits(type, draw(least, most), draw(least, most), draw(20, 40), traits, false);
    change(&spec);
    spec.a.offset = spec.b.offset = 1;
    struct check *check = make_check(&spec);
    struct config configs[MAX_FAMILIES];
    for (int i = 0, families = configs_for(&spec, configs); i < families; i++) {
        configs[i].pack = configs[i].family != FAMILY_WARPGROUP && configs[i].limbs == 1;
        configs[i].swap |= !configs[i].gated && draw(0, 2) == 0;
        struct config_text spelling = spell(&configs[i]);
        gemmlet_args args = check_args(check);
        args.config = spelling.text;
        size_t wanted;
        note("preparing %s", spelling.text);
        MUST(gemmlet_prepare(device, spec.count, &args, &wanted));
        assert_true(wanted > 0);
        MUST(check_reset(check));
        run_check(check, &spec,
                  (struct call){.config = spelling.text,
                                .workspace = true,
                                .withheld = wanted / 100 * (size_t)draw(10, 50)});
    }
    check_destroy(check);
}
