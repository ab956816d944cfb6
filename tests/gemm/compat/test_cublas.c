/* cuBLAS's calls on $GEMMLET_DEVICE. Results are exact, so the same expectations hold for libgemmlet_cublas
 * alone, for it in front of the real cuBLAS, and for the real one alone. LD_PRELOAD chooses among those.
 * Where the real one departs from its manual, only libgemmlet_cublas alone is held to the manual.
 * Usage: test_cublas alone|front|real [PATTERN of the tests to run] */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "gemm/module/device.h"
#include "gemmlet_compat.h"
#include "tests/gemm/compat/cublas_case.h"
#include "tests/gemm/compat/if_graph.h"

static enum { ALONE, FRONT, REAL } mode;
static cublasHandle_t handle;
static gemmlet_device *device;
static struct counts counts;

#define assert_success(call) assert_int_equal(call, CUBLAS_STATUS_SUCCESS)

static const struct kind f16 = {GEMMLET_F16, GEMMLET_F16, GEMMLET_F16, CUBLAS_COMPUTE_16F};
static const struct kind bf16 = {GEMMLET_BF16, GEMMLET_BF16, GEMMLET_F32, CUBLAS_COMPUTE_32F};
static const struct kind f32 = {GEMMLET_F32, GEMMLET_F32, GEMMLET_F32, CUBLAS_COMPUTE_32F};
static const struct kind f64 = {GEMMLET_F64, GEMMLET_F64, GEMMLET_F64, CUBLAS_COMPUTE_64F};

static int set_up(void **state)
{
    (void)state;
    gemmlet_cublas_counts(&counts.served, &counts.passed_on);
    return cublasCreate(&handle);
}

static int tear_down(void **state)
{
    (void)state;
    return cublasDestroy(handle);
}

/* A test goes on after a case fails, to show every difference in one run. */
static int faults;

static void assert_no_faults(void)
{
    int found = faults;
    faults = 0;
    assert_int_equal(found, 0);
}

/* Calls and closes an open case. A call that fails must leave C alone. */
static void expect(const char *what, struct cublas_case *t, cublasStatus_t expected, bool served)
{
    assert_success(cublasSetPointerMode(handle, t->scalars_on_device ? CUBLAS_POINTER_MODE_DEVICE
                                                                     : CUBLAS_POINTER_MODE_HOST));
    struct counts before;
    gemmlet_cublas_counts(&before.served, &before.passed_on);
    cublasStatus_t status = case_call(t, handle);
    gemmlet_cublas_counts(&counts.served, &counts.passed_on);
    bool counted = counts.served - before.served == (mode != REAL && served) &&
                   counts.passed_on - before.passed_on == (mode != REAL && !served);
    if (status != expected || !case_is_right(t, status == CUBLAS_STATUS_SUCCESS) || !counted) {
        print_error(
            "%s: form %d%s, types %d to %d, compute %d, ops %d %d, %d x %d x %d, beta %g%s: status %d, "
            "expected %d; served %d; gemmlet's last error: %s\n",
            what, t->form, t->wide ? " (64)" : "", t->a.type, t->c.type, t->kind.compute, t->op_a, t->op_b,
            t->m, t->n, t->k, t->beta, t->scalars_on_device ? " on the device" : "", status, expected,
            (int)(counts.served - before.served), gemmlet_last_error());
        faults++;
    }
    case_close(t);
}

/* Transposes, sizes and betas vary from one call to the next. */
static void try_form(struct kind kind, enum form form)
{
    static unsigned turn;
    for (int i = 0; i < 4; i++) {
        uint64_t choice = random_at(random_at(1, turn++), 1);
        struct cublas_case t = {kind,
                                form,
                                .wide = i & 1,
                                .scalars_on_device = i & 2,
                                .m = 24,
                                .n = 16,
                                .k = 32,
                                .gap = 8,
                                .op_a = choice % 3,
                                .op_b = choice / 3 % 3,
                                .beta = choice / 9 % 3 ? -3 : 0};
        if (kind.input == GEMMLET_I8) /* the form that cuBLAS has on every GPU */
            t.op_a = CUBLAS_OP_T, t.op_b = CUBLAS_OP_N, t.m = 32, t.gap = 16;
        else if (choice / 27 % 2)
            t.m = 19, t.n = 7, t.k = 13, t.gap = 1;
        case_open(&t, device);
        expect("a product", &t, CUBLAS_STATUS_SUCCESS, true);
    }
}

