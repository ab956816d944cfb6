/* A beta that is not 0 counts as the part `addend`: in the log, in a plan, and in finding an entry. */
#include "tests/gemm/tuning/support.h"

#define ADDING(m, config) GPU "type=f16 layout=nt m=" #m " n=24 k=128 epilogue=addend config=" config ";"
#define IDENTITY \
    "float gemmlet_epilogue(float z, int64_t row, int64_t col, int64_t entry, const void *data) { return z; }"

enum { PART = 16384, WORKSPACE = 1 << 20 }; /* bytes */

static char *memory;

/* `product(40)`, on zeros. */
static gemmlet_args with_data(void)
{
    static const char zeros[4 * PART];
    gemmlet_args args = product(40);
    assert_ok(gemmlet_alloc(device, sizeof zeros + WORKSPACE, (void **)&memory));
    assert_ok(gemmlet_upload(device, memory, zeros, sizeof zeros));
    args.a.data = args.b.data = memory;
    args.c.data = memory + PART;
    return args;
}

static gemmlet_args adding(gemmlet_args args)
{
    args.addend = (gemmlet_input){.data = args.c.data, .type = args.c.type, .layout = args.c.layout};
    return args;
}

static void load(const char *text)
{
    write_text("t", text);
    assert_ok(gemmlet_load_tuning(device, "t"));
}

static void the_log_says_addend_where_one_is_read(void **state)
{
    (void)state;
    gemmlet_close(device);
    setenv("GEMMLET_LOG", "beta.csv", 1);
    assert_ok(gemmlet_open("emu:sm_80", &device));
    gemmlet_args args = with_data(), apart = adding(args), on_device = args;
    on_device.device_beta = memory;
    assert_ok(gemmlet_gemm(device, 1, 0, &args));
    assert_ok(gemmlet_gemm(device, 1, 0, &apart));
    assert_ok(gemmlet_gemm(device, 1, 1, &args));
    assert_ok(gemmlet_gemm(device, 1, -0.5, &apart));
    assert_ok(gemmlet_gemm(device, 1, 0, &on_device));
    assert_string_equal(strchr(read_text("beta.csv"), '\n'),
                        "\nf16,f16,nt,40,24,128,1,128,128,24,,,,,             2\n"
                        "f16,f16,nt,40,24,128,1,128,128,24,,,,addend,             3\n");
    gemmlet_free(device, memory);
}

static void an_entry_without_addend_serves_until_there_is_one_with_it(void **state)
{
    (void)state;
    load(HEAD ENTRY(40, SMALL) "\n" ENTRY(41, SMALL) "\n" ADDING(41, OTHER) "\n" ADDING(42, OTHER) "\nend\n");
    assert_string_equal(chosen(adding(product(40))), SMALL);
    assert_string_equal(chosen(product(41)), SMALL);
    assert_string_equal(chosen(adding(product(41))), OTHER);
    assert_string_not_equal(chosen(product(42)), OTHER);
    gemmlet_args on_device = product(42);
    on_device.device_beta = (void *)16;
    assert_string_equal(chosen(on_device), OTHER);
}

static void preparing_covers_either_beta(void **state)
{
    (void)state;
    static const char *const files[] = {HEAD ENTRY(40, SMALL) "\n" ADDING(40, OTHER ",split=2") "\nend\n",
                                        HEAD ENTRY(40, SMALL ",split=2") "\n" ADDING(40, OTHER) "\nend\n"};
    gemmlet_args args = with_data();
    args.epilogue_source = IDENTITY;
    for (int i = 0; i < 2; i++) {
        load(files[i]);
        assert_ok(gemmlet_prepare(device, 1, &args, &args.workspace_size));
        assert_in_range(args.workspace_size, 1, WORKSPACE);
        args.workspace = memory + (size_t)4 * PART;
        assert_contains(chosen(i ? args : adding(args)), "split=2");
        for (int scalars = 0; scalars < 4; scalars++)
            assert_ok(gemmlet_gemm(device, scalars & 1, scalars >> 1, &args));
    }
    gemmlet_free(device, memory);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(the_log_says_addend_where_one_is_read),
        TEST(an_entry_without_addend_serves_until_there_is_one_with_it),
        TEST(preparing_covers_either_beta),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
