/* Joins a variant's constants, its family's headers and any epilogue of the user's into one text. */
#include "gemm/module/source.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/arithmetic.h"
#include "core/status.h"
#include "gemm/family/variant.h"

enum { MOST_FILES = 128, LONGEST_PATH = 128 };

arch_compiler *target_compiler(enum arch_target target)
{
    return arch_target_describe(target).vendor == ARCH_NVIDIA ? &arch_nvrtc : &arch_hiprtc;
}

const struct small_kernel small_kernels[SMALL_KERNELS] = {
    [SMALL_COMPLEX] = {"complex", .loads_vectors = true},
    [SMALL_LISTING] = {"list_groups", .shared_bytes = 2 * 4 * PACK_THREADS, .grouped = true},
    [SMALL_REPACK] = {.name = "repack"},
    [SMALL_QUANTISE] = {"quantise_rows", .shared_bytes = 4 * PACK_THREADS, .loads_vectors = true}};

struct variant small_variant(enum small_id id)
{
    struct variant variant = pack_variant(&(struct variant){.type = ARCH_F32}, ARCH_SM_90A, false);
    variant.steps = (int)id;
    variant.grouped = small_kernels[id].grouped;
    variant.shared_bytes = small_kernels[id].shared_bytes;
    return variant;
}

const char *variant_name(const struct variant *variant)
{
    return small_id_of(variant) ? small_kernels[small_id_of(variant)].name : family_name(variant->family);
}

/* Text that grows. A memory stream would not do: glibc's drops what it has no room for, and sets no error. */
struct text {
    char *data;
    size_t bytes, room;
    bool failed;
};

__attribute__((format(printf, 2, 3))) static void put(struct text *out, const char *format, ...)
{
    while (!out->failed) {
        va_list arguments;
        va_start(arguments, format);
        int length =
            vsnprintf(out->data ? out->data + out->bytes : NULL, out->room - out->bytes, format, arguments);
        va_end(arguments);
        if (length >= 0 && (size_t)length < out->room - out->bytes) {
            out->bytes += (size_t)length;
            return;
        }
        out->room = 4 * (out->room + (size_t)length) + 1;
        char *grown = length >= 0 ? realloc(out->data, out->room) : NULL;
        out->failed = !grown;
        out->data = grown ? grown : out->data;
    }
}

static gemmlet_status finish(struct text *out, char **source)
{
    *source = out->failed ? NULL : out->data;
    if (*source)
        return GEMMLET_OK;
    free(out->data);
    return NO_MEMORY("a kernel's source");
}

/* Looks beside the including file, then from the root. Negative if the file is not embedded. */
static int find_file(const char *includer, const char *name, int length)
{
    const char *slash = strrchr(includer, '/');
    char beside[LONGEST_PATH];
    int folder = slash ? (int)(slash - includer) + 1 : 0;
    snprintf(beside, sizeof beside, "%.*s%.*s", folder, includer, length, name);
    for (int i = 0; i < MOST_FILES && source_files[i].path; i++)
        if (strcmp(source_files[i].path, beside) == 0 || strcmp(source_files[i].path, beside + folder) == 0)
            return i;
    return -1;
}

/* Each file is written where it is first included. That is sound because only a back end's own
 * headers are first included under an #if. */
// NOLINTNEXTLINE(misc-no-recursion): as deep as the headers nest
static void write_expanded(struct text *out, const char *path, const char *text, bool *written)
{
    static const char directive[] = "#include \"";
    for (int number = 1; *text; number++) {
        size_t length = strcspn(text, "\n");
        if (strncmp(text, directive, sizeof directive - 1) == 0) {
            const char *name = text + sizeof directive - 1;
            int file = find_file(path, name, (int)strcspn(name, "\""));
            if (file >= 0 && !written[file]) {
                written[file] = true;
                put(out, "#line 1 \"%s\"\n", source_files[file].path);
                write_expanded(out, source_files[file].path, source_files[file].text, written);
                put(out, "#line %d \"%s\"", number + 1, path);
            }
        } else {
            put(out, "%.*s", (int)length, text);
        }
        put(out, "\n");
        text += length + (text[length] == '\n');
    }
}

/* ---- The user's text: C to the host's compiler and C++ to a GPU's, with the same names in both ---- */

#define USER_PARAMETERS "(gemmlet_real z, int64_t row, int64_t col, int64_t entry, const void *data)"

/* `maths` is how the text reaches user_maths. */
static void write_user_text(struct text *out, const struct user_code *code, bool wide, const char *maths,
                            const char *prototype)
{
    static const char *const names[] = {"exp", "tanh", "gelu_tanh", "gelu_erf", "silu"};
    static const int numbers[] = {USER_EXP, USER_TANH, GEMMLET_ACTIVATION_GELU_TANH,
                                  GEMMLET_ACTIVATION_GELU_ERF, GEMMLET_ACTIVATION_SILU};
    put(out, "typedef %s gemmlet_real;\n", wide ? "double" : "float");
    put(out, "typedef uint64_t size_t;\n#undef NULL\n#define NULL 0\n");
    for (size_t i = 0; i < COUNT_OF(names); i++)
        put(out,
            "static inline __attribute__((unused)) gemmlet_real gemmlet_%s(gemmlet_real x) { return (gemmlet_real)%s(%d, %d, x); }\n",
            names[i], maths, numbers[i], wide);
    put(out, "%s\n#line 1 \"%s\"\n%s\n\n#line 1 \"the call of %s\"\n", prototype, code->name, code->text,
        code->name);
}

