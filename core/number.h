/* Number formats on the host. */
#ifndef GEMMLET_CORE_NUMBER_H
#define GEMMLET_CORE_NUMBER_H

#include "gemmlet.h"

/* "f16", "bf16" and so on, or NULL if `type` is not a type. */
const char *number_type_name(gemmlet_type type);

/* The value of the bits of an f16, bf16, e4m3 or e5m2, and the bits nearest to a value. */
float number_widen(gemmlet_type type, uint32_t bits);
uint32_t number_narrow(gemmlet_type type, double value);

/* Element `index` of an array of any type. Storing rounds as gemmlet_convert does. */
double number_load(gemmlet_type type, const void *array, size_t index);
void number_store(gemmlet_type type, void *array, size_t index, double value);

#endif
