/* The table of a device's loaded kernels, and where their code comes from. */
#include "gemm/module/kernels.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <zstd.h>

#include "core/arithmetic.h"
#include "core/disk_cache.h"
#include "core/status.h"
#include "gemm/config/catalogue.h"
#include "gemm/family/mma.h"
#include "gemm/module/emulated.h"
#include "gemm/module/images.h"
#include "gemm/module/source.h"
#include "gemm/module/user_code.h"

enum { DISK_CACHE_BYTES = 512 << 20, IDENTITY_SIZE = 512 };

struct kernel_table {
    pthread_mutex_t lock; /* guards `loaded` */
    struct kernel *loaded;
    int line_count;
    struct built_in_line lines[];
};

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
    return FAIL(
        GEMMLET_ERROR_UNSUPPORTED,
        "this program takes its kernels from %.600s, which is of another version: install them together, or take its folder out of LD_LIBRARY_PATH",
        dladdr(built_in(), &library) ? library.dli_fname : "libgemmlet.so");
}

bool kernels_built(enum arch_target target, enum arch_form form)
{
    return form == ARCH_FORM_HOST || find_image(target, form, 0);
}

const struct built_in_line *kernels_catalogue(const gemmlet_device *device, int *count)
{
    *count = device->kernels->line_count;
    return device->kernels->lines;
}

const struct built_in_line *kernels_line(const gemmlet_device *device, const struct config *config, int type)
{
    const struct kernel_table *table = device->kernels;
    for (const struct built_in_line *line = table->lines; line < table->lines + table->line_count; line++)
        if ((line->types >> type & 1) && config_same_kernel(&line->config, config))
            return line;
    return NULL;
}

bool kernels_built_in(const gemmlet_device *device, const struct config *config,
                      const struct variant *variant)
{
    const struct built_in_line *line = kernels_line(device, config, served_type(variant));
    return line && (line->general || variant->epilogue == EPILOGUE_LINEAR);
}

static gemmlet_status expand_image(const struct image *image, char **code, size_t *bytes)
{
    ZSTD_DCtx *context = ZSTD_createDCtx();
    *code = context ? malloc(image->bytes) : NULL;
    *bytes = *code ? ZSTD_decompressDCtx(context, *code, image->bytes, built_in()->code + image->offset,
                                         image->code_bytes)
                   : 0;
    ZSTD_freeDCtx(context);
    if (!*code)
        return FAIL(GEMMLET_ERROR_MEMORY, "no host memory for a kernel of %zu bytes", image->bytes);
    if (*bytes != image->bytes)
        return FAIL(GEMMLET_ERROR_FILE, "a kernel inside the library is damaged; install gemmlet again");
    return GEMMLET_OK;
}

gemmlet_status kernels_can_compile(const gemmlet_device *device)
{
    char compiler[IDENTITY_SIZE];
    return device->form == ARCH_FORM_HOST ? GEMMLET_OK
                                          : arch_compiler_identify(target_compiler(device->target),
                                                                   device->target, compiler, sizeof compiler);
}

static gemmlet_status run_compiler(const gemmlet_device *device, const char *source, bool has_user_code,
                                   struct file_text *code)
{
    struct arch_compiled compiled = {0};
    gemmlet_status status = arch_compile(target_compiler(device->target), device->target, source, &compiled);
    bool portable = device->form == ARCH_FORM_PORTABLE;
    *code = portable ? (struct file_text){compiled.portable, compiled.portable_bytes}
                     : (struct file_text){compiled.binary, compiled.binary_bytes};
    free(portable ? compiled.binary : compiled.portable);
    free(compiled.log);
    if (compiled.rejected && has_user_code)
        return FAIL(GEMMLET_ERROR_ARGUMENT, "the epilogue does not compile: %s", gemmlet_last_error());
    return status;
}

static gemmlet_status compile_code(const gemmlet_device *device, const struct variant *variant, char **code,
                                   size_t *bytes)
{
    const struct user_code *user = user_code_of(device, variant->custom);
    char compiler[IDENTITY_SIZE], *source;
    gemmlet_status status =
        arch_compiler_identify(target_compiler(device->target), device->target, compiler, sizeof compiler);
    if (status != GEMMLET_OK)
        return FAIL(status, "%s kernel is not built in, so it must be compiled, but %s",
                    user ? "the epilogue's" : "the configuration's", gemmlet_last_error());
    TRY(variant_source(variant, user, true, &source));
    struct cache_key key = cache_key_of(
        (const char *[]){compiler, arch_target_describe(device->target).name,
                         device->form == ARCH_FORM_PORTABLE ? "portable" : "binary", source, NULL});
    struct file_text text;
    if (!disk_cache_recall(key, &text)) {
        status = run_compiler(device, source, user != NULL, &text);
        if (status == GEMMLET_OK)
            disk_cache_keep(key, &text, DISK_CACHE_BYTES);
    }
    if (status == GEMMLET_OK && device->form == ARCH_FORM_PORTABLE)
        arch_ptx_relabel(text.data, arch_ptx_version(device->target, user ? user->text : NULL));
    free(source);
    *code = text.data;
    *bytes = text.bytes;
    return status;
}

