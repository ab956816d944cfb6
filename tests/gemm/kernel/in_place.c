/* Inputs that a kernel rounds or transposes on their way in, and TF32 on f32's kernels. None needs scratch
 * memory. */
#include "gemm/family/variant.h"
#include "gemm/module/kernels.h"
#include "tests/support/suite/suite.h"
#include "tools/common/catalogue.h"

static struct config own_config(void)
{
    return device->lines[this_test->variation].config;
}

/* Of real numbers, with several tiles of k and an edge on every side. Sides are multiples of `step`. */
static struct check_spec edged_spec(const struct config *c, int layouts, int64_t step)
{
    int64_t m = round_up(draw(c->tile_m + 1, 2L * c->tile_m), step),
            n = round_up(draw(c->tile_n + 1, 2L * c->tile_n), step);
    struct check_spec spec = typed_spec(this_test->type, m, n, draw(3, 5) * c->tile_k + draw(0, c->tile_k));
    spec.a.layout = layouts & 1 ? GEMMLET_COL_MAJOR : GEMMLET_ROW_MAJOR;
    spec.b.layout = layouts & 2 ? GEMMLET_COL_MAJOR : GEMMLET_ROW_MAJOR;
    spec.fill = CHECK_RANDOM;
    spec.count = draw(0, 2) ? 1 : 2;
    return spec;
}

static void run_in_place(const struct config *config, const struct check_spec *spec)
{
    struct config_text spelling = spell(config);
    check_product(spec, (struct call){.config = spelling.text, .flags = GEMMLET_NO_SCRATCH});
}

static void rounds_f32(void)
{
    struct config config = own_config();
    for (int i = 0; i < 8; i++) {
        bool in_b = draw(0, 1);
        config.swap = config.family == FAMILY_TINY ? in_b : (int)draw(0, 1);
        struct check_spec spec = edged_spec(&config, i % 4, i / 4 ? 1 : 8);
        (in_b ? &spec.b : &spec.a)->type = GEMMLET_F32;
        align_spec(&spec, i / 4 ? draw(0, ALIGNMENTS - 1) : ALIGNED, ALIGNED);
        spec.batch = draw(0, 3) ? CHECK_STRIDED : CHECK_POINTERS;
        if (device->lines[this_test->variation].general || spec.batch == CHECK_STRIDED)
            run_in_place(&config, &spec);
    }
}

/* A tight matrix ends its allocation, so a word that is read past its edge faults. */
static void transposes_bytes(void)
{
    static const int transposed[] = {0, 1, 3};
    struct config config = own_config();
    for (int i = 0; i < 6; i++) {
        config.swap = (int)draw(0, 1);
        struct check_spec spec = edged_spec(&config, transposed[i % 3], i / 3 ? 2 : 4);
        align_spec(&spec, i / 3 ? ALIGNED : TIGHT, ALIGNED);
        run_in_place(&config, &spec);
    }
}

static void has_the_bits_of_f32(void)
{
    struct config config = own_config();
    struct check_spec spec = edged_spec(&config, (int)draw(0, 3), 1);
    struct check *check = make_check(&spec);
    uint64_t hashes[2];
    for (config.full = 0; config.full < 2; config.full++) {
        struct config_text spelling = spell(&config);
        gemmlet_args args = check_args(check);
        args.precision = config.full ? GEMMLET_PRECISION_TF32 : GEMMLET_PRECISION_FULL;
        args.config = spelling.text;
        note("%s", spelling.text);
        MUST(check_reset(check));
        MUST(enqueue_spec(device, &spec, &args));
        hashes[config.full] = hash_output(&args, spec.count);
        check_result(check, false);
    }
    assert_int_equal(hashes[0], hashes[1]);
    check_destroy(check);
}

void add_in_place_tests(void)
{
    for (int i = 0; i < device->line_count; i++)
        for (enum arch_type type = ARCH_F16; type <= ARCH_TF32; type++) {
            const struct config *c = &device->lines[i].config;
            struct variant v;
            if (!(device->lines[i].types >> type & 1) || c->gated || !is_dense(c) ||
                variant_derive(c, device->target, type, true, true, &v) != GEMMLET_OK)
                continue;
            bool has_bytes = c->family == FAMILY_MULTISTAGE && element_size(&v) == 1;
            if (!v.rounds && !has_bytes && !c->full)
                continue;
            struct test *test = add_test(v.rounds    ? rounds_f32
                                         : has_bytes ? transposes_bytes
                                                     : has_the_bits_of_f32,
                                         "in_place/%s/%s", spell(c).text, kernel_type_name(type));
            test->type = type;
            test->variation = i;
        }
}