static void every_call_is_right(void **state)
{
    (void)state;
    const struct kind kinds[] = {f16,
                                 f32,
                                 f64,
                                 bf16,
                                 {GEMMLET_F16, GEMMLET_F16, GEMMLET_F32, CUBLAS_COMPUTE_32F},
                                 {GEMMLET_F16, GEMMLET_F32, GEMMLET_F32, CUBLAS_COMPUTE_32F},
                                 {GEMMLET_BF16, GEMMLET_F32, GEMMLET_F32, CUBLAS_COMPUTE_32F},
                                 {GEMMLET_I8, GEMMLET_F32, GEMMLET_F32, CUBLAS_COMPUTE_32F},
                                 {GEMMLET_I8, GEMMLET_I32, GEMMLET_I32, CUBLAS_COMPUTE_32I},
                                 {GEMMLET_F32, GEMMLET_F32, GEMMLET_F32, CUBLAS_COMPUTE_32F_FAST_TF32},
                                 {GEMMLET_F64, GEMMLET_F64, GEMMLET_F64, CUBLAS_COMPUTE_64F_PEDANTIC}};
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        for (enum form form = i < 3 ? SINGLE : F32_EX; form < FORMS; form++)
            if (form != F32_EX || kinds[i].compute == CUBLAS_COMPUTE_32F)
                try_form(kinds[i], form);
    assert_no_faults();
}

static void open_plain(struct cublas_case *t, struct kind kind, enum form form)
{
    *t = (struct cublas_case){kind, form, .m = 9, .n = 5, .k = 7, .beta = 3};
    case_open(t, device);
}

