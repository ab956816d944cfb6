/* The arguments that the rocBLAS peer passes, judged by a double that works on the emulator's memory. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/arithmetic.h"
#include "core/status.h"
#include "tests/tools/expect.h"
#include "tests/tools/rocblas_double.h"
#include "tools/check/check.h"
#include "tools/peer/peer.h"
#include "tools/peer/vendor.h"
#include "tools/shapes/shape.h"

static struct peer *peer;

static gemmlet_status call(const struct product *product)
{
    struct peer_candidate candidates[PEER_MAX_CANDIDATES];
    int count;
    TRY(peer->list(peer, product, candidates, &count));
    assert_int_equal(count, 1);
    return candidates->routine.enqueue(candidates->routine.context, product);
}

static struct product product_of(const char *type)
{
    struct shape shape = SHAPE_DEFAULT;
    assert_ok(input_types_read(type, &shape.type));
    shape.m = shape.n = shape.k = 4;
    return (struct product){shape_args(&shape), 1, .alpha = 3};
}

TEST(every_layout_and_batch_gives_the_right_product)
{
    gemmlet_device *device;
    assert_ok(gemmlet_open("emu:gfx942", &device));
    for (int i = 0; i < 8; i++) {
        struct check_spec spec = {
            .m = 5,
            .n = 7,
            .k = 3,
            .count = i & 4 ? 3 : 1,
            .alpha = 2,
            .beta = -3,
            .a = {.type = GEMMLET_F32, .layout = i & 1 ? GEMMLET_COL_MAJOR : GEMMLET_ROW_MAJOR, .pad = 1},
            .b = {.type = GEMMLET_F32, .layout = i & 2 ? GEMMLET_COL_MAJOR : GEMMLET_ROW_MAJOR, .pad = 6},
            .c = {.type = GEMMLET_F32, .layout = GEMMLET_ROW_MAJOR, .pad = 4, .gap = 2},
            .fill = CHECK_RANDOM};
        struct check *check;
        struct check_verdict verdict;
        assert_ok(check_create(device, &spec, &check));
        assert_ok(call(&(struct product){check_args(check), spec.count, spec.alpha, .beta = spec.beta}));
        assert_ok(check_all(check, &verdict));
        assert_string_equal(verdict.fault, "");
        assert_true(verdict.right);
        check_destroy(check);
    }
    gemmlet_close(device);
}

TEST(types_scalars_stream_and_workspace_are_passed)
{
    static const struct {
        const char *name;
        int types[5];
    } cases[] = {{"f16", {150, 150, 150, 150, 151}},
                 {"bf16", {168, 168, 168, 168, 151}},
                 {"f64", {152, 152, 152, 152, 152}},
                 {"i8", {160, 160, 162, 162, 162}},
                 {"cf32", {154, 154, 154, 154, 154}}};
    const struct rocblas_record *record = rocblas_double_record();
    static char stream, workspace[16];
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct product product = product_of(cases[i].name);
        product.args.stream = &stream;
        product.args.workspace = workspace;
        product.args.workspace_size = sizeof workspace;
        assert_ok(call(&product));
        assert_memory_equal(record->types, cases[i].types, sizeof record->types);
        assert_true(i < 2 || i == 4 ? record->alpha.f32 == 3
                    : i == 2        ? record->alpha.f64 == 3
                                    : record->alpha.i32 == 3);
        assert_true(record->stream == &stream && record->workspace == workspace);
        assert_int_equal(record->workspace_bytes, sizeof workspace);
    }
}

TEST(refusals_and_failures_are_reported)
{
    struct product product = product_of("e4m3");
    assert_refused(call(&product), "does not take e4m3");
    product = product_of("tf32");
    assert_refused(call(&product), "does not take tf32");
    product = product_of("cf64");
    product.args.flags = GEMMLET_CONJUGATE_A;
    assert_refused(call(&product), "conjugates only an input whose layout is t");
    product = product_of("f32xf16");
    assert_refused(call(&product), "an f32 input against a 16-bit one");
    product = product_of("f16");
    product.args.activation = GEMMLET_ACTIVATION_RELU;
    assert_refused(call(&product), "no equal of the epilogue relu");
    product = product_of("f16");
    rocblas_double_record()->status = 6;
    assert_refused(call(&product), "rocblas_gemm_ex failed with status 6");
    rocblas_double_record()->status = 0;
    product.args.m = INT64_C(1) << 31;
    assert_refused(call(&product), "2147483648");
}

static int open_peer(void **state)
{
    (void)state;
    assert_ok(peer_open_rocblas(&peer));
    return rocblas_double_record()->handles != 1;
}

static int close_peer(void **state)
{
    (void)state;
    peer->close(peer);
    return rocblas_double_record()->handles != 0;
}

#define WITH_PEER(test) cmocka_unit_test_setup_teardown(test, open_peer, close_peer)

/* The double goes by a name that the loader cannot find, in a folder that only the variable names. */
TEST(a_toolkit_is_found_through_its_variable)
{
    char root[] = "toolkit-XXXXXX", folder[32], file[64], target[PATH_MAX];
    void (*function)(void) = NULL;
    const char *const sonames[] = {"libelsewhere.so.1", NULL};
    struct library_symbol symbols[] = {{"rocblas_gemm_ex", (void *)&function}, {NULL, NULL}};
    assert_non_null(mkdtemp(root));
    snprintf(folder, sizeof folder, "%s/lib", root);
    snprintf(file, sizeof file, "%s/%s", folder, *sonames);
    assert_true(library_path(library_open(NAMES("librocblas.so.5"), NULL, NULL), target));
    assert_true(mkdir(folder, 0700) == 0 && symlink(target, file) == 0);

    assert_refused(vendor_load_cuda(sonames, symbols), *sonames);
    setenv("CUDA_HOME", root, 1);
    assert_ok(vendor_load_cuda(sonames, symbols));
    assert_true(function != NULL);
    setenv("ROCM_PATH", root, 1);
    symbols->name = "absent";
    assert_refused(vendor_load_rocm(sonames, symbols), "has no absent");
    assert_true(remove(file) == 0 && remove(folder) == 0 && remove(root) == 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {WITH_PEER(every_layout_and_batch_gives_the_right_product),
                                       WITH_PEER(types_scalars_stream_and_workspace_are_passed),
                                       WITH_PEER(refusals_and_failures_are_reported),
                                       cmocka_unit_test(a_toolkit_is_found_through_its_variable)};
    unsetenv("ROCM_PATH"); /* or the real library would come before the double */
    return cmocka_run_group_tests(tests, NULL, NULL);
}
