/* Which number types go together, and the names of types and epilogues. docs/api.md has a table of types. */
#include "gemm/problem/types.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "core/arithmetic.h"
#include "core/number.h"
#include "core/status.h"

#define AGREES(type) ((int)ARCH_##type == GEMMLET_##type)
_Static_assert(AGREES(F16) && AGREES(BF16) && AGREES(F32) && AGREES(F64), "types are numbered alike");
_Static_assert(AGREES(I8) && AGREES(I32) && AGREES(E4M3) && AGREES(E5M2), "types are numbered alike");
_Static_assert(AGREES(CF32) && AGREES(CF64), "types are numbered alike");

struct spelling list_types(unsigned types)
{
    struct spelling list = {""};
    for (char *at = list.text; types; types &= types - 1)
        at = stpcpy(stpcpy(at, at == list.text       ? ""
                               : types & (types - 1) ? ", "
                                                     : " or "),
                    number_type_name((gemmlet_type)__builtin_ctz(types)));
    return list;
}

gemmlet_type scalar_type(gemmlet_type output)
{
    return output == GEMMLET_F64 || output == GEMMLET_I32 || number_is_complex(output) ? output : GEMMLET_F32;
}

gemmlet_status check_types(struct input_types inputs, gemmlet_type c, bool may_round, enum arch_type *type)
{
    gemmlet_type a = inputs.input, b = inputs.second ? inputs.second : a, narrower = a == GEMMLET_F32 ? b : a;
    bool roundable = (a == GEMMLET_F32 || b == GEMMLET_F32) && gemmlet_type_size(narrower) == 2;
    bool fp8 = arch_type_is_fp8((enum arch_type)a) && arch_type_is_fp8((enum arch_type)b);
    if (a != b && !fp8 && !(roundable && may_round))
        return UNSUPPORTED("a.type is %s and b.type is %s, but they must be the same%s", number_type_name(a),
                           number_type_name(b),
                           roundable ? ", unless GEMMLET_ROUND_INPUT allows the f32 one to be rounded" : "");
    *type = fp8 ? ARCH_E4M3 : (enum arch_type)number_part_type(narrower);
    if (!kernel_type_name(*type))
        return UNSUPPORTED(
            "a.type is %s, but inputs must be f16, bf16, f32, f64, i8, e4m3, e5m2, cf32 or cf64",
            number_type_name(a));
    if (*type == ARCH_F32 && inputs.precision == GEMMLET_PRECISION_TF32)
        *type = ARCH_TF32;
    unsigned outputs = (unsigned)arch_type_describe(number_is_complex(a) ? (enum arch_type)a : *type).outputs;
    if (!(outputs >> c & 1))
        return UNSUPPORTED("c.type is %s, but %s inputs give %s", number_type_name(c),
                           number_type_name(narrower), list_types(outputs).text);
    return GEMMLET_OK;
}

/* ---- The names of types ---- */

static bool is_word(const char *text, size_t length, const char *word)
{
    return strlen(word) == length && strncasecmp(text, word, length) == 0;
}

static const char *const type_names[ARCH_TF32 + 1][6] = {
    [ARCH_F16] = {"f16", "fp16", "half", "float16"},
    [ARCH_BF16] = {"bf16", "bfloat16", "bfloat"},
    [ARCH_F32] = {"f32", "fp32", "float", "float32", "single"},
    [ARCH_F64] = {"f64", "fp64", "double", "float64"},
    [ARCH_I8] = {"i8", "int8", "s8"},
    [ARCH_I32] = {"i32", "int32", "s32"},
    [ARCH_E4M3] = {"e4m3", "fp8_e4m3", "fp8e4m3", "float8_e4m3", "float8_e4m3fn"},
    [ARCH_E5M2] = {"e5m2", "fp8_e5m2", "fp8e5m2", "float8_e5m2"},
    [ARCH_CF32] = {"cf32", "complex64", "cfloat"},
    [ARCH_CF64] = {"cf64", "complex128", "cdouble"},
    [ARCH_TF32] = {"tf32", "tfloat32", "tensorfloat32"},
};