/* Coming last, and in a namespace, the user's macros and names cannot disturb the kernel's. NVRTC has an
 * option that does what the pragma does. */
static void write_device_epilogue(struct text *out, const struct user_code *code, bool wide)
{
    put(out, "#define restrict __restrict__\n#define _Static_assert static_assert\n"
             "#ifdef __HIP__\n#pragma clang force_cuda_host_device begin\n#endif\n"
             "#undef INFINITY\n#define INFINITY __builtin_bit_cast(float, 0x7f800000)\n"
             "namespace gemmlet_user { namespace {\n");
    write_user_text(out, code, wide, "::user_maths", "");
    put(out,
        "typedef %s (*gemmlet_expects)" USER_PARAMETERS ";\n"
        "static_assert(sizeof(static_cast<gemmlet_expects>(gemmlet_epilogue)) > 0, \"\");\n} }\n"
        "#ifdef __HIP__\n#pragma clang force_cuda_host_device end\n#endif\n"
        "ARCH_DEVICE double user_function(const user_params *user_, double z_, int64_t i_, int64_t j_, int64_t e_)\n"
        "{ return gemmlet_user::gemmlet_epilogue((gemmlet_user::gemmlet_real)z_, i_, j_, e_, user_->data); }\n",
        wide ? "double" : "float");
}

gemmlet_status user_host_source(const struct user_code *code, bool wide, const char *symbol, char **source)
{
    struct text *out = &(struct text){0};
    for (int bits = 8; bits <= 64; bits *= 2)
        put(out, "typedef __INT%d_TYPE__ int%d_t;\ntypedef __UINT%d_TYPE__ uint%d_t;\n", bits, bits, bits,
            bits);
    put(out,
        "#define bool _Bool\n#define true 1\n#define false 0\n#define INFINITY __builtin_huge_valf()\n"
        "typedef double gemmlet_maths(int, bool, double);\nstatic _Thread_local gemmlet_maths *gemmlet_call;\n");
    /* The errors are for what a GPU's compiler would refuse. */
    write_user_text(out, code, wide, "gemmlet_call",
                    "#pragma GCC diagnostic error \"-Wimplicit-function-declaration\"\n"
                    "#pragma GCC diagnostic error \"-Wc++-compat\"\n"
                    "#pragma GCC diagnostic ignored \"-Wunused-parameter\"\n"
                    "#pragma GCC diagnostic ignored \"-Wmissing-prototypes\"\n"
                    "static gemmlet_real gemmlet_epilogue" USER_PARAMETERS ";");
    put(out,
        "double %s(gemmlet_maths *maths_, double z_, int64_t i_, int64_t j_, int64_t e_, const void *data_)\n"
        "{ gemmlet_call = maths_; return gemmlet_epilogue((gemmlet_real)z_, i_, j_, e_, data_); }\n",
        symbol);
    return finish(out, source);
}

static unsigned wgmma_types(const struct variant *v)
{
    const unsigned fp8 = 1U << ARCH_E4M3 | 1U << ARCH_E5M2 | 1U << ARCH_E4M3_E5M2 | 1U << ARCH_E5M2_E4M3;
    return !v->uses_wgmma ? 0 : v->type == ARCH_E4M3 ? fp8 : 1U << v->type;
}

gemmlet_status variant_source(const struct variant *variant, const struct user_code *code, bool whole,
                              char **source)
{
    /* An epilogue's number differs from run to run, which would defeat the disk cache. */
    struct variant constants = *variant;
    constants.custom = 0;
    int values[sizeof constants / sizeof(int)];
    char text[512 + 16 * sizeof values / sizeof(int)];
    memcpy(values, &constants, sizeof values);
    char *at = stpcpy(text, code ? "#define USER_TEXT_FOLLOWS\n" : "");
    /* Each width and type takes time to compile, and the list may not be empty. */
    int width = variant->uses_wgmma ? variant->tile_n : WIDTH_STEP;
    at += sprintf(at, "#define ARCH_WGMMA_WIDTHS(X) X(%d);",
                  variant->uses_wgmma && !variant->dequant ? width * variant->products : width);
    int step = variant->width_steps[true];
    for (width -= step; variant->narrowest && width >= variant->narrowest; width -= step)
        at += sprintf(at, " X(%d);", width);
    at += sprintf(at, "\n#define ARCH_WGMMA_TYPES %u\n", wgmma_types(variant));
    at = stpcpy(at, "#include \"arch/arch.h\"\n#include \"gemm/kernel/variant.h\"\n"
                    "ARCH_CONSTANT struct variant cfg = {");
    for (size_t i = 0; i < sizeof values / sizeof(int); i++)
        at += sprintf(at, "%d, ", values[i]);
    sprintf(at, "};\n#include \"gemm/kernel/%s.h\"\n", variant_name(variant));

    bool written[MOST_FILES] = {false};
    struct text *out = &(struct text){0};
    if (whole)
        write_expanded(out, "variant", text, written);
    else
        put(out, "%s", text);
    if (code)
        write_device_epilogue(out, code, variant->type == ARCH_F64);
    return finish(out, source);
}
