/* Number formats on the host. */
#ifndef GEMMLET_CORE_NUMBER_H
#define GEMMLET_CORE_NUMBER_H

#include <stdbool.h>

#include "gemmlet.h"

/* "f16", "bf16" and so on, or NULL if `type` is not a type. */
const char *number_type_name(gemmlet_type type);

static inline bool number_is_complex(gemmlet_type type)
{
    return type == GEMMLET_CF32 || type == GEMMLET_CF64;
}

/* That of a complex type's real and imaginary parts. Any other type is its own. */
static inline gemmlet_type number_part_type(gemmlet_type type)
{
    if (number_is_complex(type))
        return type == GEMMLET_CF32 ? GEMMLET_F32 : GEMMLET_F64;
    return type;
}

/* The value of the bits of an f16, bf16, e4m3 or e5m2, and the bits nearest to a value. */
float number_widen(gemmlet_type type, uint32_t bits);
uint32_t number_narrow(gemmlet_type type, double value);

/* Element `index` of an array of any type, counting each part of a complex one. Storing rounds as
 * gemmlet_convert does. */
double number_load(gemmlet_type type, const void *array, size_t index);
void number_store(gemmlet_type type, void *array, size_t index, double value);

#endif
