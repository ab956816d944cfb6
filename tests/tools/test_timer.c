/* Timers on the emulator, against a peer whose candidates are fast, slow, idle or unwilling. */
#include <stdio.h>

#include "core/arithmetic.h"
#include "gemm/module/device.h"
#include "tests/tools/expect.h"
#include "tools/check/shape_spec.h"
#include "tools/timing/evaluate.h"

static struct timer timer;
static struct result results[4];

/* Each letter is a candidate: a digit d computes the product d * d times, and R refuses it. */
static const char *script;

static gemmlet_status enqueue(const void *context, const struct product *product)
{
    char letter = *(const char *)context;
    if (letter == 'R')
        return FAIL(GEMMLET_ERROR_UNSUPPORTED, "unwilling");
    for (int i = 0; i < (letter - '0') * (letter - '0'); i++)
        TRY(gemmlet_gemm_batched(timer.device, product->count, product->alpha, product->beta,
                                 &product->args));
    return GEMMLET_OK;
}

static gemmlet_status list(struct peer *peer, const struct product *product,
                           struct peer_candidate candidates[PEER_MAX_CANDIDATES], int *count)
{
    (void)peer;
    assert_int_equal(product->args.workspace_size, METHOD_WORKSPACE_BYTES);
    for (*count = 0; script[*count]; ++*count) {
        candidates[*count].routine = (struct routine){enqueue, script + *count};
        snprintf(candidates[*count].name, sizeof candidates->name, "candidate %d", *count);
    }
    return GEMMLET_OK;
}

static struct shape small_shape(void)
{
    struct shape shape = SHAPE_DEFAULT;
    shape.m = 9;
    shape.n = 17;
    shape.k = 24;
    shape.ldc = 20;
    return shape;
}

static void run(struct shape shape, const char *candidates)
{
    struct peer peer = {"scripted", list, NULL};
    script = candidates;
    timer.peer = candidates ? &peer : NULL;
    gemmlet_status status = evaluate_shape(&timer, &shape, (const char *const[]){NULL}, 1, results);
    timer.peer = NULL;
    assert_ok(status);
}

TEST(the_fastest_right_candidate_is_the_peer)
{
    run(small_shape(), "40R4414");
    assert_int_equal(results[0].outcome, OUTCOME_TIMED);
    assert_int_equal(results[1].outcome, OUTCOME_TIMED);
    assert_string_equal(results[1].label, "candidate 5");
    assert_holds(results[1].note, "candidate 1: C(0, 0)"); /* although a right result was there before it */
}

TEST(a_peer_with_no_right_candidate_is_not_timed)
{
    run(small_shape(), "0R");
    assert_int_equal(results[1].outcome, OUTCOME_WRONG);
    run(small_shape(), "R");
    assert_int_equal(results[0].outcome, OUTCOME_TIMED);
    assert_int_equal(results[1].outcome, OUTCOME_SKIPPED);
    assert_holds(results[1].note, "unwilling");
}

static gemmlet_status launch_nothing(struct arch_device *device, const struct arch_kernel *kernel,
                                     const struct arch_launch *launch)
{
    (void)device, (void)kernel, (void)launch;
    return GEMMLET_OK;
}

TEST(a_wrong_result_is_not_timed)
{
    struct arch_driver idle = arch_emu_driver;
    idle.launch = launch_nothing;
    timer.device->arch->driver = &idle;
    run(small_shape(), NULL);
    timer.device->arch->driver = &arch_emu_driver;
    assert_int_equal(results[0].outcome, OUTCOME_WRONG);
    assert_holds(results[0].note, "C(0, 0)");
    assert_true(results[0].timing.seconds == 0);
}

TEST(a_refused_configuration_leaves_the_others)
{
    struct shape shape = small_shape();
    const char *const configs[] = {"nonsense", NULL, "multistage:tile=64x64x64,warps=2x2,stages=3"};
    assert_ok(evaluate_shape(&timer, &shape, configs, 3, results));
    assert_int_equal(results[0].outcome, OUTCOME_SKIPPED);
    assert_holds(results[0].note, "nonsense");
    assert_true(results[1].outcome == OUTCOME_TIMED && results[1].timing.seconds > 0);
    assert_true(results[2].outcome == OUTCOME_TIMED && results[2].timing.seconds > 0);
    assert_string_equal(results[2].label, configs[2]);
}

TEST(an_approximating_peer_is_compared_with_gemmlet)
{
    struct shape shape = small_shape();
    assert_ok(epilogue_read("bias_n+save_z+gelu_tanh", &shape.epilogue));
    run(shape, "01");
    assert_int_equal(results[1].outcome, OUTCOME_TIMED);
    assert_string_equal(results[1].label, "candidate 1");
    assert_holds(results[1].note, "but gemmlet's has");
}

/* Runs a product, and keeps the last one that the timing hands out. */
static struct product last;

static gemmlet_status enqueue_and_keep(const void *context UNUSED, const struct product *product)
{
    last = *product;
    return enqueue("1", product);
}

