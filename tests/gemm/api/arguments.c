/* Wrong calls: each is refused, leaves C alone, and has a message with the argument, its value and the limit.
 */
#include "core/number.h"
#include "tests/support/suite/suite.h"

/* Row-major entries of 24 x 256 x 40 in f16. */
static struct check *check;

static void make_fixture(int64_t count)
{
    struct check_spec spec = plain_spec(GEMMLET_F16, 24, 256, 40);
    spec.count = count;
    check = make_check(&spec);
}

/* Applies `change` to the right call's `args` and `count`. */
#define REFUSED_AS(status, words, change)                  \
    do {                                                   \
        gemmlet_args args = check_args(check);             \
        int64_t count = 2;                                 \
        change;                                            \
        note("%s", #change);                               \
        check_refusal(check, count, &args, status, words); \
    } while (0)
#define REFUSED(words, ...) REFUSED_AS(GEMMLET_ERROR_ARGUMENT, words, (__VA_ARGS__))

static void negative_sizes(void)
{
    make_fixture(2);
    REFUSED("m -1", args.m = -1);
    REFUSED("n -22", args.n = -22);
    REFUSED("k -9223372036854775808", args.k = INT64_MIN);
    REFUSED("count -3", count = -3);
    REFUSED("n -1", args.m = 0, args.n = -1);
    REFUSED("a.ld -40", args.a.ld = -40);
    REFUSED("b.ld -256", args.b.ld = -256);
    REFUSED("c.ld -256", args.c.ld = -256);
    REFUSED("a.stride -960", args.a.stride = -960);
    REFUSED("b.stride -8", args.b.stride = -8);
    REFUSED("c.stride -6144", args.c.stride = -6144);
    check_destroy(check);
}

static void sizes_that_overflow(void)
{
    make_fixture(2);
    REFUSED("C, m 4611686018427387904 overflows", args.m = 1LL << 62);
    REFUSED("A, k 9223372036854775807 overflows", args.k = INT64_MAX, args.a.ld = 0);
    REFUSED("C, m n 4294967296 overflows", args.m = args.n = 1LL << 32, args.b.ld = args.c.ld = 0, count = 1);
    REFUSED("count 4611686018427387904 overflows", count = 1LL << 62);
    REFUSED("a.ld 2305843009213693952", args.a.ld = 1LL << 61);
    REFUSED("c.ld 9223372036854775807", args.c.ld = INT64_MAX);
    REFUSED("b.stride 4611686018427387904", args.b.stride = 1LL << 62);
    check_destroy(check);
}

static void short_leading_dimensions(void)
{
    make_fixture(2);
    REFUSED("c.ld 128 256", args.c.ld = 128);
    REFUSED("a.ld 39 40", args.a.ld = 39);
    REFUSED("b.ld 255 256", args.b.ld = 255);
    REFUSED("a.ld 23 24", args.a.layout = GEMMLET_COL_MAJOR, args.a.ld = 23);
    REFUSED("b.ld 39 40", args.b.layout = GEMMLET_COL_MAJOR, args.b.ld = 39);
    REFUSED("c.ld 23 24", args.c.layout = GEMMLET_COL_MAJOR, args.c.ld = 23);
    REFUSED("a.ld 39 40", args.c.layout = GEMMLET_COL_MAJOR, args.c.ld = 24, args.a.ld = 39);
    check_destroy(check);
}

/* One row and one column of the product, with every matrix that has a single line given an ld of 1. */
static void unused_leading_dimensions(void)
{
    for (int by_rows = 0; by_rows < 2; by_rows++) {
        struct check_spec spec = plain_spec(GEMMLET_F16, by_rows ? 1 : 64, by_rows ? 64 : 1, 40);
        spec.a.layout = spec.b.layout = spec.c.layout = by_rows ? GEMMLET_ROW_MAJOR : GEMMLET_COL_MAJOR;
        spec.beta = 1;
        spec.activation = GEMMLET_ACTIVATION_RELU;
        spec.addend = spec.save_z = spec.derivative_at = spec.c;
        check = make_check(&spec);
        const int64_t values[] = {1, 39, INT64_MAX};
        for (size_t i = 0; i < COUNT_OF(values); i++) {
            gemmlet_args args = check_args(check);
            args.c.ld = args.addend.ld = args.save_z.ld = args.derivative_at.ld = values[i];
            args.c.stride = args.a.stride = args.b.stride = values[i];
            (by_rows ? &args.a : &args.b)->ld = values[i];
            note("%s, with ld and stride %lld", by_rows ? "a row" : "a column", (long long)values[i]);
            MUST(check_reset(check));
            MUST(gemmlet_gemm(device, 1, 1, &args));
            check_result(check, false);
        }
        check_destroy(check);
    }
    make_fixture(2);
    REFUSED("c.ld -1", args.m = 1, args.c.ld = -1);
    gemmlet_args empty = check_args(check);
    empty.m = empty.k = 0;
    empty.b.ld = empty.c.ld = 1;
    MUST(gemmlet_gemm(device, 1, 0, &empty));
    check_destroy(check);
}

/* A tight vector's elements are the same in either layout. */
static void a_vector_is_updated_in_place_in_either_layout(void)
{
    struct check_spec spec = plain_spec(GEMMLET_F16, 1, 64, 40);
    spec.beta = 1;
    check = make_check(&spec);
    gemmlet_args args = check_args(check);
    args.addend = (gemmlet_input){args.c.data, GEMMLET_F16, GEMMLET_COL_MAJOR, 1, 0};
    MUST(gemmlet_gemm(device, 1, 1, &args));
    check_result(check, false);
    args.n = 32, args.addend.ld = 2;
    assert_int_equal(gemmlet_gemm(device, 1, 1, &args), GEMMLET_ERROR_ARGUMENT);
    check_message("overlap addend");
    check_destroy(check);
}

/* NOLINTBEGIN(clang-analyzer-optin.core.EnumCastOutOfRange): wrong values are the point */
static void unknown_values(void)
{
    make_fixture(2);
    REFUSED("a.type 0", args.a.type = 0);
    REFUSED("b.type 99", args.b.type = 99);
    REFUSED("c.type", args.c.type = (gemmlet_type)-1);
    REFUSED("a.layout 0", args.a.layout = 0);
    REFUSED("b.layout 103", args.b.layout = 103);
    REFUSED("c.layout 1", args.c.layout = 1);
    REFUSED("precision 7", args.precision = 7);
    REFUSED("flags", args.flags = 1U << 31);
    REFUSED("flags", args.flags = 1U << 20 | GEMMLET_NO_SCRATCH);
    check_destroy(check);
}
/* NOLINTEND(clang-analyzer-optin.core.EnumCastOutOfRange) */

static void types_that_do_not_go_together(void)
{
    make_fixture(2);
    REFUSED_AS(GEMMLET_OK, "f16 bf16", args.b.type = GEMMLET_BF16);
    REFUSED_AS(GEMMLET_OK, "f16 bf16", args.c.type = GEMMLET_BF16);
    REFUSED_AS(GEMMLET_OK, "f16 f64", (args.c.type = GEMMLET_F64, args.m = 2, count = 1));
    REFUSED_AS(GEMMLET_OK, "f16 i32", (args.c.type = GEMMLET_I32, args.m = 2, count = 1));
    check_destroy(check);
}

#define NOT_SERVED(words, ...) REFUSED_AS(GEMMLET_ERROR_UNSUPPORTED, words, (__VA_ARGS__))
#define TYPES(x, y, z) args.a.type = GEMMLET_##x, args.b.type = GEMMLET_##y, args.c.type = GEMMLET_##z

/* The manual's table. */
static bool go_together(gemmlet_type a, gemmlet_type b, gemmlet_type c, bool rounding)
{
    if (rounding && (a == GEMMLET_F32 || b == GEMMLET_F32) && min64(a, b) <= GEMMLET_BF16)
        a = b = (gemmlet_type)min64(a, b);
    if (a >= GEMMLET_E4M3 && b >= GEMMLET_E4M3)
        return c <= GEMMLET_F32;
    if (a == GEMMLET_I8 && b == GEMMLET_I8)
        return c <= GEMMLET_F32 || c == GEMMLET_I32;
    return a == b && a <= GEMMLET_F64 && (c == a || (c == GEMMLET_F32 && a < c));
}

static void every_other_mixture_is_refused_by_name(void)
{
    for (int i = 0; i < 2 * 8 * 8 * 8; i++) {
        gemmlet_args args = {.a = {.type = GEMMLET_F16 + i % 8, .layout = GEMMLET_ROW_MAJOR},
                             .b = {.type = GEMMLET_F16 + i / 8 % 8, .layout = GEMMLET_ROW_MAJOR},
                             .c = {.type = GEMMLET_F16 + i / 64 % 8, .layout = GEMMLET_ROW_MAJOR},
                             .flags = i / 512 ? GEMMLET_ROUND_INPUT : 0};
        const char *a = number_type_name(args.a.type), *b = number_type_name(args.b.type);
        const char *c = number_type_name(args.c.type);
        note("%s and %s to %s, flags %u", a, b, c, args.flags);
        bool allowed = go_together(args.a.type, args.b.type, args.c.type, args.flags);
        gemmlet_status status = gemmlet_gemm(device, 1, 0, &args); /* empty, so that no target matters */
        if (status != (allowed ? GEMMLET_OK : GEMMLET_ERROR_UNSUPPORTED))
            fault("the status is \"%s\"", gemmlet_status_string(status));
        for (int output = GEMMLET_F16; !allowed && output <= GEMMLET_E5M2 + 1; output++)
            if (output > GEMMLET_E5M2) {
                check_message(a);
                check_message(b);
            } else if (go_together(args.a.type, args.b.type, (gemmlet_type)output, args.flags)) {
                check_message("c.type");
                check_message(c);
                break;
            }
    }
}

/* Every term of the epilogue, in f16 but for the scales. */
static void make_full_fixture(enum check_batch batch)
{
    struct check_spec spec = plain_spec(GEMMLET_F16, 24, 256, 40);
    spec.count = 2;
    spec.batch = batch;
    spec.beta = 1;
    spec.device_alpha = spec.device_beta = true;
    spec.activation = GEMMLET_ACTIVATION_SILU;
    spec.b2 = spec.addend = spec.save_z = spec.derivative_at = spec.c;
    spec.scale_m.type = spec.scale_n.type = spec.scale_n2.type = GEMMLET_F32;
    spec.bias_m.type = spec.bias_n.type = spec.bias_n2.type = GEMMLET_F16;
    check = make_check(&spec);
    run_check(check, &spec, (struct call){0});
    MUST(check_reset(check));
}

static void types_of_the_epilogue(void)
{
    make_full_fixture(CHECK_STRIDED);
    NOT_SERVED("scale_m.type f16 f32", args.scale_m.type = GEMMLET_F16);
    NOT_SERVED("scale_n.type f64 f32", args.scale_n.type = GEMMLET_F64);
    NOT_SERVED("scale_n2.type bf16 f32", args.scale_n2.type = GEMMLET_BF16);
    NOT_SERVED("bias_m.type bf16 f16 f32", args.bias_m.type = GEMMLET_BF16);
    NOT_SERVED("bias_n.type i32", args.bias_n.type = GEMMLET_I32);
    NOT_SERVED("bias_n2.type f64", args.bias_n2.type = GEMMLET_F64);
    NOT_SERVED("addend.type i8", args.addend.type = GEMMLET_I8);
    NOT_SERVED("save_z.type e4m3", args.save_z.type = GEMMLET_E4M3);
    NOT_SERVED("derivative_at.type f64", args.derivative_at.type = GEMMLET_F64);
    NOT_SERVED("b2.type bf16 f16", args.b2.type = GEMMLET_BF16);
    check_destroy(check);

    make_fixture(2);
    NOT_SERVED("f32 f16 GEMMLET_ROUND_INPUT", TYPES(F32, F16, F16));
    NOT_SERVED("scale_m i32", TYPES(I8, I8, I32), args.scale_m.type = GEMMLET_F32);
    NOT_SERVED("bias_n f32 i32", TYPES(I8, I8, I32), args.bias_n.type = GEMMLET_F32);
    NOT_SERVED("i32 ReLU", TYPES(I8, I8, I32), args.activation = GEMMLET_ACTIVATION_SILU);
    NOT_SERVED("i32 b2", TYPES(I8, I8, I32), args.b2 = args.b);
    NOT_SERVED("i32 own", TYPES(I8, I8, I32), args.epilogue_name = "any");

    gemmlet_args args = check_args(check);
    TYPES(I8, I8, I32);
    note("scalars for a C of i32");
    assert_int_equal(gemmlet_gemm(device, 0.5, 0, &args), GEMMLET_ERROR_ARGUMENT);
    check_message("alpha 0.5 i32");
    assert_int_equal(gemmlet_gemm(device, 1, 0x1p31, &args), GEMMLET_ERROR_ARGUMENT);
    check_message("beta 2147483648");
    assert_int_equal(gemmlet_gemm(device, NAN, 0, &args), GEMMLET_ERROR_ARGUMENT);
    check_message("alpha nan");
    check_destroy(check);
}

/* NOLINTBEGIN(clang-analyzer-optin.core.EnumCastOutOfRange): wrong values are the point */
static void fields_of_the_epilogue(void)
{
    make_full_fixture(CHECK_STRIDED);
    REFUSED("scale_m.type 0", args.scale_m.type = 0);
    REFUSED("scale_n.type 0", args.scale_n.type = 0);
    REFUSED("scale_n2.type 0", args.scale_n2.type = 0);
    REFUSED("bias_m.type 0", args.bias_m.type = 0);
    REFUSED("bias_n.type 0", args.bias_n.type = 0);
    REFUSED("bias_n2.type 0", args.bias_n2.type = 0);
    REFUSED("addend.type 0", args.addend.type = 0);
    REFUSED("save_z.type 0", args.save_z.type = 0);
    REFUSED("derivative_at.type 0", args.derivative_at.type = 0);
    REFUSED("b2.type 0", args.b2.type = 0);
    REFUSED("addend.layout 0", args.addend.layout = 0);
    REFUSED("save_z.ld 255 256", args.save_z.ld = 255);
    REFUSED("derivative_at.ld 23 24", args.derivative_at.layout = GEMMLET_COL_MAJOR,
            args.derivative_at.ld = 23);
    REFUSED("b2.ld 100 256", args.b2.ld = 100);
    REFUSED("b2.layout 102 101", args.b2.layout = GEMMLET_COL_MAJOR);
    REFUSED("bias_n.stride -1", args.bias_n.stride = -1);
    REFUSED("scale_m.single 2", args.scale_m.single = 2);
    REFUSED("activation 6", args.activation = 6);
    REFUSED("reserved 1", args.reserved = 1);
    REFUSED("sm_limit -1", args.sm_limit = -1);
    REFUSED("bias_m.data NULL", args.bias_m.data = NULL);
    REFUSED("addend.data NULL", args.addend.data = NULL);
    REFUSED("save_z.data NULL", args.save_z.data = NULL);
    REFUSED("b2.data NULL", args.b2.data = NULL);
    REFUSED("scale_n.data 4", args.scale_n.data = (const char *)args.scale_n.data + 2);
    REFUSED("device_alpha 4", args.device_alpha = (const char *)args.device_alpha + 1);
    REFUSED("scale_n2 b2", args.b2 = (gemmlet_input){0});
    REFUSED("bias_n2 b2", args.b2 = (gemmlet_input){0}, args.scale_n2 = (gemmlet_vector){0});
    REFUSED("derivative_at activation", args.activation = GEMMLET_ACTIVATION_NONE);
    REFUSED("activation own", args.epilogue_name = "any");
    REFUSED("epilogue_source epilogue_name", args.epilogue_name = args.epilogue_source = "any");
    check_destroy(check);
}
/* NOLINTEND(clang-analyzer-optin.core.EnumCastOutOfRange) */

static void outputs_that_overlap_the_epilogue(void)
{
    make_full_fixture(CHECK_STRIDED);
    REFUSED("overlap save_z", args.save_z.data = args.c.data);
    REFUSED("overlap save_z B2", args.b2.data = args.save_z.data, count = 1, args.k = 8);
    REFUSED("overlap save_z derivative_at", args.derivative_at.data = args.save_z.data);
    REFUSED("overlap addend", args.addend.data = (uint16_t *)args.c.data + 8, count = 1);
    REFUSED("overlap addend", args.addend.data = args.c.data, args.addend.stride = 0);
    REFUSED("overlap addend", args.addend.data = args.c.data, args.addend.type = GEMMLET_F32, count = 1);
    REFUSED("overlap addend", args.addend.data = args.c.data, args.addend.layout = GEMMLET_COL_MAJOR,
            args.n = 24);
    REFUSED("overlap derivative_at", args.derivative_at.data = args.c.data, args.derivative_at.ld = 264,
            count = 1);
    REFUSED("overlap bias_n", args.bias_n.data = args.c.data);
    REFUSED("overlap scale_m", args.scale_m.data = args.save_z.data);
    REFUSED("overlap device_beta", args.device_beta = args.c.data);
    REFUSED("workspace overlap bias_m", args.workspace = (void *)args.bias_m.data, args.workspace_size = 16);
    REFUSED("save_z.stride 0", args.save_z.stride = 0);
    REFUSED("save_z.stride 6143", args.save_z.stride = 6143);
    check_destroy(check);
}

static void wrong_pointer_arrays(void)
{
    make_full_fixture(CHECK_POINTERS);
    REFUSED("GEMMLET_ALIGNED_POINTERS GEMMLET_POINTER_ARRAYS", args.flags = GEMMLET_ALIGNED_POINTERS);
    REFUSED("a.stride 960 0 GEMMLET_POINTER_ARRAYS", args.a.stride = 960);
    REFUSED("save_z.stride 8", args.save_z.stride = 8);
    REFUSED("b.data 8", args.b.data = (const char *)args.b.data + 4);
    REFUSED("c.data NULL", args.c.data = NULL);
    REFUSED("overlap A", args.a.data = args.c.data);
    REFUSED("overlap save_z", args.save_z.data = args.c.data);
    REFUSED("workspace overlap", args.workspace = (void *)args.b2.data, args.workspace_size = 16);
    REFUSED("count 4611686018427387904", count = 1LL << 62);
    check_destroy(check);
}

static void null_and_misaligned_pointers(void)
{
    make_fixture(2);
    REFUSED("a.data", args.a.data = NULL);
    REFUSED("b.data", args.b.data = NULL);
    REFUSED("c.data", args.c.data = NULL);
    REFUSED("a.data 2", args.a.data = (const char *)args.a.data + 1);
    REFUSED("b.data 2", args.b.data = (const char *)args.b.data + 1);
    REFUSED("c.data 4", args.c.data = (char *)args.c.data + 2, args.c.type = GEMMLET_F32, count = 1);
    REFUSED("workspace 4096", args.workspace_size = 4096);

    gemmlet_args args = check_args(check);
    char config[GEMMLET_CONFIG_SIZE];
    note("NULL arguments");
    assert_int_equal(gemmlet_gemm(NULL, 1, 0, &args), GEMMLET_ERROR_ARGUMENT);
    check_message("device");
    assert_int_equal(gemmlet_gemm(device, 1, 0, NULL), GEMMLET_ERROR_ARGUMENT);
    check_message("args");
    assert_int_equal(gemmlet_prepare(NULL, 1, &args, NULL), GEMMLET_ERROR_ARGUMENT);
    assert_int_equal(gemmlet_prepare(device, 1, NULL, NULL), GEMMLET_ERROR_ARGUMENT);
    assert_int_equal(gemmlet_chosen_config(NULL, 1, &args, config), GEMMLET_ERROR_ARGUMENT);
    assert_int_equal(gemmlet_chosen_config(device, 1, NULL, config), GEMMLET_ERROR_ARGUMENT);
    assert_int_equal(gemmlet_chosen_config(device, 1, &args, NULL), GEMMLET_ERROR_ARGUMENT);
    check_destroy(check);
}

static void batches_that_collide_or_repeat(void)
{
    make_fixture(2);
    REFUSED("c.stride 0", args.c.stride = 0);
    REFUSED("c.stride 255", args.c.stride = 255);
    REFUSED("c.stride 6143", args.c.stride = 6143);
    REFUSED("c.stride 63", args.n = 64, args.c.stride = 63);
    REFUSED("c.stride 200", args.n = 64, args.c.stride = 200);
    REFUSED("a.stride b.stride", args.a.stride = args.b.stride = 0);
    check_destroy(check);
}

static void outputs_that_overlap_inputs(void)
{
    make_fixture(2);
    REFUSED("overlap", args.a.data = args.c.data);
    REFUSED("overlap", args.b.data = args.c.data, count = 1);
    REFUSED("overlap", args.a.data = (uint16_t *)args.c.data + 6143, count = 1); /* C's last element */
    REFUSED("overlap", args.a.data = (uint16_t *)args.c.data + 6144);            /* its second entry */
    REFUSED("overlap", args.a.data = (uint16_t *)args.c.data - 959, count = 1);  /* A's last element */
    REFUSED("workspace overlap", args.workspace = args.c.data, args.workspace_size = 512);
    REFUSED("workspace overlap", args.workspace = (void *)args.b.data, args.workspace_size = 512);
    check_destroy(check);
}

/* Blocked factorisations multiply one part of a matrix into another part of the same rows. */
static void outputs_beside_inputs_are_accepted(void)
{
    for (int beside = 0; beside < 2; beside++) {
        struct check_spec spec = plain_spec(GEMMLET_F16, 24, 32, 40);
        spec.c.pad = beside ? 40 : 0;
        spec.c.gap = beside ? 0 : spec.m * spec.k;
        check = make_check(&spec);
        gemmlet_args own = check_args(check), args = own;
        uint16_t *a = (uint16_t *)args.c.data + (beside ? spec.n : spec.m * spec.n);
        args.a.data = a;
        args.a.ld = beside ? args.c.ld : spec.k;
        const struct arch_driver *driver = device->arch->driver;
        for (int64_t row = 0; row < spec.m; row++)
            MUST(driver->copy(device->arch, NULL, a + row * args.a.ld,
                              (const uint16_t *)own.a.data + row * 40, 80));
        note(beside ? "A in C's padding" : "A straight after C");
        MUST(gemmlet_gemm(device, 1, 0, &args));
        for (int64_t row = 0; row < spec.m; row++)
            MUST(driver->fill(device->arch, NULL, a + row * args.a.ld, 0xff, 80));
        check_result(check, false);
        check_destroy(check);
    }
}

/* Each line of A starts one element nearer to C's than the last, and line 100 is the first to reach it. */
static void overlaps_far_from_the_first_lines(void)
{
    struct check_spec spec = plain_spec(GEMMLET_F32, 101, 8, 8);
    spec.c.pad = 248;
    check = make_check(&spec);
    gemmlet_args args = check_args(check);
    args.a.data = (float *)args.c.data + 107;
    args.a.ld = 255;
    check_refusal(check, 1, &args, GEMMLET_ERROR_ARGUMENT, "overlap");
    args.m = 100;
    MUST(gemmlet_gemm(device, 1, 0, &args));
    MUST(gemmlet_sync(device, NULL));
    check_destroy(check);
}

static void args_of_other_sizes(void)
{
    make_fixture(1);
    struct {
        gemmlet_args args;
        unsigned char more[64];
    } newer = {.args = check_args(check)};
    uint64_t before = hash_output(&newer.args, 1);
    newer.more[63] = 1;
    assert_int_equal(gemmlet_gemm_sized(device, 1, 1, 0, &newer.args, sizeof newer), GEMMLET_ERROR_ARGUMENT);
    check_message("args");
    assert_int_equal(gemmlet_prepare_sized(device, 1, &newer.args, sizeof newer, NULL),
                     GEMMLET_ERROR_ARGUMENT);
    assert_int_equal(gemmlet_gemm_sized(device, 1, 1, 0, &newer.args, 0), GEMMLET_ERROR_ARGUMENT);
    assert_int_equal(gemmlet_gemm_sized(device, 1, 1, 0, &newer.args, 24), GEMMLET_ERROR_ARGUMENT);
    check_message("args_size 24");
    assert_int_equal(hash_output(&newer.args, 1), before);

    newer.more[63] = 0;
    MUST(gemmlet_gemm_sized(device, 1, 1, 0, &newer.args, sizeof newer));
    check_result(check, false);
    check_destroy(check);
}

static void prepare_and_chosen_config_validate_too(void)
{
    make_fixture(1);
    gemmlet_args args = check_args(check);
    args.c.ld = 128;
    char config[GEMMLET_CONFIG_SIZE];
    assert_int_equal(gemmlet_prepare(device, 1, &args, NULL), GEMMLET_ERROR_ARGUMENT);
    check_message("c.ld 128 256");
    args.c.ld = 129;
    assert_int_equal(gemmlet_chosen_config(device, 1, &args, config), GEMMLET_ERROR_ARGUMENT);
    check_message("c.ld 129 256");
    check_destroy(check);
}

static void check_config_refused(const char *text, const char *words)
{
    gemmlet_args args = check_args(check);
    args.config = text;
    note("%s", text);
    check_refusal(check, 2, &args, GEMMLET_OK, words);
}

/* Applies `change` to a copy of the legal configuration `base`. */
#define CONFIG_REFUSED(words, ...)                        \
    do {                                                  \
        struct config config = base;                      \
        __VA_ARGS__;                                      \
        check_config_refused(spell(&config).text, words); \
    } while (0)

static void illegal_configurations(void)
{
    make_fixture(2);
    check_config_refused("fastest", "fastest");
    check_config_refused("multistage:tile=64x64", "tile");
    if (device_has(ARCH_WARPGROUPS))
        check_config_refused("warpgroup:tile=192x192x64,warps=12x1,stages=3,copiers=1", "copiers registers");
    struct config configs[MAX_FAMILIES], clusters[MAX_CLUSTER_SHAPES];
    for (int i = 0, families = smallest_configs(ARCH_F16, configs); i < families; i++) {
        const struct config base = configs[i];
        CONFIG_REFUSED("", config.tile_m += 1);
        CONFIG_REFUSED("", config.tile_k = 4096);
        CONFIG_REFUSED("", config.warps_m = 64);
        CONFIG_REFUSED("", config.stages = 500);
        CONFIG_REFUSED("cluster", config.cluster_m = 3);
        CONFIG_REFUSED("cluster", config.cluster_n = 16);
        CONFIG_REFUSED("cluster", config.cluster_k = 9);
        CONFIG_REFUSED("cluster", config.cluster_m = config.cluster_n = 4);
        CONFIG_REFUSED("cluster", config.cluster_m = 2, config.cluster_k = 5);
        CONFIG_REFUSED("swap", config.swap = 2);
        CONFIG_REFUSED("pack", config.pack = 2);
        CONFIG_REFUSED("split", config.split = 0);
        CONFIG_REFUSED("split", config.split = 100000);
        CONFIG_REFUSED("band", config.band = 0);
        CONFIG_REFUSED("cluster", config.cluster_k = 0);
        CONFIG_REFUSED("", config.teams = 0);
        if (base.family != FAMILY_WARPGROUP)
            CONFIG_REFUSED("cluster", config.cluster_m = 2);
        if (cluster_configs(&base, ARCH_F16, clusters) == 1)
            CONFIG_REFUSED("cluster", config.cluster_k = 2);
    }
    for (int i = 0; i < catalogue_size && !device_has(ARCH_WARPGROUPS); i++)
        if (line_config(&catalogue[i]).family == FAMILY_WARPGROUP && !line_config(&catalogue[i]).gated)
            check_config_refused(catalogue[i].config, "warpgroup");
    check_destroy(check);
}

static void gated_configurations_serve_gates_alone(void)
{
    struct check_spec spec = plain_spec(GEMMLET_F16, 24, 256, 40);
    spec.count = 2;
    spec.b.layout = GEMMLET_COL_MAJOR;
    spec.b2 = spec.b;
    struct config gated[MAX_FAMILIES], plain[MAX_FAMILIES];
    int families = configs_for(&spec, gated);
    check = make_check(&spec);
    for (int i = 0, count = smallest_configs(ARCH_F16, plain); i < count; i++)
        check_config_refused(spell(&plain[i]).text, "gated");
    for (int i = 0; i < families; i++) {
        const struct config base = gated[i];
        CONFIG_REFUSED("swap", config.swap = !config.swap);
        CONFIG_REFUSED("gated", config.gated = 2);
    }
    check_destroy(check);
    make_fixture(2);
    for (int i = 0; i < families; i++)
        check_config_refused(spell(&gated[i]).text, "gated");
    check_destroy(check);
}

/* A GPU's driver cannot be asked cheaply; the emulator can. */
static void pointers_that_are_not_the_devices(void)
{
    if (!emulated)
        skip();
    static _Alignas(256) uint16_t host[2 * 40 * 256];
    make_fixture(2);
    void *freed = filled_memory(sizeof host, 0), *small = filled_memory(2 * 2 * 24 * 40 - 2, 0);
    gemmlet_free(device, freed);
    REFUSED("a.data", args.a.data = host);
    REFUSED("b.data", args.b.data = host);
    REFUSED("c.data", args.c.data = host);
    REFUSED("b.data", args.b.data = freed);
    REFUSED("a.data", args.a.data = small);
    REFUSED("workspace", args.workspace = host, args.workspace_size = sizeof host);
    gemmlet_free(device, small);
    check_destroy(check);
}

void add_argument_tests(void)
{
    ADD_TEST("arguments", negative_sizes);
    ADD_TEST("arguments", sizes_that_overflow);
    ADD_TEST("arguments", short_leading_dimensions);
    ADD_TEST("arguments", unused_leading_dimensions);
    ADD_TEST("arguments", a_vector_is_updated_in_place_in_either_layout);
    ADD_TEST("arguments", unknown_values);
    ADD_TEST("arguments", types_that_do_not_go_together);
    ADD_TEST("arguments", every_other_mixture_is_refused_by_name);
    ADD_TEST("arguments", types_of_the_epilogue);
    ADD_TEST("arguments", fields_of_the_epilogue);
    ADD_TEST("arguments", outputs_that_overlap_the_epilogue);
    ADD_TEST("arguments", wrong_pointer_arrays);
    ADD_TEST("arguments", gated_configurations_serve_gates_alone);
    ADD_TEST("arguments", null_and_misaligned_pointers);
    ADD_TEST("arguments", batches_that_collide_or_repeat);
    ADD_TEST("arguments", outputs_that_overlap_inputs);
    ADD_TEST("arguments", outputs_beside_inputs_are_accepted);
    ADD_TEST("arguments", overlaps_far_from_the_first_lines);
    ADD_TEST("arguments", args_of_other_sizes);
    ADD_TEST("arguments", prepare_and_chosen_config_validate_too);
    ADD_TEST("arguments", illegal_configurations);
    ADD_TEST("arguments", pointers_that_are_not_the_devices);
}
