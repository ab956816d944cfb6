/* A table of images that all have the same few bytes. */
#include "tests/robustness/faults/pretend_images.h"

#include <stdlib.h>
#include <zstd.h>

#include "gemm/config/config.h"
#include "gemm/family/variant.h"
#include "gemm/module/images.h"
#include "tools/common/catalogue.h"

enum { MOST_IMAGES = 4096 };

static struct image pretend_table[MOST_IMAGES];
static unsigned char pretend_code[64];

const struct built_in *gemmlet_private_built_in(void)
{
    static const struct built_in all = {
        .source_digest = source_digest, .images = pretend_table, .code = pretend_code};
    return &all;
}

static void add(struct image image, struct variant variant)
{
    static int count;
    if (count == MOST_IMAGES - 1)
        abort();
    image.key = image_key(&variant);
    pretend_table[count++] = image;
}

void pretend_images(enum arch_target target, enum arch_form form)
{
    struct image image = {target, form, .frame_bytes = sizeof "code", .bytes = sizeof "code"};
    image.code_bytes = ZSTD_compress(pretend_code, sizeof pretend_code, "code", image.bytes, 1);
    if (ZSTD_isError(image.code_bytes))
        abort();

    for (enum small_id id = SMALL_NONE + 1; id < SMALL_KERNELS; id++)
        add(image, small_variant(id));
    for (enum arch_type type = ARCH_F16; type <= ARCH_TF32; type++) {
        for (const struct catalogue_line *line = catalogue; line < catalogue + catalogue_size; line++) {
            for (int layout = 0; layout < 4 && catalogue_serves(line, target, type); layout++) {
                struct config config;
                struct variant variant;
                if (config_parse(line->config, &config) != GEMMLET_OK ||
                    variant_derive(&config, target, type, layout / 2, layout % 2, &variant) != GEMMLET_OK)
                    abort();
                add(image, pack_variant(&variant, target, layout % 2));
                if (line->general)
                    add(image, variant);
                struct plan_key plain = {
                    .type = (int32_t)type, .a.by_rows = layout / 2, .b.by_rows = layout % 2};
                if (variant_for(&plain, &config, target, &variant) != GEMMLET_OK)
                    abort();
                add(image, variant);
            }
        }
    }
}
