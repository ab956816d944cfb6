/* The rules for a product's number types. docs/api.md has them as a table. */
#include "gemm/problem/types.h"

#include <string.h>

#include "core/number.h"
#include "core/status.h"

_Static_assert((int)ARCH_F16 == GEMMLET_F16 && (int)ARCH_BF16 == GEMMLET_BF16 &&
                   (int)ARCH_F32 == GEMMLET_F32 && (int)ARCH_F64 == GEMMLET_F64 &&
                   (int)ARCH_I8 == GEMMLET_I8 && (int)ARCH_I32 == GEMMLET_I32 &&
                   (int)ARCH_E4M3 == GEMMLET_E4M3 && (int)ARCH_E5M2 == GEMMLET_E5M2,
               "the two numberings of types agree");

#define UNSUPPORTED(...) FAIL(GEMMLET_ERROR_UNSUPPORTED, __VA_ARGS__)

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
    return output == GEMMLET_F64 || output == GEMMLET_I32 ? output : GEMMLET_F32;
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
    *type = fp8 ? ARCH_E4M3 : (enum arch_type)narrower;
    if (!kernel_type_name(*type))
        return UNSUPPORTED("a.type is %s, but inputs must be f16, bf16, f32, f64, i8, e4m3 or e5m2",
                           number_type_name(a));
    if (*type == ARCH_F32 && inputs.precision == GEMMLET_PRECISION_TF32)
        *type = ARCH_TF32;
    unsigned outputs = (unsigned)arch_type_describe(*type).outputs;
    if (!(outputs >> c & 1))
        return UNSUPPORTED("c.type is %s, but %s inputs give %s", number_type_name(c),
                           number_type_name(narrower), list_types(outputs).text);
    return GEMMLET_OK;
}