static gemmlet_status load(gemmlet_device *device, struct kernel *kernel)
{
    const struct variant *variant = &kernel->variant;
    struct arch_image image = {.name = variant_entry_name(variant),
                               .host_entry = run_emulated,
                               .context = variant,
                               .target = device->target,
                               .threads = variant->threads,
                               .shared_bytes = variant->shared_bytes};
    char *code = NULL;
    gemmlet_status status = GEMMLET_OK;
    if (device->form != ARCH_FORM_HOST) {
        const struct image *built = find_image(device->target, device->form, image_key(variant));
        status = built ? expand_image(built, &code, &image.code_bytes)
                       : compile_code(device, variant, &code, &image.code_bytes);
    } else if (variant->custom) {
        status = user_code_on_host(user_code_of(device, variant->custom), variant->type == ARCH_F64,
                                   &kernel->user_library, &kernel->user_host);
    }
    image.code = code;
    if (status == GEMMLET_OK) {
        status = device->arch->driver->load(device->arch, &image, &kernel->loaded);
        if (status == GEMMLET_ERROR_UNSUPPORTED) { /* asking again at every call would be slow */
            kernel->refusal = strdup(gemmlet_last_error());
            status = kernel->refusal ? GEMMLET_OK : GEMMLET_ERROR_DRIVER;
        }
    }
    free(code);
    return status;
}

/* Finds the variant's kernel; failing that, adds `fresh`, if there is one. */
static const struct kernel *find_or_add(struct kernel_table *table, const struct variant *variant,
                                        struct kernel *fresh)
{
    pthread_mutex_lock(&table->lock);
    struct kernel *kernel = table->loaded;
    while (kernel && memcmp(&kernel->variant, variant, sizeof *variant) != 0)
        kernel = kernel->next;
    if (!kernel && fresh) {
        fresh->next = table->loaded;
        table->loaded = kernel = fresh;
    }
    pthread_mutex_unlock(&table->lock);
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

gemmlet_status kernel_unprepared(void)
{
    return FAIL(
        GEMMLET_ERROR_UNSUPPORTED,
        "epilogue_source has not been compiled for this product, and a product never runs a compiler: call gemmlet_prepare with the same arguments first");
}

static gemmlet_status check_loaded(const struct kernel *kernel)
{
    return kernel->loaded ? GEMMLET_OK : FAIL(GEMMLET_ERROR_DRIVER, "%s", kernel->refusal);
}

gemmlet_status kernel_get(gemmlet_device *device, const struct config *config, const struct variant *variant,
                          bool may_compile, const struct kernel **kernel)
{
    *kernel = find_or_add(device->kernels, variant, NULL);
    if (*kernel)
        return check_loaded(*kernel);
    if (!may_compile && variant->custom > built_in()->epilogue_count)
        return kernel_unprepared();
    if (config && !may_compile && !kernels_built_in(device, config, variant)) {
        char text[GEMMLET_CONFIG_SIZE];
        config_format(config, text);
        return FAIL(
            GEMMLET_ERROR_UNSUPPORTED,
            "config \"%s\" is not built in%s, and a product never runs a compiler: call gemmlet_prepare "
            "with the same arguments first",
            text, kernels_line(device, config, served_type(variant)) ? " with this epilogue" : "");
    }
    /* Loading holds no lock, so that a compilation delays no other thread. If two race, one copy is dropped.
     */
    struct kernel *fresh = calloc(1, sizeof *fresh);
    if (!fresh)
        return FAIL(GEMMLET_ERROR_MEMORY, "no host memory for a kernel");
    fresh->variant = *variant;
    gemmlet_status status = load(device, fresh);
    if (status == GEMMLET_OK)
        *kernel = find_or_add(device->kernels, variant, fresh);
    if (*kernel != fresh)
        discard(device, fresh);
    return status == GEMMLET_OK ? check_loaded(*kernel) : status;
}

/* Clusters cannot span the groups that SMs come in, and only the driver knows those. It answers
 * for a kernel, so this asks about the target's first, which is large and is likely to be used anyway. */
static gemmlet_status count_clusters(gemmlet_device *device)
{
    struct kernel_table *table = device->kernels;
    struct variant variant;
    const struct kernel *kernel;
    TRY(variant_for(&(struct plan_key){.type = ARCH_BF16}, &table->lines[0].config, device->target,
                    &variant));
    TRY(kernel_get(device, &table->lines[0].config, &variant, false, &kernel));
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

gemmlet_status kernels_open(gemmlet_device *device)
{
    struct kernel_table *table = calloc(1, sizeof *table + (size_t)catalogue_size * sizeof table->lines[0]);
    if (!table)
        return FAIL(GEMMLET_ERROR_MEMORY, "no host memory for a device");
    pthread_mutex_init(&table->lock, NULL);
    device->kernels = table;
    for (int i = 0; i < catalogue_size; i++) {
        if (catalogue[i].targets >> device->target & 1) {
            struct built_in_line *item = &table->lines[table->line_count++];
            item->types = catalogue[i].types;
            item->general = catalogue[i].general;
            TRY(config_parse(catalogue[i].config, &item->config));
        }
    }
    return arch_target_describe(device->target).features & ARCH_CLUSTERS ? count_clusters(device)
                                                                         : GEMMLET_OK;
}

void kernels_close(gemmlet_device *device)
{
    struct kernel_table *table = device->kernels;
    if (!table)
        return;
    while (table->loaded) {
        struct kernel *kernel = table->loaded;
        table->loaded = kernel->next;
        discard(device, kernel);
    }
    user_codes_close(device);
    pthread_mutex_destroy(&table->lock);
    free(table);
}
