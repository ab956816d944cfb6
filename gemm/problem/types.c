/* The rules for a product's number types. docs/api.md has them as a table. */
#include "gemm/problem/types.h"

#include <string.h>

#include "core/arithmetic.h"
#include "core/number.h"
#include "core/status.h"

_Static_assert((int)ARCH_F16 == GEMMLET_F16 && (int)ARCH_BF16 == GEMMLET_BF16 &&
                   (int)ARCH_F32 == GEMMLET_F32 && (int)ARCH_F64 == GEMMLET_F64 &&
                   (int)ARCH_I8 == GEMMLET_I8 && (int)ARCH_I32 == GEMMLET_I32 &&
                   (int)ARCH_E4M3 == GEMMLET_E4M3 && (int)ARCH_E5M2 == GEMMLET_E5M2,
               "the two numberings of types agree");

#define UNSUPPORTED(...) FAIL(GEMMLET_ERROR_UNSUPPORTED, __VA_ARGS__)

enum { F16 = 1 << GEMMLET_F16, BF16 = 1 << GEMMLET_BF16, F32 = 1 << GEMMLET_F32 };

struct type_list {
    char text[64];
};

/* "f16, bf16 or f32" */
static struct type_list list_types(unsigned types)
{
    struct type_list list = {"left out; scales give f16, bf16 or f32"};
    for (char *at = list.text; types; types &= types - 1)
        at = stpcpy(stpcpy(at, at == list.text       ? ""
                               : types & (types - 1) ? ", "
                                                     : " or "),
                    number_type_name((gemmlet_type)__builtin_ctz(types)));
    return list;
}

gemmlet_type scalar_type(gemmlet_type output)
{
    return output == GEMMLET_F64 || output == GEMMLET_I32 ? output : GEMMLET_F32;
}

static gemmlet_status check_inputs(const gemmlet_args *args, enum arch_type *type)
{
    gemmlet_type a = args->a.type, b = args->b.type, narrower = a == GEMMLET_F32 ? b : a;
    bool roundable = (a == GEMMLET_F32 || b == GEMMLET_F32) && gemmlet_type_size(narrower) == 2;
    bool fp8 = arch_type_is_fp8((enum arch_type)a) && arch_type_is_fp8((enum arch_type)b);
    if (a != b && !fp8 && !(roundable && (args->flags & GEMMLET_ROUND_INPUT)))
        return UNSUPPORTED("a.type is %s and b.type is %s, but they must be the same%s", number_type_name(a),
                           number_type_name(b),
                           roundable ? ", unless GEMMLET_ROUND_INPUT allows the f32 one to be rounded" : "");
    if (args->b2.type && args->b2.type != b)
        return UNSUPPORTED("b.type is %s and b2.type is %s, but they must be the same", number_type_name(b),
                           number_type_name(args->b2.type));
    *type = fp8 ? ARCH_E4M3 : (enum arch_type)narrower;
    if (!kernel_type_name(*type))
        return UNSUPPORTED("a.type is %s, but inputs must be f16, bf16, f32, f64, i8, e4m3 or e5m2",
                           number_type_name(a));
    if (*type == ARCH_F32 && args->precision == GEMMLET_PRECISION_TF32)
        *type = ARCH_TF32;
    unsigned outputs = (unsigned)arch_type_describe(*type).outputs;
    if (!(outputs >> args->c.type & 1))
        return UNSUPPORTED("c.type is %s, but %s inputs give %s", number_type_name(args->c.type),
                           number_type_name(narrower), list_types(outputs).text);
    return GEMMLET_OK;
}

static gemmlet_status check_extras(const gemmlet_args *args)
{
    gemmlet_type c = args->c.type;
    unsigned scale = c == GEMMLET_I32 ? 0 : F32, bias = scale | 1U << c;
    unsigned matrix = c == GEMMLET_F64 || c == GEMMLET_I32 ? bias : F16 | BF16 | F32;
    const struct {
        const char *name;
        gemmlet_type type;
        unsigned allowed;
    } extras[] = {{"scale_m", args->scale_m.type, scale},
                  {"scale_n", args->scale_n.type, scale},
                  {"scale_n2", args->scale_n2.type, scale},
                  {"bias_m", args->bias_m.type, bias},
                  {"bias_n", args->bias_n.type, bias},
                  {"bias_n2", args->bias_n2.type, bias},
                  {"addend", args->addend.type, matrix},
                  {"save_z", args->save_z.type, matrix},
                  {"derivative_at", args->derivative_at.type, matrix}};
    for (size_t i = 0; i < COUNT_OF(extras); i++)
        if (extras[i].type && !(extras[i].allowed >> extras[i].type & 1))
            return UNSUPPORTED("%s.type is %s, but with a C of %s it must be %s", extras[i].name,
                               number_type_name(extras[i].type), number_type_name(c),
                               list_types(extras[i].allowed).text);
    return GEMMLET_OK;
}

static gemmlet_status check_integer(const char *name, double value)
{
    if (value >= INT32_MIN && value <= INT32_MAX && value == (int32_t)value)
        return GEMMLET_OK;
    return FAIL(GEMMLET_ERROR_ARGUMENT,
                "%s is %.17g, but with a C of i32 it must be a whole number that fits in 32 bits", name,
                value);
}

gemmlet_status check_types(const gemmlet_args *args, double alpha, double beta, enum arch_type *type)
{
    TRY(check_inputs(args, type));
    TRY(check_extras(args));
    if (args->c.type != GEMMLET_I32)
        return GEMMLET_OK;
    if (args->activation > GEMMLET_ACTIVATION_RELU || args->derivative_at.type || args->b2.type ||
        args->epilogue_source || args->epilogue_name)
        return UNSUPPORTED("c.type is i32, whose exact epilogue ends with ReLU at most; other activations, "
                           "derivative_at, b2 and epilogues of your own give f16, bf16 or f32");
    TRY(check_integer("alpha", alpha));
    return check_integer("beta", beta);
}