/* An enum arch_type, or 0. */
static int find_type(const char *text, size_t length)
{
    for (int type = ARCH_F16; type <= ARCH_TF32; type++)
        for (const char *const *name = type_names[type]; *name; name++)
            if (is_word(text, length, *name))
                return type;
    return 0;
}

/* By precision, for f32 and for cf32. */
static const char *const precision_names[][2] = {[GEMMLET_PRECISION_TF32] = {"tf32", "ctf32"},
                                                 [GEMMLET_PRECISION_SPLIT] = {"split", "csplit"}};

static gemmlet_status read_unscaled(const char *text, struct input_types *types)
{
    for (int i = 2; i < 6; i++) {
        if (is_word(text, strlen(text), precision_names[i / 2][i % 2])) {
            *types = (struct input_types){i % 2 ? GEMMLET_CF32 : GEMMLET_F32,
                                          .precision = (gemmlet_precision)(i / 2)};
            return GEMMLET_OK;
        }
    }
    size_t length = find_type(text, strlen(text)) ? strlen(text) : strcspn(text, "xX");
    int a = find_type(text, length);
    int b = text[length] ? find_type(text + length + 1, strlen(text + length + 1)) : a;
    if (!a || !b || a == ARCH_I32 || b == ARCH_I32 || (a == ARCH_TF32) != (b == ARCH_TF32))
        return REFUSE(
            "'%.40s' is not an input type: use f16, bf16, f32, tf32, split, f64, i8, e4m3 or e5m2, the complex "
            "cf32, ctf32, csplit or cf64, or a pair such as e4m3xe5m2 or f32xbf16",
            text);
    *types = a == ARCH_TF32 ? (struct input_types){GEMMLET_F32, .precision = GEMMLET_PRECISION_TF32}
                            : (struct input_types){.input = (gemmlet_type)a};
    if (b != a)
        types->second = (gemmlet_type)b;
    return GEMMLET_OK;
}

static const char *const scaling_names[SCALINGS] = {"",       "/q4",    "/q4g32",    "/q8",    "/q8g32",
                                                    "/mxfp4", "/nvfp4", "/block128", "/block1"};

gemmlet_status input_types_read(const char *text, struct input_types *types)
{
    char head[64];
    const char *slash = text + strcspn(text, "/");
    struct input_types read;
    snprintf(head, sizeof head, "%.*s", (int)min64(slash - text, sizeof head), text);
    TRY(read_unscaled(head, &read));
    while (read.scaling < SCALINGS && strcasecmp(slash, scaling_names[read.scaling]) != 0)
        read.scaling++;
    if (read.scaling == SCALINGS ||
        (read.scaling && (is_bricks(read.scaling) ? gemmlet_type_size(read.input) != 2 || read.second
                                                  : !arch_type_is_fp8((enum arch_type)read.input))))
        return REFUSE(
            "'%.40s' is not a scaled type: f16 and bf16 take /q4, /q4g32, /q8, /q8g32, /mxfp4 or /nvfp4, and FP8 /block128 or /block1",
            text);
    *types = read;
    return GEMMLET_OK;
}

gemmlet_status output_type_read(const char *text, gemmlet_type *type)
{
    int found = find_type(text, strlen(text));
    if (gemmlet_type_size((gemmlet_type)found) < 2)
        return REFUSE("'%.40s' is not an output type: use f16, bf16, f32, f64, i32, cf32 or cf64", text);
    *type = (gemmlet_type)found;
    return GEMMLET_OK;
}

struct spelling input_types_spell(struct input_types types)
{
    struct spelling spelling;
    snprintf(spelling.text, sizeof spelling.text, "%s%s%s%s",
             types.precision ? precision_names[types.precision][number_is_complex(types.input)]
                             : number_type_name(types.input),
             types.second ? "x" : "", types.second ? number_type_name(types.second) : "",
             scaling_names[types.scaling]);
    return spelling;
}

gemmlet_type usual_output(struct input_types types)
{
    gemmlet_type type = types.input == GEMMLET_F32 && types.second ? types.second : types.input;
    return type == GEMMLET_I8 ? GEMMLET_I32 : gemmlet_type_size(type) == 1 ? GEMMLET_BF16 : type;
}

/* ---- The names of epilogues ---- */

