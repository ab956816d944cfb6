/* The rules for a product's number types. docs/api.md has them as a table. */
#include "gemm/problem/types.h"

#include <string.h>

#include "core/number.h"
#include "core/status.h"

#define AGREES(type) ((int)ARCH_##type == GEMMLET_##type)
_Static_assert(AGREES(F16) && AGREES(BF16) && AGREES(F32) && AGREES(F64), "types are numbered alike");
_Static_assert(AGREES(I8) && AGREES(I32) && AGREES(E4M3) && AGREES(E5M2), "types are numbered alike");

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
