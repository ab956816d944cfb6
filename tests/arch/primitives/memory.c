/* Conformance: loads and stores at each width and policy, shared memory and asynchronous copies. */
#include "tests/arch/primitives/fixture.h"
#include "tests/arch/primitives/memory_kernels.h"

static void check_loads(int policy, bool shared)
{
    begin();
    for (int level = 0; level < WIDTHS; level++)
        for (int thread = 0; thread < THREADS; thread++) {
            int bytes = 1 << level, at = slot(thread, level);
            memset(&expected.u8[at], 0xff, 16);
            expected.u32[at / 4] = 0;
            memcpy(&expected.u8[at], &input.u8[at + bytes], bytes);
        }
    run((struct run){OF(load_widths)}, (struct params){.policy = policy, .form = shared});
    compare("policy %d", policy);
}

static void check_stores(int policy, bool shared)
{
    begin();
    for (int level = 0; level < WIDTHS; level++)
        for (int thread = 0; thread < THREADS; thread++) {
            int bytes = 1 << level, at = slot(thread, level);
            memcpy(&expected.u8[at + bytes], &input.u8[at], bytes);
        }
    run((struct run){OF(store_widths)}, (struct params){.policy = policy, .form = shared});
    compare("policy %d", policy);
}

static void test_load(void)
{
    for (int policy = 0; policy <= ARCH_LOAD_NO_ALLOCATE; policy++)
        check_loads(policy, false);
}

static void test_store(void)
{
    for (int policy = 0; policy <= ARCH_STORE_VOLATILE; policy++)
        check_stores(policy, false);
}

static void test_shared_load(void)
{
    check_loads(0, true);
}

static void test_shared_store(void)
{
    check_stores(0, true);
}

static void test_shared_address(void)
{
    begin();
    for (int thread = 0; thread < THREADS; thread++) {
        expected.u32[2 * thread] = 0;
        expected.u32[2 * thread + 1] = 4 * thread;
    }
    run((struct run){OF(shared_addresses)}, (struct params){0});
    compare("the base's alignment, and each pointer's address");
}

static void test_copy(void)
{
    for (int policy = 0; policy <= ARCH_LOAD_NO_ALLOCATE; policy++)
        for (int bytes = 4; bytes <= 16; bytes *= 2) {
            begin();
            for (int i = 0; i < COPY_GROUPS * THREADS; i++) {
                memset(&expected.u8[16 * i], 0, bytes);
                memcpy(&expected.u8[16 * i], &input.u8[16 * i], i % THREADS % (bytes + 1));
            }
            run((struct run){OF(copy_groups)}, (struct params){.policy = policy, .bytes = bytes});
            compare("policy %d, %d bytes", policy, bytes);
        }
}

const struct test memory_tests[] = {
    {.name = "load", .run = test_load},
    {.name = "store", .run = test_store},
    {.name = "shared_load", .run = test_shared_load},
    {.name = "shared_store", .run = test_shared_store},
    {.name = "shared_address", .run = test_shared_address},
    {.name = "copy", .run = test_copy, .features = ARCH_ASYNC_COPY},
    {0},
};