/* Runs a plain case after a change to `t`. */
#define EXPECT(kind, form, change, status, served)           \
    do {                                                     \
        struct cublas_case t;                                \
        open_plain(&t, kind, form);                          \
        (change);                                            \
        expect(#change, &t, CUBLAS_STATUS_##status, served); \
    } while (0)

static void edges_are_right(void **state)
{
    (void)state;
    EXPECT(f32, SINGLE, t.m = 0, SUCCESS, true);
    EXPECT(f32, SINGLE, t.k = 0, SUCCESS, true);
    EXPECT(bf16, STRIDED_EX, t.count = 0, SUCCESS, true);
    EXPECT(f32, STRIDED, t.a.stride = 0, SUCCESS, true);
    EXPECT(f32, STRIDED, (t.count = 1, t.b.stride = -5), SUCCESS, true);
    EXPECT(f32, STRIDED, t.a.stride = t.b.stride = 0, SUCCESS, mode == ALONE);
    if (mode == ALONE) /* cuBLAS does not say what a negative stride does */
        EXPECT(f64, STRIDED, (t.b.first += 2 * t.b.stride * 8, t.b.stride *= -1), SUCCESS, true);
    EXPECT(bf16, SINGLE_EX, t.algorithm = CUBLAS_GEMM_DEFAULT_TENSOR_OP, SUCCESS, true);
    assert_no_faults();
}

/* No size shows that an entry is misaligned. The real cuBLAS may fault on these. */
static void pointers_need_only_their_elements_alignment(void **state)
{
    (void)state;
    if (mode == REAL)
        skip();
    for (int i = 0; i < 8; i++) {
        struct cublas_case t = {
            i & 1 ? bf16 : f16, i & 1 ? BATCHED_EX : BATCHED, .m = 64,        .n = 32,  .k = 128,
            .skew = 1,          .op_a = i >> 1 & 1,           .op_b = i >> 2, .beta = 1};
        case_open(&t, device);
        expect("misaligned entries", &t, CUBLAS_STATUS_SUCCESS, true);
    }
    assert_no_faults();
}

/* Whether an A of 1 + 2^-12, which TF32 cannot hold, lost its last bit. */
static bool rounds_inputs(cublasMath_t math, cublasComputeType_t compute)
{
    enum { SIDE = 128 };
    static float values[2][SIDE * SIDE];
    struct cublas_case t = {f32, SINGLE_EX, .m = SIDE, .n = SIDE, .k = SIDE, .op_a = CUBLAS_OP_T};
    t.kind.compute = compute;
    case_open(&t, device);
    for (int i = 0; i < SIDE * SIDE; i++)
        values[0][i] = 1 + 0x1p-12F, values[1][i] = 1;
    assert_success(cublasSetVector(SIDE * SIDE, sizeof(float), values[0], 1, t.a.memory, 1));
    assert_success(cublasSetVector(SIDE * SIDE, sizeof(float), values[1], 1, t.b.memory, 1));
    assert_success(cublasSetMathMode(handle, math));
    assert_success(case_call(&t, handle));
    float first = 0;
    assert_success(cublasGetVector(1, sizeof first, t.c.memory, 1, &first, 1));
    case_close(&t);
    assert_true(first == 2 * SIDE || first == 2 * SIDE * values[0][0]);
    return first == 2 * SIDE;
}

static void precision_is_lowered_only_when_asked(void **state)
{
    (void)state;
    assert_false(rounds_inputs(CUBLAS_DEFAULT_MATH, CUBLAS_COMPUTE_32F));
    assert_false(rounds_inputs(CUBLAS_PEDANTIC_MATH, CUBLAS_COMPUTE_32F));
    assert_false(rounds_inputs(CUBLAS_TF32_TENSOR_OP_MATH, CUBLAS_COMPUTE_32F_PEDANTIC));
    const char *override = getenv("NVIDIA_TF32_OVERRIDE");
    bool allowed = !override || strcmp(override, "0") != 0;
    assert_int_equal(rounds_inputs(CUBLAS_DEFAULT_MATH, CUBLAS_COMPUTE_32F_FAST_TF32), allowed);
    assert_int_equal(rounds_inputs(CUBLAS_TF32_TENSOR_OP_MATH, CUBLAS_COMPUTE_32F), allowed);
    if (mode == ALONE) { /* in front of cuBLAS, it is left to decide these */
        assert_int_equal(rounds_inputs(CUBLAS_TENSOR_OP_MATH, CUBLAS_COMPUTE_32F), allowed);
        assert_false(rounds_inputs(CUBLAS_PEDANTIC_MATH, CUBLAS_COMPUTE_32F_FAST_TF32));
        assert_false(rounds_inputs(CUBLAS_DEFAULT_MATH, CUBLAS_COMPUTE_32F_EMULATED_16BFX9));
    }

    assert_success(cublasSetMathMode(handle, CUBLAS_DEFAULT_MATH));
    struct cublas_case t;
    open_plain(&t, bf16, SINGLE_EX);
    t.kind.compute = CUBLAS_COMPUTE_32F_PEDANTIC;
    expect("pedantic sums", &t, mode == ALONE ? CUBLAS_STATUS_NOT_SUPPORTED : CUBLAS_STATUS_SUCCESS, false);

    /* Sums of i8 products this deep may need more than 32 bits. */
    t = (struct cublas_case){
        {GEMMLET_I8, GEMMLET_F32, GEMMLET_F32, CUBLAS_COMPUTE_32F}, SINGLE_EX, .m = 1, .n = 1, .k = 1 << 17};
    if (mode == ALONE) {
        case_open(&t, device);
        expect("deep sums", &t, CUBLAS_STATUS_SUCCESS, true);
    }
    assert_no_faults();
}

/* A holds whole numbers times 1 + 2^-12, which TF32 rounds off. So C is the whole numbers' product only if
 * TF32 was used, and is then within 2^-12 of the true one. Each row's weighted sum is checked, exactly. */
static void tensor_op_math_uses_tf32(void **state)
{
    (void)state;
    enum { MOST = 4096 };
    static float values[MOST * MOST];
    int side = device->form == ARCH_FORM_HOST ? 128 : MOST, count = side * side;
    float *a = NULL;
    assert_ok(gemmlet_alloc(device, 3 * (size_t)count * sizeof *a, (void **)&a));
    float *b = a + count, *c = b + count;
    for (int i = 0; i < count; i++)
        values[i] = (float)small_number(1, i) * (1 + 0x1p-12F);
    assert_success(cublasSetVector(count, sizeof *a, values, 1, a, 1));
    for (int i = 0; i < count; i++)
        values[i] = (float)small_number(2, i);
    assert_success(cublasSetVector(count, sizeof *b, values, 1, b, 1));
    assert_success(cublasSetMathMode(handle, CUBLAS_TENSOR_OP_MATH));
    assert_success(cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, side, side, side, &(float){1}, a, side, b,
                               side, &(float){0}, c, side));
    assert_counted(gemmlet_cublas_counts, counts, mode != REAL, 0);
    assert_success(cublasGetVector(count, sizeof *c, c, 1, values, 1));
    gemmlet_free(device, a);

    double of_b[MOST] = {0}, expected[MOST] = {0}, got[MOST] = {0};
    for (int i = 0; i < count; i++) {
        int col = i / side;
        of_b[i % side] += small_number(2, i) * (col + 1.0);
        got[i % side] += values[i] * (col + 1.0);
    }
    for (int i = 0; i < count; i++)
        expected[i % side] += small_number(1, i) * of_b[i / side];
    for (int row = 0; row < side; row++)
        if (got[row] != expected[row])
            fail_msg("row %d sums to %.17g, not %.17g", row, got[row], expected[row]);
}

