/* How other projects' shape lists spell types, transposes and flags. */
#include "tools/shapes/words.h"

#include <ctype.h>
#include <fnmatch.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "core/arithmetic.h"
#include "core/status.h"

#define LIBRARY_OP "?(cublas_op_|hipblas_op_|cblas|rocblas_operation_)"

enum { LONGEST_WORD = 48 };

/* `pattern` is as in the shell: @(a|b) is either, and ?(a|b) is either or nothing. */
static bool matches(const char *cell, const char *pattern)
{
    return strlen(cell) <= LONGEST_WORD && fnmatch(pattern, cell, FNM_EXTMATCH | FNM_CASEFOLD) == 0;
}

struct spelling word_plain_type(const char *cell)
{
    static const char *const prefixes[] = {"torch.",  "np.",    "numpy.",          "jnp.", "tf.", "tl.",
                                           "cuda_r_", "hip_r_", "cublas_compute_", "c_"};
    static const char *const renamed[][2] = {{"16f", "f16"},         {"16bf", "bf16"},
                                             {"32f", "f32"},         {"64f", "f64"},
                                             {"8i", "i8"},           {"32i", "i32"},
                                             {"8f_e4m3", "e4m3"},    {"8f_e5m2", "e5m2"},
                                             {"xf32", "tf32"},       {"32f_fast_tf32", "tf32"},
                                             {"f32_c", "cf32"},      {"f64_c", "cf64"},
                                             {"cuda_c_32f", "cf32"}, {"cuda_c_64f", "cf64"},
                                             {"hip_c_32f", "cf32"},  {"hip_c_64f", "cf64"}};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (strncasecmp(cell, prefixes[i], strlen(prefixes[i])) == 0)
            cell += strlen(prefixes[i]);
    size_t length = strlen(cell);
    const char *order = strchr(cell, ':');
    if (order && matches(order, ":@(row|col)*"))
        length = (size_t)(order - cell);
    else if (length > 2 && strcasecmp(cell + length - 2, "_r") == 0)
        length -= 2;
    struct spelling plain = {""};
    memcpy(plain.text, cell, length < sizeof plain.text ? length : sizeof plain.text - 1);
    for (size_t i = 0; i < COUNT_OF(renamed); i++)
        if (strcasecmp(plain.text, renamed[i][0]) == 0)
            snprintf(plain.text, sizeof plain.text, "%s", renamed[i][1]);
    return plain;
}

static bool read_either(const char *cell, const char *no, const char *yes, bool *flag)
{
    *flag = matches(cell, yes);
    return *flag || matches(cell, no);
}

static bool is_flag(const char *cell, bool *flag)
{
    return read_either(cell, "@(false|f|no|n|none|0?(.+(0)))", "@(true|t|yes|y|1?(.+(0)))", flag);
}

gemmlet_status word_read_flag(const char *cell, bool *flag)
{
    return is_flag(cell, flag) ? GEMMLET_OK : BAD_FILE("'%.40s' is neither true nor false", cell);
}

/* A conjugate transpose is a transpose to real numbers, and costs complex ones the same. 111 to 113 are
 * CBLAS's values. */
static bool is_operation(const char *cell, bool *flag)
{
    return read_either(cell, LIBRARY_OP "@(n|no?(_)trans?(pose)|none)",
                       LIBRARY_OP "@(t|c|?(conj)trans?(pose?(d)))", flag);
}

gemmlet_status word_read_transpose(const char *cell, bool *flag)
{
    return is_operation(cell, flag) || is_flag(cell, flag) || read_either(cell, "111", "11[23]", flag)
               ? GEMMLET_OK
               : BAD_FILE("'%.40s' is not a transpose: use N or T", cell);
}

gemmlet_status word_read_order(const char *cell, bool *by_columns)
{
    return read_either(cell, "*:row?(?([-_ ])major)", "*:col?(umn)?(?([-_ ])major)", by_columns)
               ? GEMMLET_OK
               : BAD_FILE("'%.40s' is not a type with an order, such as f16:row or f32:column", cell);
}

gemmlet_status word_read_nonzero(const char *cell, bool *not_zero)
{
    char number[LONGEST_WORD + 1], *end;
    snprintf(number, sizeof number, "%s", cell);
    char *comma = strchr(number, ',');
    if (comma)
        *comma = '.';
    double value = strtod(number, &end);
    *not_zero = value != 0;
    return (size_t)(end - number) == strlen(cell) && isfinite(value)
               ? GEMMLET_OK
               : BAD_FILE("'%.40s' is not a number", cell);
}

bool word_is_type(const char *cell)
{
    if (!isalpha((unsigned char)*cell))
        return false;
    struct spelling plain = word_plain_type(cell);
    struct input_types types;
    return input_types_read(plain.text, &types) == GEMMLET_OK ||
           (strpbrk(cell, "123468") &&
            (matches(
                 plain.text,
                 "@([isuf]|?(u)int|?(mx|nv)fp|[bc]f|?(b)float|complex)@(4|6|8|16|32|64|128)?(_[ct]|?(_)@(e[2-8]m|fn)*)") ||
             matches(cell, "@(?(f)e[2-8]m[0-3]|@(cuda|hip)_[rc]_|w[48]a[148]|a[48]w[48])*([0-9a-z])")));
}

bool word_is_transpose(const char *column, const char *cell)
{
    bool flag;
    if (strcasestr(column, "trans") && is_flag(cell, &flag))
        return true;
    return isalpha((unsigned char)*cell) && strcasecmp(cell, "none") != 0 &&
           (is_operation(cell, &flag) ||
            matches(cell, "@([nt]?([ _])[nt]?([nt])|[rc][rc][rc]|?(cblas)@(row|col?(umn))?(?([-_ ])major))"));
}
