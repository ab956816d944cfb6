/* Conformance: thread numbers, barriers, atomics, fences and dependent launch. */
#include "tests/arch/primitives/fixture.h"
#include "tests/arch/primitives/threads_kernels.h"

static void test_numbers(void)
{
    begin();
    uint32_t id = 0;
    while (strcmp(arch_target_describe(id).name, target.name) != 0)
        id++;
    for (uint32_t i = 0; i < 3 * THREADS; i++)
        memcpy(&expected.u32[4 * i], (uint32_t[]){i % THREADS, i / THREADS, 3, id}, 16);
    run((struct run){OF(number_threads), .blocks = 3}, (struct params){0});
    compare("thread, block, blocks and target");
}

static void test_broadcast(void)
{
    begin();
    for (int i = 0; i < THREADS; i++)
        expected.u32[i] = input.u32[i - i % target.lanes];
    run((struct run){OF(broadcast)}, (struct params){0});
    compare("lane 0's value");
}

static void test_count_lanes(void)
{
    begin();
    for (int i = 0; i < THREADS; i++) {
        expected.u32[i] = (uint32_t)target.lanes << 16;
        for (int lane = 0; lane < target.lanes; lane++)
            expected.u32[i] += input.u32[i - i % target.lanes + lane] & 1;
    }
    run((struct run){OF(count_lanes)}, (struct params){0});
    compare("the lanes with an odd value, and all lanes");
}

static void test_elect(void)
{
    begin();
    for (int i = 0; i < THREADS; i++)
        expected.u32[i] = 1;
    run((struct run){OF(elect)}, (struct params){0});
    compare("one lane of each warp, the same each time");
}

static void check_exchange(int form)
{
    begin();
    int group = form == WARP_SYNC ? target.lanes : THREADS;
    for (int i = 0; i < THREADS; i++)
        expected.u32[i] = input.u32[i - i % group + (i + 5 * 45) % group];
    run((struct run){OF(exchange)}, (struct params){.form = form, .count = 5, .offset = 45});
    compare("five exchanges");
}

static void test_block_sync(void)
{
    check_exchange(BLOCK_SYNC);
}

static void test_shared_sync(void)
{
    check_exchange(SHARED_SYNC);
}

static void test_warp_sync(void)
{
    check_exchange(WARP_SYNC);
}

static void check_tickets(bool swap)
{
    begin();
    for (int i = 0; i < 3 * THREADS; i++) {
        expected.u64[1 + i] = expected.u64[0];
        expected.u64[0] += TICKET_STEP;
    }
    run((struct run){OF(take_tickets), .blocks = 3}, (struct params){.form = swap});
    compare("the counter, then each old value");
}

static void test_atomic_add(void)
{
    check_tickets(false);
}

static void test_compare_swap(void)
{
    check_tickets(true);
}

static void test_atomic_ticket(void)
{
    begin();
    for (int i = 0; i <= 3 * THREADS; i++)
        expected.u32[i] = i > 0;
    run((struct run){OF(draw_tickets), .blocks = 3}, (struct params){.count = 3 * THREADS - 1});
    compare("the counter, then a mark for each ticket");
}

static void test_device_fence(void)
{
    enum { BLOCKS = 200 };
    begin();
    expected.u64[0] += BLOCKS;
    memset(&expected.u32[2], 0, sizeof(uint32_t[THREADS]));
    for (int i = 0; i < BLOCKS * THREADS; i++) {
        expected.u32[2 + i % THREADS] += input.u32[i];
        expected.u32[2 + THREADS + i] = input.u32[i];
    }
    run((struct run){OF(last_block_sums), .blocks = BLOCKS}, (struct params){0});
    compare("the counter, the sums and the parts");
}

static void test_dependent_launch(void)
{
    enum { LAUNCHES = 8, STEPS = 20000 };
    begin();
    uint32_t value = expected.u32[0];
    for (int i = 0; i < LAUNCHES * STEPS; i++)
        value = value * 33 + (value >> 7);
    for (int i = 0; i < THREADS; i++)
        expected.u32[i] = value;
    run((struct run){OF(chain), .launches = LAUNCHES, .early = target.features & ARCH_DEPENDENT_LAUNCH},
        (struct params){.count = STEPS});
    compare("a chain of launches");
}

const struct test threads_tests[] = {
    {.name = "thread_numbers", .run = test_numbers},
    {.name = "broadcast", .run = test_broadcast},
    {.name = "count_lanes", .run = test_count_lanes},
    {.name = "elect", .run = test_elect},
    {.name = "block_sync", .run = test_block_sync},
    {.name = "shared_sync", .run = test_shared_sync},
    {.name = "warp_sync", .run = test_warp_sync},
    {.name = "atomic_add", .run = test_atomic_add},
    {.name = "atomic_compare_swap", .run = test_compare_swap},
    {.name = "atomic_ticket", .run = test_atomic_ticket},
    {.name = "device_fence", .run = test_device_fence},
    {.name = "dependent_launch", .run = test_dependent_launch},
    {0},
};
