/* Conformance: clusters, transaction barriers and tensor copies. */
#include "tests/arch/primitives/cluster_kernels.h"
#include "tests/arch/primitives/fixture.h"

#include "core/arithmetic.h"

#include <math.h>
#include <stdio.h>

static void test_cluster_store(void)
{
    for (int size = 2; size <= ARCH_MAX_CLUSTER; size++) {
        begin();
        for (int block = 0; block < 2 * size; block++) {
            int next = block - block % size + (block + 1) % size;
            memcpy(&expected.u32[4 * THREADS * next], &input.u32[4 * THREADS * block],
                   sizeof(uint32_t[4 * THREADS]));
        }
        run((struct run){OF(pass_to_peer), .blocks = 2 * size, .cluster = size},
            (struct params){.count = size});
        compare("clusters of %d", size);
    }
}

static void test_barrier(void)
{
    enum { ROUNDS = 9 };
    begin();
    for (int round = 0; round < ROUNDS; round++)
        for (int thread = 32; thread < THREADS; thread++)
            expected.u32[THREADS * round + thread] = input.u32[32 * round + thread % 32];
    run((struct run){OF(hand_over)}, (struct params){.count = ROUNDS});
    compare("rounds of %d words", THREADS);
}

static void test_barrier_arrive_copied(void)
{
    begin();
    for (int thread = 32; thread < THREADS; thread++)
        expected.u32[thread] = input.u32[thread % 32];
    run((struct run){OF(hand_over_copies)}, (struct params){0});
    compare("the copied words");
}

static void test_barrier_arrive_at(void)
{
    for (int size = 2; size <= ARCH_MAX_CLUSTER; size *= 2) {
        begin();
        for (int block = 0; block < 2 * size; block++) {
            expected.u32[2 * block] = input.u32[block];
            expected.u32[2 * block + 1] = input.u32[block] + (block % size ? expected.u32[2 * block - 1] : 0);
        }
        run((struct run){OF(signal_peers), .blocks = 2 * size, .cluster = size},
            (struct params){.count = size});
        compare("clusters of %d", size);
    }
}

/* Three planes of 40 lines of `line` bytes, all padded. Without a swizzle, a box line is 48 bytes. */
static struct arch_tensor tensor_of(int element_bytes, int swizzle, int line)
{
    return (struct arch_tensor){.element_bytes = element_bytes,
                                .width = line / element_bytes,
                                .lines = 40,
                                .planes = 3,
                                .line_bytes = 400,
                                .plane_bytes = 17600,
                                .box_width = (swizzle ? swizzle : 48) / element_bytes,
                                .box_lines = 20,
                                .swizzle = swizzle};
}

static int box_bytes(const struct arch_tensor *tensor)
{
    return tensor->box_lines * tensor->box_width * tensor->element_bytes;
}

/* The array's byte for byte `index` of the box at `corner`'s x and y in plane z, or -1 if that is outside. */
static int64_t array_byte(const struct arch_tensor *tensor, const struct params *corner, int z, int index)
{
    int box_line = tensor->box_width * tensor->element_bytes;
    int x = corner->x * tensor->element_bytes + index % box_line, y = corner->y + index / box_line;
    bool inside = x >= 0 && x < tensor->width * tensor->element_bytes && y >= 0 && y < tensor->lines &&
                  (z < tensor->planes || tensor->anywhere);
    return inside ? z * tensor->plane_bytes + y * tensor->line_bytes + x : -1;
}

static void compare_box(const struct arch_tensor *tensor, const struct params *params)
{
    compare("%d-byte elements, swizzle %d, corner (%d, %d, %d), shared offset %d, ranks %x, policy %d",
            tensor->element_bytes, tensor->swizzle, params->x, params->y, params->z, params->offset,
            params->ranks, params->policy);
}

static void check_load(struct arch_tensor tensor, int blocks, struct params params)
{
    begin();
    params.bytes = box_bytes(&tensor);
    for (int block = 0; block < blocks; block++)
        for (int i = 0; i < params.bytes && (params.ranks ? params.ranks >> block & 1 : block == params.form);
             i++) {
            int64_t from = array_byte(&tensor, &params, params.z, i);
            expected.u8[block * STAGE_BYTES + swizzled(params.offset + i, tensor.swizzle)] =
                from < 0 ? 0 : input.u8[from];
        }
    run((struct run){OF(load_box), .blocks = blocks, .cluster = blocks, .tensor = &tensor}, params);
    compare_box(&tensor, &params);
}

static void check_store(struct arch_tensor tensor, struct params params)
{
    begin();
    for (int stage = 0; stage < 2; stage++)
        for (int i = 0; i < box_bytes(&tensor); i++) {
            int64_t to = array_byte(&tensor, &params, params.z + stage, i);
            if (to >= 0)
                expected.u8[to] = input.u8[stage * STAGE_BYTES + swizzled(params.offset + i, tensor.swizzle)];
        }
    run((struct run){OF(store_boxes), .tensor = &tensor, .tensor_is_output = true}, params);
    compare_box(&tensor, &params);
}

/* x is in bytes. The third starts part of the way through a swizzle's pattern; then come the end of the
 * lines, the end of the plane, both, and nothing but the outside. */
static const struct {
    int x, y, z, offset;
} corners[] = {{0, 0, 0, 0},   {48, 7, 1, 1024}, {16, 3, 1, 384}, {320, 2, 0, 0},
               {32, 33, 1, 0}, {320, 39, 2, 0},  {352, 40, 0, 0}};
static const int swizzles[] = {0, 32, 64, 128};

