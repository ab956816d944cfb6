/* A table of images that all have the same few bytes. */
#include "tests/faults/pretend_images.h"

#include <stdlib.h>
#include <zstd.h>

#include "gemm/catalogue.h"
#include "gemm/derive.h"
#include "gemm/images.h"

enum { MOST_IMAGES = 1024 };

struct image pretend_table[MOST_IMAGES] __asm__("__wrap_images");
unsigned char pretend_code[64] __asm__("__wrap_image_code");
const size_t pretend_tuning_bytes __asm__("__wrap_built_in_tuning_bytes") = 0;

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
    struct image image = {target, form, .bytes = sizeof "code"};
    image.code_bytes = ZSTD_compress(pretend_code, sizeof pretend_code, "code", image.bytes, 1);
    if (ZSTD_isError(image.code_bytes))
        abort();

    add(image, cleave_variant());
    for (enum arch_type type = ARCH_F16; type <= ARCH_TF32; type++) {
        add(image, pack_variant(type, false));
        add(image, pack_variant(type, true));
        for (const struct catalogue_line *line = catalogue; line < catalogue + catalogue_size; line++) {
            for (int layout = 0; layout < 4 && catalogue_serves(line, target, type); layout++) {
                struct config config;
                struct variant variant;
                if (config_parse(line->config, &config) != GEMMLET_OK ||
                    variant_derive(&config, target, type, layout / 2, layout % 2, &variant) != GEMMLET_OK)
                    abort();
                add(image, variant);
            }
        }
    }
}
