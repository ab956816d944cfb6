/* Epilogues that every compiler must take, or must refuse. */
#ifndef GEMMLET_TESTS_SUPPORT_EPILOGUE_TEXTS_H
#define GEMMLET_TESTS_SUPPORT_EPILOGUE_TEXTS_H

#include <stdbool.h>
#include <string.h>

#define HEAD \
    "gemmlet_real gemmlet_epilogue(gemmlet_real z, int64_t row, int64_t col, int64_t entry, const void *data)\n"

/* Gives z + 7, by way of all that the manual allows, and of names that the kernels have too. */
static const char varied_text[] =
    "#define arch_fma 1\n"
    "#define user 2\n"
    "enum { VEC_BYTES = 3 };\n"
    "struct variant { int32_t cfg; uint8_t input; };\n"
    "_Static_assert(sizeof(size_t) == 8, \"\");\n"
    "static const float table[] = {1, 1, 1, 1, -INFINITY};\n"
    "static int clamp(const struct variant *restrict v) { return v->cfg + v->input; }\n"
    "static inline gemmlet_real activate(gemmlet_real x) { return gemmlet_gelu_erf(x) + gemmlet_gelu_tanh(x) + gemmlet_silu(x); }\n" HEAD
    "{\n"
    "    struct variant v = {arch_fma, user};\n"
    "    bool masked = data == NULL && true;\n"
    "    gemmlet_real far = masked ? table[4] : z;\n"
    "    return z + clamp(&v) + VEC_BYTES + table[(row + col) % 4] + gemmlet_exp(far) + activate(far) + gemmlet_tanh(far) + 1;\n"
    "} // with no newline at the end";

/* The message must have `words`, or if that is NULL, must give line 3. */
static const struct {
    const char *text, *words;
} broken_texts[] = {
    {HEAD "{\n    return z + nonsense;\n}\n", NULL},
    {HEAD "{\n    return z +;\n}\n", NULL},
    {HEAD "{\n    return missing(z);\n}\n", NULL},
    {HEAD "{\n    const float *uncast = data;\n    return *uncast;\n}\n", NULL},
    {"\n\n#include <math.h>\n" HEAD "{ return z; }\n", NULL},
    {"", "gemmlet_epilogue"},
    {"float gemmlet_epilogue(float z) { return z; }\n", "gemmlet_"},
    {"double gemmlet_epilogue(double z, int64_t i, int64_t j, int64_t e, const void *data) { return z; }\n",
     "gemmlet_"}};

static inline bool explains(const char *message, const char *words)
{
    return words ? strstr(message, words) != NULL
                 : strstr(message, "epilogue_source:3:") || strstr(message, "epilogue_source(3)");
}

#endif
