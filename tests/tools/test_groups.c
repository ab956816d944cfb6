/* Grouped products in the tools: drawn routings, what their check catches, the peer and the floor. */
#include <math.h>
#include <stdio.h>

#include "tests/tools/expect.h"
#include "tools/check/shape_spec.h"
#include "tools/shapes/list.h"
#include "tools/timing/timer.h"

static struct shape shape_of(const char *row)
{
    char text[256];
    struct shape_list list;
    snprintf(text, sizeof text, "m,n,k,epilogue,group_sizes\n%s\n", row);
    assert_ok(shape_list_parse("list", text, &list));
    struct shape shape = list.shapes[0];
    shape_list_free(&list);
    return shape;
}

TEST(a_drawn_routing_is_uneven_and_fills_its_room)
{
    enum { GROUPS = 128, MEAN = 256, ROOM = GROUPS * MEAN };
    int32_t ends[GROUPS];
    double squares = 0;
    assert_int_equal(routing_ends((struct routing){GROUPS, ROOM, NULL, 1}, ends), 0);
    assert_int_equal(ends[GROUPS - 1], ROOM);
    for (int i = 0; i < GROUPS; i++)
        squares += pow((double)(ends[i] - (i ? ends[i - 1] : 0)) / MEAN - 1, 2);
    assert_true(fabs(sqrt(squares / GROUPS) - 0.4) < 0.1);
    assert_int_equal(routing_ends((struct routing){GROUPS, 8, NULL, 1}, NULL), GROUPS - 8);
}

enum mistake { NONE, MOVED_END, LONGER_LAST_GROUP, NO_GATHER, NO_SCATTER, ONE_BIAS, OTHER_LIMIT, MISTAKES };

static bool passes(gemmlet_device *device, struct check *check, enum mistake mistake)
{
    const int32_t ends[] = {9, 9 + (mistake == MOVED_END), 30 + (mistake == LONGER_LAST_GROUP)};
    gemmlet_args args = check_args(check);
    struct check_verdict verdict;
    assert_ok(gemmlet_upload(device, (void *)args.group_ends, ends, sizeof ends));
    if (mistake == NO_GATHER)
        args.gather = (gemmlet_index){0};
    if (mistake == NO_SCATTER)
        args.scatter = (gemmlet_index){0};
    if (mistake == ONE_BIAS)
        args.bias_n.stride = 0;
    if (mistake == OTHER_LIMIT)
        args.gate_limit = 7.25F;
    assert_ok(check_reset(check));
    assert_ok(gemmlet_gemm_batched(device, 3, 1, 0, &args));
    assert_ok(check_all(check, &verdict));
    return verdict.right;
}

TEST(the_check_catches_each_mistake)
{
    const struct shape shapes[] = {
        shape_of("33,16,40,groups_m+gather+bias_n+clamped_swiglu+gate+scatter,9 0 21"),
        shape_of("16,16,33,groups_k+gather,9 0 21")};
    gemmlet_device *device;
    assert_ok(gemmlet_open("emu", &device));
    for (int i = 0; i < 2; i++) {
        struct check_spec spec = shape_check_spec(&shapes[i]);
        struct check *check;
        assert_ok(check_create(device, &spec, &check));
        for (enum mistake mistake = NONE; mistake < (i ? NO_SCATTER : MISTAKES); mistake++)
            if (passes(device, check, mistake) != (mistake == NONE))
                fail_msg("shape %d was misjudged with mistake %d", i, (int)mistake);
        check_destroy(check);
    }
    gemmlet_close(device);
}

TEST(no_peer_takes_groups_for_a_batch)
{
    struct shape shape = shape_of("8,8,8,groups_k,4 4");
    struct peer_call call;
    assert_refused(peer_restate(&(struct product){shape_args(&shape), 2, .alpha = 1}, &call),
                   "grouped product");
}

TEST(the_floor_counts_only_the_experts_that_are_used)
{
    const struct timer h200 = {.info.model = "NVIDIA H200"}, other = {.info.model = "NVIDIA A100"};
    struct shape few = shape_of("2,28672,4096,groups_m,0 0 0 1 0 0 0 1");
    struct shape many = shape_of("28672,4096,8192,groups_k,4096 4096");
    assert_true(fabs(timer_floor(&h200, &few) - 107.89e-6) < 1e-8);
    assert_true(fabs(timer_floor(&h200, &many) - 2532.87e-6) < 1e-8);
    assert_true(timer_floor(&other, &few) == 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_drawn_routing_is_uneven_and_fills_its_room),
                                       cmocka_unit_test(the_check_catches_each_mistake),
                                       cmocka_unit_test(no_peer_takes_groups_for_a_batch),
                                       cmocka_unit_test(the_floor_counts_only_the_experts_that_are_used)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
