/* The real NVRTC or hipRTC, which need no GPU.
 * Usage: compiler_test cuda|hip, or compiler_test cuda-12.0 with that version or its double */
#include "arch/host/compiler.h"
#include "tests/arch/drivers/support.h"

static arch_compiler *compiler;
static enum arch_vendor vendor;
static enum arch_target oldest;
static bool is_nvrtc_12_0;

static const char source[] = "extern \"C\" __attribute__((global)) void divide(float *x) { x[0] /= x[1]; }";

static void free_compiled(struct arch_compiled *compiled)
{
    free(compiled->binary);
    free(compiled->portable);
    free(compiled->log);
}

static void each_target_is_compiled_or_refused_by_name(void **state)
{
    (void)state;
    for (enum arch_target target = 0; target < ARCH_TARGET_COUNT; target++) {
        struct arch_target_info info = arch_target_describe(target);
        char identity[256];
        struct arch_compiled compiled;
        gemmlet_status status = arch_compiler_identify(compiler, target, identity, sizeof identity);
        assert_int_equal(arch_compile(compiler, target, source, &compiled), status);
        /* Which AMD targets hipRTC knows depends on its age. */
        if (info.vendor != vendor || (vendor == ARCH_AMD && status != GEMMLET_OK) ||
            (target == ARCH_SM_90A && is_nvrtc_12_0)) {
            assert_fails(status, GEMMLET_ERROR_UNSUPPORTED, info.name);
            assert_null(compiled.binary);
            continue;
        }
        assert_ok(status);
        assert_contains(identity, info.name);
        assert_memory_equal(compiled.binary, "\177ELF", 4);
        if (vendor == ARCH_NVIDIA) {
            assert_int_equal(compiled.portable_bytes, strlen(compiled.portable) + 1);
            assert_contains(compiled.portable, info.name);
            assert_contains(compiled.portable, "div.rn.f32"); /* neither approximate nor flushing */
            assert_contains(compiled.log, "0 bytes spill stores");
        } else {
            assert_null(compiled.portable);
            assert_non_null(memmem(compiled.binary, compiled.binary_bytes, info.name, strlen(info.name)));
        }
        free_compiled(&compiled);
    }
}

static void an_error_is_reported_with_its_line(void **state)
{
    (void)state;
    struct arch_compiled compiled;
    assert_fails(arch_compile(compiler, oldest, "mistake x;", &compiled), GEMMLET_ERROR_DRIVER, "mistake");
    assert_contains(compiled.log, "mistake");
    assert_null(compiled.binary);
    free_compiled(&compiled);
}

static void an_identity_is_never_cut_short(void **state)
{
    (void)state;
    char identity[16];
    assert_fails(arch_compiler_identify(compiler, oldest, identity, sizeof identity), GEMMLET_ERROR_ARGUMENT,
                 "16 bytes");
}

static void the_log_has_the_notes_of_ptxas(void **state)
{
    (void)state;
    if (is_nvrtc_12_0)
        skip();
    struct arch_compiled compiled;
    /* Without launch bounds, ptxas ignores this instruction and says so only as information. */
    assert_ok(arch_compile(
        compiler, ARCH_SM_90A,
        "__global__ void shrink() { asm volatile(\"setmaxnreg.dec.sync.aligned.u32 24;\"); }", &compiled));
    assert_contains(compiled.log, "C75");
    free_compiled(&compiled);
}

static void sm_90a_needs_a_later_toolkit(void **state)
{
    (void)state;
    struct arch_compiled compiled;
    assert_fails(arch_compile(&arch_nvrtc, ARCH_SM_90A, source, &compiled), GEMMLET_ERROR_UNSUPPORTED,
                 "NVRTC 12.0 cannot compile for sm_90a");
    assert_contains(gemmlet_last_error(), "12.1 or later");
    assert_ok(arch_compile(&arch_nvrtc, ARCH_SM_80, source, &compiled));
    free_compiled(&compiled);
}

int main(int argc, char **argv)
{
    if (argc != 2)
        return EXIT_FAILURE;
    const struct CMUnitTest old[] = {cmocka_unit_test(sm_90a_needs_a_later_toolkit)};
    if (strcmp(argv[1], "cuda-12.0") == 0)
        return cmocka_run_group_tests(old, NULL, NULL);
    bool is_cuda = strcmp(argv[1], "cuda") == 0;
    compiler = is_cuda ? &arch_nvrtc : &arch_hiprtc;
    vendor = is_cuda ? ARCH_NVIDIA : ARCH_AMD;
    oldest = is_cuda ? ARCH_SM_75 : ARCH_GFX906;
    char identity[256];
    if (arch_compiler_identify(compiler, oldest, identity, sizeof identity) == GEMMLET_ERROR_UNSUPPORTED) {
        printf("skipped: %s\n", gemmlet_last_error());
        return EXIT_SKIPPED;
    }
    is_nvrtc_12_0 = strstr(identity, "NVRTC 12.0 ");
    const struct CMUnitTest both[] = {
        cmocka_unit_test(each_target_is_compiled_or_refused_by_name),
        cmocka_unit_test(an_error_is_reported_with_its_line),
        cmocka_unit_test(an_identity_is_never_cut_short),
    };
    const struct CMUnitTest cuda[] = {cmocka_unit_test(the_log_has_the_notes_of_ptxas)};
    return cmocka_run_group_tests(both, NULL, NULL) +
           (is_cuda ? cmocka_run_group_tests(cuda, NULL, NULL) : 0);
}
