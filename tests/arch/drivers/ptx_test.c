/* Relabelled PTX still assembles: that of the real NVRTC, by the real ptxas.
 * Usage: ptx_test PTXAS [PATTERN] */
#include <fcntl.h>
#include <unistd.h>
#include <zstd.h>

#include "core/file.h"
#include "core/process.h"
#include "gemm/config/config.h"
#include "gemm/family/variant.h"
#include "gemm/module/images.h"
#include "gemm/module/source.h"
#include "tests/arch/drivers/support.h"
#include "tests/support/epilogue_texts.h"
#include "tools/common/catalogue.h"

static const char *ptxas;

static void assemble(const char *ptx, const char *gpu)
{
    assert_true(file_publish(AT_FDCWD, "relabelled.ptx", 0644, ptx, strlen(ptx)));
    const char *arguments[] = {ptxas, "-O0", "-arch", gpu, "-o", "relabelled.cubin", "relabelled.ptx", NULL};
    unlink("relabelled.log");
    if (!process_run(arguments, "relabelled.log")) {
        struct file_text log;
        file_read("relabelled.log", SIZE_MAX, &log);
        fail_msg("%s", log.data);
    }
}

/* `label` is NULL if the toolkit's must stay. */
static void check(enum arch_target target, const struct variant *variant, const char *text, const char *label)
{
    char *source;
    struct arch_compiled compiled;
    struct user_code user = {.name = "epilogue_source", .text = text};
    assert_ok(variant_source(variant, text ? &user : NULL, true, &source));
    assert_ok(arch_compile(&arch_nvrtc, target, source, &compiled));
    char *original = strdup(compiled.portable);
    arch_ptx_relabel(compiled.portable, arch_ptx_version(target, text));
    if (!label)
        assert_string_equal(compiled.portable, original);
    else if (!strstr(compiled.portable, label))
        fail_msg("the PTX lacks \"%s\"; if this toolkit is new, see arch/nvidia/compiler.c", label);
    else
        assemble(compiled.portable, target == ARCH_SM_75 ? "sm_80" : "sm_90");
    free(original);
    free(compiled.binary);
    free(compiled.portable);
    free(compiled.log);
    free(source);
}

/* The last of the catalogue's, which is a small one. */
static struct variant last_variant(enum arch_target target, int family, int type)
{
    struct variant variant = {0};
    for (int i = 0; i < catalogue_size; i++) {
        struct config config;
        assert_ok(config_parse(catalogue[i].config, &config));
        if (config.family == family && catalogue_serves(&catalogue[i], target, type))
            assert_ok(variant_derive(&config, target, type, true, type % 2, &variant));
    }
    return variant;
}

static void kernels_of_each_family_and_type(void **state)
{
    (void)state;
    int checked = 0;
    for (enum arch_target target = ARCH_SM_75; target <= ARCH_SM_80; target++) {
        struct variant variants[4 + ARCH_TF32] = {
            pack_variant(&(struct variant){.type = ARCH_F32}, target, true),
            pack_variant(&(struct variant){.mma = MMA_SPLIT_F32}, target, true),
            last_variant(target, FAMILY_STREAMING, ARCH_F16)};
        for (int type = ARCH_F16; type <= ARCH_TF32; type++)
            variants[3 + type] = last_variant(target, FAMILY_MULTISTAGE, type);
        for (int i = 0; i < 4 + ARCH_TF32; i++) {
            if (variants[i].family) {
                check(target, &variants[i], NULL, "\n.version 7.4\n");
                checked++;
            }
        }
    }
    assert_true(checked >= 12);
}

static void the_librarys_own_kernels(void **state)
{
    (void)state;
    int seen = 0;
    char *frame = NULL;
    for (const struct image *image = built_in()->images; image->form != ARCH_FORM_NONE; image++) {
        if (image->form != ARCH_FORM_PORTABLE || built_in()->epilogue_count > 0)
            continue;
        if (image->start == 0 || !frame) {
            frame = test_realloc(frame, image->frame_bytes);
            assert_int_equal(ZSTD_decompress(frame, image->frame_bytes, built_in()->code + image->offset,
                                             image->code_bytes),
                             image->frame_bytes);
        }
        const char *ptx = frame + image->start;
        assert_int_equal(strlen(ptx) + 1, image->bytes);
        assert_non_null(strstr(ptx, image->target == ARCH_SM_89 ? "\n.version 8.4\n" : "\n.version 7.4\n"));
        if (seen++ % 31 == 0)
            assemble(ptx, "sm_90");
    }
    test_free(frame);
    if (seen == 0)
        skip();
}

static void a_users_plain_c(void **state)
{
    (void)state;
    static const char integers[] =
        HEAD "{\n    uint32_t bits = (uint32_t)row & ((1U << (col & 31)) - 1);\n"
             "    int32_t wide = (int32_t)(bits << (entry & 31)) >> (entry & 31);\n"
             "    int8_t table[40] = {1, 2, 3};\n    table[col % 40] = ((const int8_t *)data)[row];\n"
             "    return z * wide / (row / (col + 1) + table[row % 40]) + (double)(uint64_t)z;\n}\n";
    struct variant variant = last_variant(ARCH_SM_80, FAMILY_STREAMING, ARCH_F16);
    check(ARCH_SM_80, &variant, varied_text, "\n.version 8.0\n");
    check(ARCH_SM_80, &variant, integers, "\n.version 8.0\n");
}

static void a_users_assembly_keeps_the_toolkits_version(void **state)
{
    (void)state;
    struct variant variant = last_variant(ARCH_SM_80, FAMILY_STREAMING, ARCH_F16);
    check(ARCH_SM_80, &variant, HEAD "{ asm volatile(\"pmevent 1;\"); return z; }", NULL);
}

static void only_known_versions_are_lowered(void **state)
{
    (void)state;
    char older[] = "\n.version 7.0\n", newer[] = "\n.version 9.9\n", longer[] = "\n.version 10.0\n";
    arch_ptx_relabel(older, 74);
    arch_ptx_relabel(newer, 74);
    arch_ptx_relabel(longer, 74);
    assert_string_equal(older, "\n.version 7.0\n");
    assert_string_equal(newer, "\n.version 9.9\n");
    assert_string_equal(longer, "\n.version 10.0\n");
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(kernels_of_each_family_and_type), cmocka_unit_test(the_librarys_own_kernels),
        cmocka_unit_test(a_users_plain_c), cmocka_unit_test(a_users_assembly_keeps_the_toolkits_version),
        cmocka_unit_test(only_known_versions_are_lowered)};
    ptxas = argv[1];
    cmocka_set_test_filter(argc > 2 ? argv[2] : NULL);
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