static gemmlet_status list_keeper(struct peer *peer UNUSED, const struct product *product UNUSED,
                                  struct peer_candidate candidates[PEER_MAX_CANDIDATES], int *count)
{
    candidates[0] = (struct peer_candidate){{enqueue_and_keep, NULL}, "keeper"};
    *count = 1;
    return GEMMLET_OK;
}

/* The copy's results must be those of the check's own matrices, which lie elsewhere. */
static void check_copies(struct shape shape, bool joined)
{
    struct peer peer = {"keeper", list_keeper, NULL};
    struct timer rotating = timer;
    rotating.peer = &peer;
    rotating.plan.rounds = 1;
    rotating.rotation_bytes = (int64_t)(2.5 * shape_bytes(&shape));
    struct workload *workload;
    assert_ok(workload_open(&rotating, &shape, &workload));
    assert_ok(evaluate_check(workload, NULL, results));
    assert_ok(evaluate_time(workload, (const char *const[]){NULL}, 1, results));
    assert_true(results[0].outcome == OUTCOME_TIMED && results[1].outcome == OUTCOME_TIMED);
    assert_int_equal(product_has_joined_gate(&last), joined);

    struct check_spec spec = shape_check_spec(&shape);
    spec.fill = CHECK_REAL;
    spec.seed = timer.seed;
    struct check *check;
    struct check_verdict verdict;
    assert_ok(check_create(timer.device, &spec, &check));
    last.args.c = check_args(check).c;
    last.args.save_z = check_args(check).save_z;
    for (int packed = 0; packed <= is_bricks(spec.scaling);
         packed++) { /* the peer's weights, then gemmlet's */
        last.args = packed ? product_call(&last) : last.args;
        assert_ok(check_reset(check));
        assert_ok(enqueue("1", &last));
        assert_ok(gemmlet_sync(timer.device, timer.stream));
        assert_ok(check_all(check, &verdict));
        assert_string_equal(verdict.fault, "");
    }
    check_destroy(check);
    workload_close(workload);
}

TEST(copies_hold_packed_weights_and_block_scales)
{
    static const char *const types[] = {"bf16/q4",   "f16/q8g32",     "bf16/mxfp4",
                                        "f16/nvfp4", "e4m3/block128", "e4m3/block1"};
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        struct shape shape = small_shape();
        shape.n = shape.ldc = 136;
        shape.k = 160;
        shape.batch = 2;
        assert_ok(input_types_read(types[i], &shape.type));
        assert_ok(epilogue_read("gate", &shape.epilogue));
        check_copies(shape, false);
    }
}

TEST(copies_hold_every_matrix_and_pointer)
{
    struct shape shape = small_shape();
    shape.layout.b = GEMMLET_COL_MAJOR;
    assert_ok(epilogue_read("save_z+silu+derivative+gate", &shape.epilogue));
    check_copies(shape, true);
    shape.batch = 3;
    for (shape.pointers = SHAPE_STRIDED; shape.pointers <= SHAPE_ALIGNED_POINTERS; shape.pointers++)
        check_copies(shape, false);
}

TEST(an_addend_is_a_beta_of_1_on_c_itself)
{
    struct shape shape = small_shape();
    shape.epilogue.terms = TERM_ADDEND;
    timer.peer = &(struct peer){"keeper", list_keeper, NULL};
    gemmlet_status status = evaluate_shape(&timer, &shape, (const char *const[]){NULL}, 1, results);
    timer.peer = NULL;
    assert_ok(status);
    assert_true(results[0].outcome == OUTCOME_TIMED && results[1].outcome == OUTCOME_TIMED);
    assert_true(last.beta == 1 && peer_epilogue(&last.args).terms == 0);
}

TEST(a_shape_too_large_is_skipped)
{
    struct shape shape = SHAPE_DEFAULT;
    shape.m = shape.n = 1000000;
    shape.k = 8;
    run(shape, "1");
    assert_int_equal(results[0].outcome, OUTCOME_SKIPPED);
    assert_holds(results[0].note, "2000.0 GB");
}

int main(void)
{
    if (timer_open("emu:sm_90a", (struct method)METHOD_DEFAULT, &timer) != GEMMLET_OK) {
        puts(gemmlet_last_error());
        return 1;
    }
    timer.plan.rounds = 5;
    timer.rotation_bytes = 2000; /* two sets */
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_fastest_right_candidate_is_the_peer),
                                       cmocka_unit_test(a_peer_with_no_right_candidate_is_not_timed),
                                       cmocka_unit_test(a_wrong_result_is_not_timed),
                                       cmocka_unit_test(a_refused_configuration_leaves_the_others),
                                       cmocka_unit_test(an_approximating_peer_is_compared_with_gemmlet),
                                       cmocka_unit_test(copies_hold_every_matrix_and_pointer),
                                       cmocka_unit_test(copies_hold_packed_weights_and_block_scales),
                                       cmocka_unit_test(an_addend_is_a_beta_of_1_on_c_itself),
                                       cmocka_unit_test(a_shape_too_large_is_skipped)};
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    timer_close(&timer);
    return failures;
}