/* Nothing happens until the graph is launched, so the product must have gone to the handle's stream. */
static void a_stream_can_be_captured(void **state)
{
    (void)state;
    struct arch_device *arch = device->arch;
    void *stream = NULL, *graph = NULL;
    assert_ok(arch->driver->stream_create(arch, &stream));
    assert_success(cublasSetStream(handle, stream));
    for (int on_device = 0; on_device < 2; on_device++) {
        struct cublas_case t = {f16,     STRIDED,  .scalars_on_device = on_device, .m = 33, .n = 9,
                                .k = 21, .beta = 1};
        case_open(&t, device);
        assert_success(cublasSetPointerMode(handle, on_device));
        assert_ok(arch->driver->capture_begin(arch, stream));
        cublasStatus_t status = case_call(&t, handle);
        assert_ok(arch->driver->capture_end(arch, stream, &graph));
        assert_success(status);
        assert_true(case_is_right(&t, false));
        assert_ok(arch->driver->graph_launch(arch, stream, graph));
        assert_ok(gemmlet_sync(device, stream));
        assert_true(case_is_right(&t, true));
        arch->driver->graph_destroy(arch, graph);
        case_close(&t);
    }
    assert_counted(gemmlet_cublas_counts, counts, mode == REAL ? 0 : 2, 0);
    assert_success(cublasSetStream(handle, NULL));
    arch->driver->stream_destroy(arch, stream);
}

static void try_as_if_body(struct cublas_case t, size_t workspace_bytes)
{
    struct arch_device *arch = device->arch;
    void *stream = NULL, *workspace = NULL;
    case_open(&t, device);
    assert_ok(gemmlet_alloc(device, workspace_bytes, &workspace));
    assert_ok(arch->driver->stream_create(arch, &stream));
    assert_success(cublasSetStream(handle, stream));
    assert_success(cublasSetPointerMode(handle, t.scalars_on_device));
    if (workspace)
        assert_success(cublasSetWorkspace(handle, workspace, workspace_bytes));
    void *graph = if_graph_begin(stream);
    cublasStatus_t status = case_call(&t, handle);
    graph = if_graph_end(stream, graph);
    assert_success(status);
    assert_counted(gemmlet_cublas_counts, counts, mode != REAL, 0);
    assert_true(case_is_right(&t, false));
    assert_ok(arch->driver->graph_launch(arch, stream, graph));
    assert_ok(gemmlet_sync(device, stream));
    assert_true(case_is_right(&t, true));
    arch->driver->graph_destroy(arch, graph);
    assert_success(cublasSetStream(handle, NULL));
    arch->driver->stream_destroy(arch, stream);
    gemmlet_free(device, workspace);
    case_close(&t);
}