/* Loads have lines that end inside a 16-byte piece, which stores must not. */
static void check_corners(bool store, bool anywhere)
{
    for (int bytes = 1; bytes <= 8; bytes *= 2)
        for (size_t s = 0; s < COUNT_OF(swizzles); s++)
            for (size_t i = 0; i < COUNT_OF(corners) - anywhere; i++) { /* which faults on the last */
                struct params params = {.x = corners[i].x / bytes,
                                        .y = corners[i].y,
                                        .z = corners[i].z,
                                        .offset = corners[i].offset};
                params.policy = (int)(i + s) % (store ? ARCH_STORE_VOLATILE + 1 : ARCH_LOAD_NO_ALLOCATE + 1);
                struct arch_tensor tensor = tensor_of(bytes, swizzles[s], store ? 336 : 336 - bytes);
                tensor.anywhere = anywhere;
                params.plane_bytes = anywhere ? (int)tensor.plane_bytes : 0;
                if (store)
                    check_store(tensor, params);
                else
                    check_load(tensor, 1, params);
            }
}

static void test_tensor_load(void)
{
    check_corners(false, false);
}

static void test_tensor_store(void)
{
    check_corners(true, false);
}

static void test_tensor_load_anywhere(void)
{
    check_corners(false, true);
}

static void test_tensor_store_anywhere(void)
{
    check_corners(true, true);
}

/* Loads the input's first 640 words through a map that rounds, and judges the 19 bits that count. Each of
 * the first `shown` that differs from arch_round_tf32 is printed. */
static void check_rounding(const char *what, int shown)
{
    struct arch_tensor tensor = tensor_of(4, 128, 128);
    tensor.line_bytes = 128;
    tensor.rounds_to_tf32 = true;
    run((struct run){OF(load_box), .cluster = 1, .tensor = &tensor},
        (struct params){.bytes = box_bytes(&tensor)});
    for (int i = 0; i < box_bytes(&tensor) / 4; i++) {
        int at = swizzled(4 * i, tensor.swizzle) / 4;
        uint32_t wanted = arch_nearest_tf32(input.u32[i]), seen = output.u32[at] & 0xffffe000;
        bool right = seen == wanted || (isnan(arch_as_float(seen)) && isnan(input.f32[i]));
        expected.u32[at] = right ? output.u32[at] : wanted;
        if (!right && i < shown)
            printf("    %08x was loaded as %08x, but arch_round_tf32 gives %08x\n", input.u32[i],
                   output.u32[at], wanted);
    }
    compare("%s", what);
}

static void test_tensor_tf32(void)
{
    /* Infinities and NaNs; numbers that round to infinity or just do not; zeros and subnormals. */
    static const uint32_t edges[] = {0x7f800000, 0xff800000, 0x7f800001, 0x7f801000, 0x7fc00000, 0x7fffffff,
                                     0xffffffff, 0x7f7fffff, 0xff7fffff, 0x7f7ff000, 0x7f7fefff, 0x00000000,
                                     0x80000000, 0x00000fff, 0x00001001, 0x80123456, 0x007fffff};
    begin();
    for (int i = 0; i < BUFFER_BYTES / 4; i++)
        input.u32[i] = (input.u32[i] & 0xbfffffff) | 0x20000001;
    check_rounding("normal numbers that are not ties", 4);
    for (int i = 0; i < BUFFER_BYTES / 4; i++)
        input.u32[i] = (input.u32[i] & 0x7fffc000) | (uint32_t)i / 2 << 31 | (uint32_t)i % 2 << 13 | 0x1000;
    check_rounding("ties", 4);
    memset(&input, 0, sizeof input);
    memcpy(&input, edges, sizeof edges);
    check_rounding("the ends of the range", COUNT_OF(edges));
}

/* Rank 1 issues each: for itself with no mask, and for masks with and without itself. */
static void test_tensor_multicast(void)
{
    static const int masks[] = {0, 0x3, 0xf, 0xa, 0x5};
    for (size_t s = 0; s < COUNT_OF(swizzles); s++)
        for (size_t i = 0; i < COUNT_OF(masks); i++) {
            int policy = s % 2 ? ARCH_LOAD_CS : ARCH_LOAD_DEFAULT;
            check_load(
                tensor_of(2, swizzles[s], 336), 4,
                (struct params){.x = 160, .y = 25, .z = 1, .form = 1, .ranks = masks[i], .policy = policy});
        }
}

const struct test cluster_tests[] = {
    {.name = "cluster_store", .run = test_cluster_store, .features = ARCH_CLUSTERS},
    {.name = "barrier", .run = test_barrier, .features = ARCH_MBARRIER},
    {.name = "barrier_arrive_copied", .run = test_barrier_arrive_copied, .features = ARCH_MBARRIER},
    {.name = "barrier_arrive_at", .run = test_barrier_arrive_at, .features = ARCH_CLUSTERS},
    {.name = "tensor_load", .run = test_tensor_load, .features = ARCH_TMA},
    {.name = "tensor_multicast", .run = test_tensor_multicast, .features = ARCH_CLUSTERS},
    {.name = "tensor_store", .run = test_tensor_store, .features = ARCH_TMA},
    {.name = "tensor_load_anywhere", .run = test_tensor_load_anywhere, .features = ARCH_TMA},
    {.name = "tensor_store_anywhere", .run = test_tensor_store_anywhere, .features = ARCH_TMA},
    {.name = "tensor_tf32", .run = test_tensor_tf32, .features = ARCH_TMA},
    {0},
};
