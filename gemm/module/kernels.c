/* The table of a device's loaded kernels, and where their code comes from. */
#include "gemm/module/kernels.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "arch/fragments.h"
#include "core/disk_cache.h"
#include "core/status.h"
#include "gemm/family/variant.h"
#include "gemm/module/images.h"

enum { DISK_CACHE_BYTES = 512 << 20, IDENTITY_SIZE = 512 };

/* `key` 0 stands for any. */
static const struct image *find_image(enum arch_target target, enum arch_form form, uint64_t key)
{
    for (const struct image *image = built_in()->images; image->form != ARCH_FORM_NONE; image++)
        if (image->target == target && image->form == form && (key == 0 || image->key == key))
            return image;
    return NULL;
}

gemmlet_status kernels_match(void)
{
    if (strcmp(built_in()->source_digest, source_digest) == 0)
        return GEMMLET_OK;
    Dl_info library;
    return UNSUPPORTED(
        "this program takes its kernels from %.600s, which is of another version: install them together, or take its folder out of LD_LIBRARY_PATH",
        dladdr(built_in(), &library) ? library.dli_fname : "libgemmlet.so");
}

bool kernels_built(enum arch_target target, enum arch_form form)
{
    return form == ARCH_FORM_HOST || find_image(target, form, 0);
}

const struct built_in_line *kernels_line(const gemmlet_device *device, const struct config *config, int type)
{
    for (const struct built_in_line *line = device->lines; line < device->lines + device->line_count; line++)
        if ((line->types >> type & 1) && config_same_kernel(&line->config, config))
            return line;
    return NULL;
}

static const struct built_in_line *line_of(const gemmlet_device *device, const struct config *config,
                                           const struct variant *variant)
{
    return kernels_line(device, config, config->full ? ARCH_TF32 : served_type(variant));
}

bool kernels_built_in(const gemmlet_device *device, const struct config *config,
                      const struct variant *variant)
{
    const struct built_in_line *line = line_of(device, config, variant);
    return line && (line->general || variant->epilogue == EPILOGUE_LINEAR);
}

static gemmlet_status expand_image(const struct image *image, struct file_text *code)
{
    const void *frame = built_in()->code + image->offset;
    *code = (struct file_text){malloc(image->frame_bytes), image->bytes};
    size_t bytes = code->data ? ZSTD_decompress(code->data, image->frame_bytes, frame, image->code_bytes) : 0;
    if (!code->data || ZSTD_getErrorCode(bytes) == ZSTD_error_memory_allocation)
        return NO_MEMORY("a kernel of %zu bytes", image->bytes);
    if (bytes != image->frame_bytes)
        return BAD_FILE("a kernel inside the library is damaged; install gemmlet again");
    memmove(code->data, code->data + image->start, image->bytes);
    return GEMMLET_OK;
}

static gemmlet_status compile(const gemmlet_device *device, const struct variant *variant,
                              struct file_text *code)
{
    const struct user_code *user = user_code_of(device, variant->custom);
    arch_compiler *compiler = target_compiler(device->target);
    bool portable = device->form == ARCH_FORM_PORTABLE;
    char identity[IDENTITY_SIZE], *source;
    gemmlet_status status = arch_compiler_identify(compiler, device->target, identity, sizeof identity);
    if (status != GEMMLET_OK)
        return FAIL(status, "%s kernel is not built in, so it must be compiled, but %s",
                    user ? "the epilogue's" : "the configuration's", gemmlet_last_error());
    TRY(variant_source(variant, user, true, &source));
    struct cache_key key = cache_key_of((const char *[]){identity, target_name(device->target),
                                                         portable ? "portable" : "binary", source, NULL});
    struct arch_compiled compiled = {0};
    if (!disk_cache_recall(key, code)) {
        status = arch_compile(compiler, device->target, source, &compiled);
        *code = portable ? (struct file_text){compiled.portable, compiled.portable_bytes}
                         : (struct file_text){compiled.binary, compiled.binary_bytes};
        if (status == GEMMLET_OK)
            disk_cache_keep(key, code, DISK_CACHE_BYTES);
    }
    free(portable ? compiled.binary : compiled.portable);
    free(compiled.log);
    free(source);
    if (compiled.rejected && user)
        return REFUSE("the epilogue does not compile: %s", gemmlet_last_error());
    if (status == GEMMLET_OK && portable)
        arch_ptx_relabel(code->data, arch_ptx_version(device->target, user ? user->text : NULL));
    return status;
}

static gemmlet_status load(gemmlet_device *device, struct kernel *kernel)
{
    const struct variant *variant = &kernel->variant;
    struct file_text code = {0};
    gemmlet_status status = GEMMLET_OK;
    if (device->form != ARCH_FORM_HOST) {
        const struct image *built = find_image(device->target, device->form, image_key(variant));
        status = built ? expand_image(built, &code) : compile(device, variant, &code);
    } else if (variant->custom) {
        status = user_code_on_host(user_code_of(device, variant->custom), variant->type == ARCH_F64,
                                   &kernel->user_library, &kernel->user_host);
    }
    char name[32];
    snprintf(name, sizeof name, "gemmlet_%s", variant_name(variant));
    struct arch_image image = {name,    code.data,      code.bytes,       run_emulated,
                               variant, device->target, variant->threads, variant->shared_bytes};
    if (status == GEMMLET_OK) {
        status = device->arch->driver->load(device->arch, &image, &kernel->loaded);
        if (status == GEMMLET_ERROR_UNSUPPORTED) { /* asking again at every call would be slow */
            kernel->refusal = strdup(gemmlet_last_error());
            status = kernel->refusal ? GEMMLET_OK : GEMMLET_ERROR_DRIVER;
        }
    }
    free(code.data);
    return status;
}