/* Each takes scratch memory: for limbs, for the widened scalars, or for split-K. */
static void a_product_can_be_the_body_of_an_if_node(void **state)
{
    (void)state;
    if (device->form == ARCH_FORM_HOST)
        skip();
    try_as_if_body((struct cublas_case){f32, SINGLE, .m = 1024, .n = 1024, .k = 1024, .beta = 1}, 0);
    struct cublas_case halves = {f16,      SINGLE,   .scalars_on_device = true, .m = 256, .n = 256,
                                 .k = 128, .beta = 1};
    try_as_if_body(halves, 32 << 20);
    if (mode == REAL) /* with no workspace, it may capture allocations of its own */
        return;
    try_as_if_body(halves, 0);
    try_as_if_body((struct cublas_case){f32, SINGLE, .m = 16, .n = 16, .k = 1 << 16, .beta = 1}, 0);
}

/* gemmlet refuses a workspace that overlaps A, which shows whether it was given one. */
static void a_workspace_lasts_until_the_stream_is_set(void **state)
{
    (void)state;
    EXPECT(f32, SINGLE, assert_success(cublasSetWorkspace(handle, t.a.memory, 0)), SUCCESS, true);
    if (mode == ALONE)
        EXPECT(f32, SINGLE, assert_success(cublasSetWorkspace(handle, t.a.memory, 256)), INVALID_VALUE,
               false);
    EXPECT(f32, SINGLE, (cublasSetWorkspace(handle, t.a.memory, 256), cublasSetStream(handle, NULL)), SUCCESS,
           true);
    assert_no_faults();
}

static const struct arch_driver *unwatched;
static int most_blocks;

static gemmlet_status count_blocks(struct arch_device *on, const struct arch_kernel *kernel,
                                   const struct arch_launch *launch)
{
    most_blocks = launch->blocks > most_blocks ? launch->blocks : most_blocks;
    return unwatched->launch(on, kernel, launch);
}

static void the_sm_count_target_is_honoured(void **state)
{
    (void)state;
    if (mode == REAL || device->target != ARCH_SM_90A)
        skip();
    struct arch_driver watched = *(unwatched = device->arch->driver);
    watched.launch = count_blocks;
    for (int target = 0; target <= 2; target += 2) {
        struct cublas_case t = {bf16, STRIDED_EX, .m = 136, .n = 136, .k = 64};
        case_open(&t, device);
        assert_success(cublasSetSmCountTarget(handle, target));
        most_blocks = 0;
        device->arch->driver = &watched;
        expect("a target", &t, CUBLAS_STATUS_SUCCESS, true);
        device->arch->driver = unwatched;
        assert_in_range(most_blocks, target ? 1 : 3, target ? target : INT32_MAX);
    }
    assert_no_faults();
}

static void matrices_and_vectors_are_copied(void **state)
{
    (void)state;
    const short sent[6] = {1, 2, 3, 4, 5, 6}, zeros[8] = {0};
    short got[8] = {0};
    void *memory = NULL;
    assert_ok(gemmlet_alloc(device, sizeof got, &memory));
    assert_success(cublasSetVector_64(8, sizeof(short), zeros, 1, memory, 1));
    assert_success(cublasSetMatrix(2, 2, sizeof(short), sent, 3, memory, 4));
    assert_success(cublasGetMatrix_64(4, 2, sizeof(short), memory, 4, got, 4));
    assert_memory_equal(got, ((short[]){1, 2, 0, 0, 4, 5, 0, 0}), sizeof got);
    assert_success(cublasGetVector(2, sizeof(short), memory, 4, got + 2, 5));
    assert_memory_equal(got, ((short[]){1, 2, 1, 0, 4, 5, 0, 4}), sizeof got);
    gemmlet_free(device, memory);
}

static void *toggle_atomics(void *done)
{
    for (int i = 0; !*(_Atomic bool *)done; i ^= 1)
        cublasSetAtomicsMode(handle, i);
    return NULL;
}

