/* Conformance: the typed layer's numbers, objects and vectors. */
#include "tests/arch/primitives/fixture.h"
#include "tests/arch/primitives/typed_kernels.h"

#include "core/arithmetic.h"

/* In the order of ARCH_SCALARS and ARCH_WIDE_SCALARS. Only the first ten have vectors. */
static const struct {
    const char *name;
    int bytes;
} types[] = {{"i8", 1},  {"u8", 1},  {"i16", 2}, {"u16", 2}, {"i32", 4},   {"u32", 4},
             {"i64", 8}, {"u64", 8}, {"f32", 4}, {"f64", 8}, {"i128", 16}, {"u128", 16}};

/* Of the input's number at byte `at`. */
static bool above_zero(const char *name, int bytes, int at)
{
    static const uint8_t zero[16];
    if (name[0] == 'f')
        return bytes == 4 ? input.f32[at / 4] > 0 : input.f64[at / 8] > 0;
    return memcmp(&input.u8[at], zero, bytes) != 0 && (name[0] == 'u' || input.u8[at + bytes - 1] < 0x80);
}

static void test_scalars(void)
{
    for (int policy = 0; policy <= ARCH_LOAD_NO_ALLOCATE; policy++) {
        begin();
        /* Signalling NaNs with payloads, which any floating-point operation would change. */
        input.u32[8 * SCALAR_REGION / 4] = 0x7f812345;
        input.u64[9 * SCALAR_REGION / 8] = 0xfff0000123456789;
        for (int type = 0; type < (int)COUNT_OF(types); type++)
            for (int thread = 0; thread < THREADS; thread++) {
                int bytes = types[type].bytes, at = type * SCALAR_REGION;
                memcpy(&expected.u8[at + 2 * thread * bytes], &input.u8[at + thread * bytes], bytes);
                expected.u8[at + 2 * 16 * THREADS + thread] =
                    above_zero(types[type].name, bytes, at + thread * bytes);
            }
        int store_policy = policy % (ARCH_STORE_VOLATILE + 1);
        run((struct run){OF(move_scalars)}, (struct params){.policy = policy, .form = store_policy});
        compare("load policy %d, store policy %d", policy, store_policy);
    }
}

static void test_objects(void)
{
    static const struct {
        int start, bytes;
    } moved[] = {{3, 3}, {6, 6}, {12, 12}, {48, 48}, {40, 40}, {32, 31}};
    begin();
    for (int region = 0; region < (int)COUNT_OF(moved); region++)
        for (int thread = 0; thread < THREADS; thread++) {
            int at = region * OBJECT_REGION + thread * OBJECT_SLOT + moved[region].start;
            memcpy(&expected.u8[at], &input.u8[at], moved[region].bytes);
        }
    run((struct run){OF(move_objects)}, (struct params){0});
    compare("regions of %d words", OBJECT_REGION / 4);
}

static void check_vectors(enum space space)
{
    static const int lengths[] = {2, 3, 4, 8, 16};
    begin();
    for (int form = 0; form < 10 * 5 * 2; form++) {
        int bytes = types[form / 10].bytes, n = lengths[form / 2 % 5], aligned = form % 2;
        int step = (aligned && n == 3 ? 4 : n) * bytes;
        memcpy(&expected, &input, sizeof(uint8_t[VECTOR_THREADS][VECTOR_SLOT]));
        for (int thread = 0; thread < VECTOR_THREADS; thread++) {
            int base = thread * VECTOR_SLOT + (aligned ? 0 : bytes);
            for (int i = 0; i < n; i++)
                memcpy(&expected.u8[base + step + i * bytes],
                       &input.u8[base + 2 * step + (n - 1 - i) * bytes], bytes);
        }
        run((struct run){OF(move_vectors)}, (struct params){.type = space, .form = form});
        compare("vload%s%d of %s", aligned ? "a" : "", n, types[form / 10].name);
    }
}

static void test_global_vectors(void)
{
    check_vectors(SPACE_GLOBAL);
}

static void test_shared_vectors(void)
{
    check_vectors(SPACE_SHARED);
}

static void test_private_vectors(void)
{
    check_vectors(SPACE_PRIVATE);
}

const struct test typed_tests[] = {
    {.name = "scalars", .run = test_scalars},
    {.name = "objects", .run = test_objects},
    {.name = "global_vectors", .run = test_global_vectors},
    {.name = "shared_vectors", .run = test_shared_vectors},
    {.name = "private_vectors", .run = test_private_vectors},
    {0},
};
