/* Conversions between number formats. The narrow ones use integers, so no rounding mode affects them. */
#include "core/number.h"

#include <math.h>

#include "core/arithmetic.h"
#include "core/status.h"

static const struct format {
    const char *name;
    int bytes;
    int fraction_bits, bias; /* of the narrow floating-point types */
    uint32_t overflow, nan;  /* the magnitude just past the largest finite one, and a quiet NaN */
} formats[] = {
    [GEMMLET_F16] = {"f16", 2, 10, 15, 0x7c00, 0x7e00}, [GEMMLET_BF16] = {"bf16", 2, 7, 127, 0x7f80, 0x7fc0},
    [GEMMLET_F32] = {.name = "f32", .bytes = 4},        [GEMMLET_F64] = {.name = "f64", .bytes = 8},
    [GEMMLET_I8] = {.name = "i8", .bytes = 1},          [GEMMLET_I32] = {.name = "i32", .bytes = 4},
    [GEMMLET_E4M3] = {"e4m3", 1, 3, 7, 0x7f, 0x7f},     [GEMMLET_E5M2] = {"e5m2", 1, 2, 15, 0x7c, 0x7e},
    [GEMMLET_CF32] = {.name = "cf32", .bytes = 8},      [GEMMLET_CF64] = {.name = "cf64", .bytes = 16},
};

const char *number_type_name(gemmlet_type type)
{
    return (size_t)type < COUNT_OF(formats) ? formats[type].name : NULL;
}

size_t gemmlet_type_size(gemmlet_type type)
{
    return (size_t)type < COUNT_OF(formats) ? (size_t)formats[type].bytes : 0;
}

union double_bits {
    double value;
    uint64_t bits;
};

static uint32_t sign_bit(const struct format *format)
{
    return format->bytes == 2 ? 0x8000 : 0x80;
}

float number_widen(gemmlet_type type, uint32_t bits)
{
    const struct format *format = &formats[type];
    uint32_t magnitude = bits & (sign_bit(format) - 1), one = 1U << format->fraction_bits;
    float value;
    if (magnitude >= format->overflow) {
        value = magnitude == format->overflow && magnitude != format->nan ? INFINITY : NAN;
    } else {
        int exponent = magnitude < one ? 1 : (int)(magnitude >> format->fraction_bits);
        uint32_t significand = magnitude < one ? magnitude : one | (magnitude & (one - 1));
        union double_bits unit = {.bits = (1023ULL + exponent - format->bias - format->fraction_bits) << 52};
        value = (float)(significand * unit.value);
    }
    return bits & sign_bit(format) ? -value : value;
}

uint32_t number_narrow(gemmlet_type type, double value)
{
    const struct format *format = &formats[type];
    uint64_t bits = (union double_bits){value}.bits;
    uint32_t sign = bits >> 63 ? sign_bit(format) : 0;
    if (isnan(value))
        return sign | format->nan;

    int exponent = (int)(bits >> 52 & 0x7ff) - 1023 + format->bias;
    int dropped = 52 - format->fraction_bits + (exponent < 1 ? 1 - exponent : 0);
    if (dropped > 53)
        return sign;
    uint64_t significand = (bits & ((1ULL << 52) - 1)) | 1ULL << 52;
    // NOLINTNEXTLINE(clang-analyzer-core.BitwiseShift): no format has more than 10 fraction bits
    significand += (1ULL << (dropped - 1)) - 1 + (significand >> dropped & 1);
    /* The significand's leading one, or a carry out of it, completes the exponent. */
    uint64_t magnitude =
        (significand >> dropped) + ((uint64_t)max64(exponent - 1, 0) << format->fraction_bits);
    return sign | (uint32_t)min64((int64_t)magnitude, format->overflow);
}

static int32_t nearest_integer(double value, int32_t least, int32_t most)
{
    return isnan(value) ? 0 : (int32_t)roundeven(value < least ? least : value > most ? most : value);
}

double number_load(gemmlet_type type, const void *array, size_t index)
{
    type = number_part_type(type);
    if (type == GEMMLET_F32 || type == GEMMLET_F64)
        return type == GEMMLET_F32 ? ((const float *)array)[index] : ((const double *)array)[index];
    if (type == GEMMLET_I8 || type == GEMMLET_I32)
        return type == GEMMLET_I8 ? ((const int8_t *)array)[index] : ((const int32_t *)array)[index];
    bool is_half = formats[type].bytes == 2;
    return number_widen(type, is_half ? ((const uint16_t *)array)[index] : ((const uint8_t *)array)[index]);
}

void number_store(gemmlet_type type, void *array, size_t index, double value)
{
    type = number_part_type(type);
    if (type == GEMMLET_F32)
        ((float *)array)[index] = (float)value;
    else if (type == GEMMLET_F64)
        ((double *)array)[index] = value;
    else if (type == GEMMLET_I8)
        ((int8_t *)array)[index] = (int8_t)nearest_integer(value, INT8_MIN, INT8_MAX);
    else if (type == GEMMLET_I32)
        ((int32_t *)array)[index] = nearest_integer(value, INT32_MIN, INT32_MAX);
    else if (formats[type].bytes == 2)
        ((uint16_t *)array)[index] = (uint16_t)number_narrow(type, value);
    else
        ((uint8_t *)array)[index] = (uint8_t)number_narrow(type, value);
}

static gemmlet_status check_array(const char *name, const void *array, gemmlet_type type, size_t count)
{
    size_t size = gemmlet_type_size(type), alignment = size >> number_is_complex(type);
    if (size == 0)
        return REFUSE("%s_type is %d, which is not a gemmlet_type", name, (int)type);
    if (count > PTRDIFF_MAX / size)
        return REFUSE("count is %zu, but an array of %s holds at most %zu", count, number_type_name(type),
                      PTRDIFF_MAX / size);
    if (count > 0 && (!array || (uintptr_t)array % alignment != 0))
        return REFUSE("%s is %p, but it must point to an array aligned to %zu bytes", name, array, alignment);
    return GEMMLET_OK;
}

gemmlet_status gemmlet_convert(void *to, gemmlet_type to_type, const void *from, gemmlet_type from_type,
                               size_t count)
{
    TRY(check_array("to", to, to_type, count));
    TRY(check_array("from", from, from_type, count));
    if (number_is_complex(to_type) != number_is_complex(from_type))
        return REFUSE("to_type is %s and from_type is %s, but both or neither must be complex",
                      number_type_name(to_type), number_type_name(from_type));
    uintptr_t to_start = (uintptr_t)to, from_start = (uintptr_t)from;
    if (to_start < from_start + count * gemmlet_type_size(from_type) &&
        from_start < to_start + count * gemmlet_type_size(to_type))
        return REFUSE("to (%p) overlaps from (%p); convert into another array", to, from);
    for (size_t i = 0; i < count << number_is_complex(to_type); i++)
        number_store(to_type, to, i, number_load(from_type, from, i));
    return GEMMLET_OK;
}