/* A math mode that came back after it was turned off would lower the precision. */
static void one_setting_never_undoes_another(void **state)
{
    (void)state;
    if (mode != ALONE)
        skip();
    _Atomic bool done = false;
    pthread_t other;
    int undone = 0;
    assert_int_equal(pthread_create(&other, NULL, toggle_atomics, (void *)&done), 0);
    for (int i = 0; i < 1000000; i++) {
        cublasMath_t wanted = i % 2 ? CUBLAS_TF32_TENSOR_OP_MATH : CUBLAS_DEFAULT_MATH, found;
        undone += cublasSetMathMode(handle, wanted) || cublasGetMathMode(handle, &found) || found != wanted;
    }
    done = true;
    pthread_join(other, NULL);
    assert_int_equal(undone, 0);
}

#define EXPECT_STATUS(call, expected)                                                         \
    do {                                                                                      \
        cublasStatus_t status = (call);                                                       \
        if (status != CUBLAS_STATUS_##expected) {                                             \
            print_error("%s is %s, not %s\n", #call, cublasGetStatusName(status), #expected); \
            faults++;                                                                         \
        }                                                                                     \
    } while (0)

/* NOLINTBEGIN(clang-analyzer-optin.core.EnumCastOutOfRange): these values are outside the enums on purpose */

static void settings_are_kept_and_checked(void **state)
{
    (void)state;
    cublasMath_t math, wanted = CUBLAS_TF32_TENSOR_OP_MATH | CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION;
    cublasPointerMode_t pointers;
    cublasAtomicsMode_t atomics;
    cudaStream_t stream;
    int version, major, target;
    assert_success(cublasSetSmCountTarget(handle, 3));
    assert_success(cublasSetMathMode(handle, wanted));
    assert_success(cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_DEVICE));
    assert_success(cublasSetAtomicsMode(handle, CUBLAS_ATOMICS_ALLOWED));
    assert_success(cublasSetStream(handle, cudaStreamPerThread));
    if (mode == ALONE) { /* as cuBLAS's manual says; cuBLAS 13.1 accepts both */
        EXPECT_STATUS(cublasSetMathMode(handle, 7), INVALID_VALUE);
        EXPECT_STATUS(cublasSetWorkspace(handle, (void *)4100, 256), INVALID_VALUE);
    }
    EXPECT_STATUS(cublasSetPointerMode(handle, 2), INVALID_VALUE);
    EXPECT_STATUS(cublasSetSmCountTarget(handle, -1), INVALID_VALUE);
    EXPECT_STATUS(cublasGetStream(handle, NULL), INVALID_VALUE);
    EXPECT_STATUS(cublasGetMathMode(handle, NULL), INVALID_VALUE);
    EXPECT_STATUS(cublasSetStream(NULL, NULL), NOT_INITIALIZED);
    EXPECT_STATUS(cublasGetPointerMode(NULL, &pointers), NOT_INITIALIZED);
    EXPECT_STATUS(cublasDestroy(NULL), NOT_INITIALIZED);
    EXPECT_STATUS(cublasSetVector(1, 4, &version, 0, &major, 1), INVALID_VALUE);
    assert_no_faults();
    assert_true(!cublasGetMathMode(handle, &math) && math == wanted);
    assert_true(!cublasGetPointerMode(handle, &pointers) && pointers == CUBLAS_POINTER_MODE_DEVICE);
    assert_true(!cublasGetSmCountTarget(handle, &target) && target == 3);
    assert_true(!cublasGetAtomicsMode(handle, &atomics) && atomics == CUBLAS_ATOMICS_ALLOWED);
    assert_true(!cublasGetStream(handle, &stream) && stream == cudaStreamPerThread);
    assert_true(!cublasGetVersion(handle, &version) && !cublasGetProperty(MAJOR_VERSION, &major) &&
                version / 10000 == major);
    assert_string_equal(cublasGetStatusName(CUBLAS_STATUS_NOT_SUPPORTED), "CUBLAS_STATUS_NOT_SUPPORTED");
    assert_string_equal(cublasGetStatusString(CUBLAS_STATUS_SUCCESS), "success");
}