/* In the order in which they are applied, and written. */
static const struct part {
    const char *name;
    struct epilogue_parts adds;
} parts[] = {
    {"groups_m", {.terms = TERM_GROUPS_M}},
    {"groups_k", {.terms = TERM_GROUPS_K}},
    {"gather", {.terms = TERM_GATHER}},
    {"scale_m", {.terms = TERM_SCALE_M}},
    {"scale_n", {.terms = TERM_SCALE_N}},
    {"addend", {.terms = TERM_ADDEND}},
    {"bias_m", {.terms = TERM_BIAS_M}},
    {"bias_n", {.terms = TERM_BIAS_N}},
    {"save_z", {.terms = TERM_SAVE}},
    {"relu", {.activation = GEMMLET_ACTIVATION_RELU}},
    {"gelu_tanh", {.activation = GEMMLET_ACTIVATION_GELU_TANH}},
    {"gelu_erf", {.activation = GEMMLET_ACTIVATION_GELU_ERF}},
    {"silu", {.activation = GEMMLET_ACTIVATION_SILU}},
    {"clamped_swiglu", {.activation = GEMMLET_ACTIVATION_CLAMPED_SWIGLU}},
    {"derivative", {.terms = TERM_DERIVATIVE}},
    {"gate", {.terms = TERM_GATE}},
    {"scatter", {.terms = TERM_SCATTER}},
};

static gemmlet_status add_part(const char *word, size_t length, struct epilogue_parts *epilogue)
{
    for (const struct part *part = parts; part < parts + COUNT_OF(parts); part++) {
        if (!is_word(word, length, part->name))
            continue;
        if ((part->adds.terms & epilogue->terms) || (part->adds.activation && epilogue->activation))
            return REFUSE("%s is %s", part->name, part->adds.terms ? "given twice" : "a second activation");
        epilogue->terms |= part->adds.terms;
        epilogue->activation = part->adds.terms ? epilogue->activation : part->adds.activation;
        return GEMMLET_OK;
    }
    return REFUSE(
        "'%.*s' is not a part of an epilogue: join any of scale_m, scale_n, addend, bias_m, bias_n, "
        "save_z, derivative, gate, groups_m or groups_k, gather, scatter and one of relu, gelu_tanh, gelu_erf, silu "
        "and clamped_swiglu with +",
        (int)min64((int64_t)length, 40), word);
}

gemmlet_status epilogue_read(const char *text, struct epilogue_parts *epilogue)
{
    struct epilogue_parts read = {0};
    for (bool more = *text && strcasecmp(text, "none") != 0; more;) {
        size_t span = strcspn(text, "+"), lead = strspn(text, " "), end = span;
        while (end > lead && text[end - 1] == ' ')
            end--;
        TRY(add_part(text + lead, end - lead, &read));
        more = text[span] == '+';
        text += span + more;
    }
    if ((read.terms & TERM_DERIVATIVE) && !read.activation)
        return REFUSE("derivative needs an activation, as in gelu_tanh+derivative");
    if (read.activation == GEMMLET_ACTIVATION_CLAMPED_SWIGLU &&
        (read.terms & (TERM_GATE | TERM_DERIVATIVE)) != TERM_GATE)
        return REFUSE("clamped_swiglu needs gate, and has no derivative");
    if (read.terms & TERM_GROUPS_M && read.terms & TERM_GROUPS_K)
        return REFUSE("groups_m and groups_k exclude each other");
    unsigned groups = read.terms & GROUP_TERMS & ~(read.terms & TERM_GROUPS_M ? TERM_SCATTER : 0);
    if (groups && (groups & ~TERM_GATHER) != TERM_GROUPS_M && (groups & ~TERM_GATHER) != TERM_GROUPS_K)
        return REFUSE("gather needs either groups_m or groups_k, and scatter needs groups_m");
    *epilogue = read;
    return GEMMLET_OK;
}

struct spelling epilogue_spell(struct epilogue_parts epilogue)
{
    struct spelling spelling = {""};
    char *at = spelling.text;
    for (const struct part *part = parts; part < parts + COUNT_OF(parts); part++)
        if (part->adds.terms ? part->adds.terms & epilogue.terms
                             : part->adds.activation == epilogue.activation)
            at = stpcpy(stpcpy(at, at == spelling.text ? "" : "+"), part->name);
    return spelling;
}
