/* The run-time compiler of the target named by the argument takes the user's texts. It needs no GPU. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/arithmetic.h"
#include "gemm/config/config.h"
#include "gemm/family/variant.h"
#include "gemm/module/source.h"
#include "tests/arch/drivers/support.h"
#include "tests/support/epilogue_texts.h"
#include "tools/common/catalogue.h"

static enum arch_target target;

/* Compiles the text into the last catalogue kernel, a small one, of that family and type. */
static gemmlet_status compile(int family, int type, const char *text)
{
    struct variant variant = {0};
    for (int i = 0; i < catalogue_size; i++) {
        struct config config;
        assert_ok(config_parse(catalogue[i].config, &config));
        if (config.family == family && !config.gated && dense_line_serves(&catalogue[i], target, type))
            assert_ok(variant_derive(&config, target, type, true, true, &variant));
    }
    assert_int_equal(variant.family, family);
    char *source;
    struct arch_compiled compiled;
    assert_ok(variant_source(&variant, &(struct user_code){.name = "epilogue_source", .text = text}, true,
                             &source));
    gemmlet_status status = arch_compile(target_compiler(target), target, source, &compiled);
    if (status == GEMMLET_OK && compiled.portable) {
        /* A call would make ptxas serialise wgmma. */
        assert_null(strstr(compiled.portable, ".func"));
        assert_null(strstr(compiled.log, "serialized"));
    }
    free(compiled.binary);
    free(compiled.portable);
    free(compiled.log);
    free(source);
    return status;
}

static void takes_all_that_the_manual_allows(void **state)
{
    (void)state;
    assert_ok(compile(FAMILY_MULTISTAGE, ARCH_F64, varied_text));
    assert_ok(compile(FAMILY_STREAMING, ARCH_F16, varied_text));
    if (arch_target_describe(target).features & ARCH_WARPGROUPS)
        assert_ok(compile(FAMILY_WARPGROUP, ARCH_BF16, varied_text));
}

static void gives_the_users_lines(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(broken_texts); i++)
        if (compile(FAMILY_MULTISTAGE, ARCH_F16, broken_texts[i].text) != GEMMLET_ERROR_DRIVER ||
            !explains(gemmlet_last_error(), broken_texts[i].words))
            fail_msg("text %zu: %s", i, gemmlet_last_error());
}

/* NVRTC names only the header. */
static void gives_the_line_that_includes_a_broken_header(void **state)
{
    (void)state;
    if (arch_target_describe(target).vendor != ARCH_AMD)
        skip();
    char path[] = "/tmp/gemmlet-header-XXXXXX", text[256];
    int file = mkstemp(path);
    assert_int_equal(write(file, "nonsense;\n", 10), 10);
    close(file);
    snprintf(text, sizeof text, "\n\n#include \"%s\"\n", path);
    gemmlet_status status = compile(FAMILY_MULTISTAGE, ARCH_F16, text);
    unlink(path);
    if (status != GEMMLET_ERROR_DRIVER || !explains(gemmlet_last_error(), NULL) ||
        !strstr(gemmlet_last_error(), "nonsense"))
        fail_msg("%s", gemmlet_last_error());
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(takes_all_that_the_manual_allows),
                                       cmocka_unit_test(gives_the_users_lines),
                                       cmocka_unit_test(gives_the_line_that_includes_a_broken_header)};
    char identity[512];
    while (argc == 2 && target < ARCH_TARGET_COUNT && strcmp(argv[1], arch_target_describe(target).name) != 0)
        target++;
    if (argc != 2 || target == ARCH_TARGET_COUNT) {
        fputs("usage: test_epilogue_compilers TARGET\n", stderr);
        return 2;
    }
    if (arch_compiler_identify(target_compiler(target), target, identity, sizeof identity) != GEMMLET_OK) {
        printf("skipped: %s\n", gemmlet_last_error());
        return EXIT_SKIPPED;
    }
    return cmocka_run_group_tests(tests, NULL, NULL);
}