static void bad_calls_get_their_status(void **state)
{
    (void)state;
    struct cublas_case plain;
    open_plain(&plain, f32, SINGLE);
    EXPECT_STATUS(case_call(&plain, NULL), NOT_INITIALIZED);
    case_close(&plain);
    EXPECT(f32, SINGLE, t.op_a = 7, INVALID_VALUE, false);
    EXPECT(f64, SINGLE, t.op_b = 7, INVALID_VALUE, false);
    EXPECT(f32, SINGLE, t.m = -1, INVALID_VALUE, false);
    EXPECT(f16, SINGLE, t.n = -1, INVALID_VALUE, false);
    EXPECT(bf16, SINGLE_EX, t.k = -1, INVALID_VALUE, false);
    EXPECT(f32, STRIDED, t.count = -1, INVALID_VALUE, false);
    EXPECT(f64, BATCHED, t.count = -1, INVALID_VALUE, false);
    EXPECT(f32, SINGLE, t.a.ld = 0, INVALID_VALUE, false);
    EXPECT(f32, SINGLE, t.a.ld--, INVALID_VALUE, false);
    EXPECT(bf16, STRIDED_EX, t.b.ld--, INVALID_VALUE, false);
    EXPECT(bf16, F32_EX, t.c.ld--, INVALID_VALUE, false);
    EXPECT(f32, SINGLE, (t.k = 0, t.b.ld = 0), INVALID_VALUE, false);
    EXPECT(bf16, SINGLE_EX, t.algorithm = 50, INVALID_VALUE, false);
    if (mode == ALONE) { /* as cuBLAS's manual says; null pointers can crash the real one */
        EXPECT(f32, SINGLE, t.alpha_at = NULL, INVALID_VALUE, false);
        EXPECT(f32, SINGLE_EX, t.beta_at = NULL, INVALID_VALUE, false);
        EXPECT(f32, SINGLE, t.c.first = NULL, INVALID_VALUE, false);
    }
    assert_no_faults();
}

static void types_that_do_not_go_together_are_refused(void **state)
{
    (void)state;
    EXPECT(bf16, SINGLE_EX, t.b.type = GEMMLET_F16, NOT_SUPPORTED, false);
    EXPECT(bf16, SINGLE_EX, t.kind.compute = CUBLAS_COMPUTE_16F, NOT_SUPPORTED, false);
    EXPECT(f64, SINGLE_EX, t.kind.compute = CUBLAS_COMPUTE_32F, NOT_SUPPORTED, false);
    assert_no_faults();
}

/* NOLINTEND(clang-analyzer-optin.core.EnumCastOutOfRange) */

int main(int count, char **arguments)
{
    const char *name = count > 1 ? arguments[1] : "alone";
    if (count > 2)
        cmocka_set_test_filter(arguments[2]);
    mode = strcmp(name, "front") == 0 ? FRONT : strcmp(name, "real") == 0 ? REAL : ALONE;
    gemmlet_device *own;
    if (gemmlet_open(NULL, &own) != GEMMLET_OK) {
        puts(gemmlet_last_error());
        return SKIPPED;
    }
    if (set_up(NULL) != 0)
        return 1;
    device = mode == REAL ? own : gemmlet_cublas_device(handle); /* each emulator has memory of its own */
    if (!device || tear_down(NULL) != 0)
        return 1;

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(every_call_is_right),
        TEST(precision_is_lowered_only_when_asked),
        TEST(tensor_op_math_uses_tf32),
        TEST(a_stream_can_be_captured),
        TEST(a_product_can_be_the_body_of_an_if_node),
        TEST(a_workspace_lasts_until_the_stream_is_set),
        TEST(the_sm_count_target_is_honoured),
        TEST(matrices_and_vectors_are_copied),
        TEST(edges_are_right),
        TEST(pointers_need_only_their_elements_alignment),
        TEST(one_setting_never_undoes_another),
        TEST(settings_are_kept_and_checked),
        TEST(bad_calls_get_their_status),
        TEST(types_that_do_not_go_together_are_refused),
    };
    int failures = cmocka_run_group_tests_name(name, tests, NULL, NULL);
    gemmlet_close(own);
    return failures != 0;
}