/* Finds the variant's kernel; failing that, adds `fresh`, if there is one. */
static const struct kernel *find_or_add(gemmlet_device *device, const struct variant *variant,
                                        struct kernel *fresh)
{
    pthread_mutex_lock(&device->lock);
    struct kernel **at = &device->kernels;
    while (*at && memcmp(&(*at)->variant, variant, sizeof *variant) != 0)
        at = &(*at)->next;
    const struct kernel *kernel = *at = *at ? *at : fresh;
    pthread_mutex_unlock(&device->lock);
    return kernel;
}

static void discard(gemmlet_device *device, struct kernel *kernel)
{
    if (kernel->loaded)
        device->arch->driver->unload(device->arch, kernel->loaded);
    if (kernel->user_library)
        dlclose(kernel->user_library);
    free(kernel->refusal);
    free(kernel);
}

#define PREPARE_FIRST \
    ", and a product never runs a compiler: call gemmlet_prepare with the same arguments first"

static gemmlet_status check_built_in(const gemmlet_device *device, const struct config *config,
                                     const struct variant *variant)
{
    if (variant->custom > built_in()->epilogue_count)
        return UNSUPPORTED("epilogue_source has not been compiled for this product" PREPARE_FIRST);
    if (!config || kernels_built_in(device, config, variant))
        return GEMMLET_OK;
    char text[GEMMLET_CONFIG_SIZE];
    config_format(config, text);
    return UNSUPPORTED("config \"%s\" is not built in%s" PREPARE_FIRST, text,
                       line_of(device, config, variant) ? " with this epilogue" : "");
}

gemmlet_status kernel_get(gemmlet_device *device, const struct config *config, const struct variant *variant,
                          bool may_compile, const struct kernel **kernel)
{
    *kernel = find_or_add(device, variant, NULL);
    if (!*kernel) {
        TRY(may_compile ? GEMMLET_OK : check_built_in(device, config, variant));
        struct kernel *fresh;
        ALLOCATE(fresh, sizeof *fresh, "a kernel");
        fresh->variant = *variant;
        /* Loading holds no lock, so that compiling delays no other thread. If two race, one copy goes. */
        gemmlet_status status = load(device, fresh);
        if (status == GEMMLET_OK)
            *kernel = find_or_add(device, variant, fresh);
        if (*kernel != fresh)
            discard(device, fresh);
        TRY(status);
    }
    return (*kernel)->loaded ? GEMMLET_OK : FAIL(GEMMLET_ERROR_DRIVER, "%s", (*kernel)->refusal);
}

/* Clusters cannot span the groups that SMs come in, and only the driver knows those. It answers for a kernel,
 * so this asks about the target's first, which is large and is likely to be used anyway. */
static gemmlet_status count_clusters(gemmlet_device *device)
{
    struct variant variant;
    const struct kernel *kernel;
    TRY(variant_for(&(struct plan_key){.type = ARCH_BF16}, &device->lines->config, device->target, &variant));
    TRY(kernel_get(device, &device->lines->config, &variant, false, &kernel));
    for (int size = 2; size <= ARCH_MAX_CLUSTER; size++) {
        gemmlet_status status = device->arch->driver->resident_clusters(
            device->arch, kernel->loaded, size, &device->arch->resident_clusters[size]);
        if (status == GEMMLET_ERROR_MEMORY) /* which may pass, and must not change the plans */
            return status;
        if (status != GEMMLET_OK) /* a small slice of a GPU may refuse the question */
            device->arch->resident_clusters[size] = 0;
    }
    return GEMMLET_OK;
}

/* TF32 is only a permission, so where the target has it, each of f32's plain kernels serves it too. */
static void offer_f32_lines(gemmlet_device *device)
{
    if (!arch_mma_depth(arch_target_describe(device->target).unit, ARCH_TF32))
        return;
    for (int i = 0, count = device->line_count; i < count; i++) {
        struct built_in_line twin = device->lines[i];
        if ((twin.types >> ARCH_F32 & 1) && twin.config.limbs == 1) {
            twin.types = 1U << ARCH_TF32;
            twin.config.full = 1;
            device->lines[device->line_count++] = twin;
        }
    }
}

gemmlet_status kernels_open(gemmlet_device *device)
{
    ALLOCATE(device->lines, 2 * (size_t)catalogue_size * sizeof *device->lines, "a device");
    device->line_count = 0;
    for (int i = 0; i < catalogue_size; i++) {
        if (catalogue[i].targets & arch_target_lineage(device->target)) {
            struct built_in_line *item = &device->lines[device->line_count++];
            item->types = catalogue[i].types;
            item->general = catalogue[i].general;
            TRY(config_parse(catalogue[i].config, &item->config));
        }
    }
    offer_f32_lines(device);
    return arch_target_describe(device->target).features & ARCH_CLUSTERS ? count_clusters(device)
                                                                         : GEMMLET_OK;
}

void kernels_close(gemmlet_device *device)
{
    for (struct kernel *kernel = device->kernels, *next; kernel; kernel = next) {
        next = kernel->next;
        discard(device, kernel);
    }
    user_codes_close(device);
    free(device->lines);
}
