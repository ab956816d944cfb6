/* The calls that make, change and read cuBLASLt's descriptors. */
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "gemm/compat/cublaslt/cublaslt.h"

#define MARK 0x74656c6d6d656700U /* plus the kind; no address or size looks like it */

_Static_assert(sizeof(struct lt_product) <= 256 && sizeof(struct lt_matrix) <= 64 &&
                   sizeof(struct lt_preference) <= 64,
               "a caller may keep a descriptor in the header's opaque struct");

struct attribute {
    int number;
    size_t offset, bytes;
};

#define USUAL(member, type, number, usual) .member = (usual),
static const struct lt_product usual_product = {MARK + LT_PRODUCT, LT_PRODUCT_ATTRIBUTES(USUAL)};
static const struct lt_matrix usual_matrix = {MARK + LT_MATRIX, LT_MATRIX_ATTRIBUTES(USUAL)};
static const struct lt_preference usual_preference = {MARK + LT_PREFERENCE, LT_PREFERENCE_ATTRIBUTES(USUAL)};

#define OF_PRODUCT(member, type, number, usual) {number, offsetof(struct lt_product, member), sizeof(type)},
#define OF_MATRIX(member, type, number, usual) {number, offsetof(struct lt_matrix, member), sizeof(type)},
#define OF_PREFERENCE(member, type, number, usual) \
    {number, offsetof(struct lt_preference, member), sizeof(type)},

static const struct kind {
    const char *getter;
    const void *usual;
    size_t bytes;
    const struct attribute *attributes; /* the last has no bytes */
} kinds[] = {[LT_PRODUCT] = {"cublasLtMatmulDescGetAttribute", &usual_product, sizeof usual_product,
                             (const struct attribute[]){LT_PRODUCT_ATTRIBUTES(OF_PRODUCT){0}}},
             [LT_MATRIX] = {"cublasLtMatrixLayoutGetAttribute", &usual_matrix, sizeof usual_matrix,
                            (const struct attribute[]){LT_MATRIX_ATTRIBUTES(OF_MATRIX){0}}},
             [LT_PREFERENCE] = {"cublasLtMatmulPreferenceGetAttribute", &usual_preference,
                                sizeof usual_preference,
                                (const struct attribute[]){LT_PREFERENCE_ATTRIBUTES(OF_PREFERENCE){0}}}};

/* NULL if it has none of that number. */
static const struct attribute *attribute_of(enum lt_kind kind, int number)
{
    for (const struct attribute *attribute = kinds[kind].attributes; attribute->bytes; attribute++)
        if (attribute->number == number)
            return attribute;
    return NULL;
}

bool lt_is_own(enum lt_kind kind, const void *descriptor)
{
    return descriptor && memcmp(descriptor, kinds[kind].usual, sizeof(uint64_t)) == 0;
}

/* An older cuBLASLt lacks some attributes, which then keep their defaults. */
bool lt_read(enum lt_kind kind, const void *descriptor, shim_function real, void *to)
{
    bool is_own = lt_is_own(kind, descriptor);
    memcpy(to, is_own ? descriptor : kinds[kind].usual, kinds[kind].bytes);
    if (is_own || !descriptor || !real)
        return is_own;
    shim_function getter = shim_beside(kinds[kind].getter, real); /* which a tracer may lack */
    cublas_status (*get)(const void *, int, void *, size_t, size_t *) =
        (__typeof__(get))(getter ? getter : shim_definition(kinds[kind].getter, 0));
    int read = 0;
    for (const struct attribute *attribute = kinds[kind].attributes; get && attribute->bytes; attribute++)
        read += get(descriptor, attribute->number, (char *)to + attribute->offset, attribute->bytes,
                    &(size_t){0}) == CUBLAS_SUCCESS;
    return read > 0;
}

/* ---- Our own ---- */

static cublas_status place(enum lt_kind kind, void *descriptor, size_t room, const void *value)
{
    if (descriptor && room >= kinds[kind].bytes)
        memcpy(descriptor, value, kinds[kind].bytes);
    return !descriptor                ? CUBLAS_INVALID_VALUE
           : room < kinds[kind].bytes ? CUBLAS_ALLOC_FAILED
                                      : CUBLAS_SUCCESS;
}

static cublas_status create(enum lt_kind kind, void **descriptor, const void *value)
{
    if (!descriptor)
        return CUBLAS_INVALID_VALUE;
    *descriptor = malloc(kinds[kind].bytes);
    return *descriptor ? place(kind, *descriptor, kinds[kind].bytes, value) : CUBLAS_ALLOC_FAILED;
}

static cublas_status destroy(void *descriptor)
{
    free(descriptor);
    return CUBLAS_SUCCESS;
}

static cublas_status set(enum lt_kind kind, void *descriptor, int number, const void *value, size_t bytes)
{
    const struct attribute *attribute = attribute_of(kind, number);
    if (!attribute || !value || bytes != attribute->bytes)
        return CUBLAS_INVALID_VALUE;
    memcpy((char *)descriptor + attribute->offset, value, bytes);
    return CUBLAS_SUCCESS;
}

/* With no room, it gives only the size. */
static cublas_status get(enum lt_kind kind, const void *descriptor, int number, void *value, size_t bytes,
                         size_t *size)
{
    const struct attribute *attribute = attribute_of(kind, number);
    if (attribute && size)
        *size = attribute->bytes;
    if (!attribute || (bytes == 0 ? !size : !value || bytes != attribute->bytes))
        return CUBLAS_INVALID_VALUE;
    if (bytes > 0)
        memcpy(value, (const char *)descriptor + attribute->offset, bytes);
    return CUBLAS_SUCCESS;
}

static struct lt_product new_product(int compute, int scalar_type)
{
    struct lt_product product = usual_product;
    product.compute = compute;
    product.scalar_type = scalar_type;
    return product;
}

static struct lt_matrix new_matrix(int type, int64_t rows, int64_t cols, int64_t ld)
{
    struct lt_matrix matrix = usual_matrix;
    matrix.type = type;
    matrix.rows = rows;
    matrix.cols = cols;
    matrix.ld = ld;
    return matrix;
}

/* ---- The real one's ---- */

static atomic_bool has_met_the_unknown;

bool lt_has_met_the_unknown(void)
{
    return has_met_the_unknown;
}

/* A real descriptor has no room for a note of ours, so this holds for all of them. */
static cublas_status note_unknown(enum lt_kind kind, int number, const char *value, size_t bytes,
                                  cublas_status status)
{
    if (status == CUBLAS_SUCCESS && kind != LT_PREFERENCE && !attribute_of(kind, number))
        for (size_t i = 0; i < bytes; i++)
            if (value[i])
                has_met_the_unknown = true;
    return status;
}

/* ---- The calls ---- */

#define LIST(...) __VA_ARGS__

/* `parameters` and `words` are those of a new descriptor, each after a comma, and `value` is made of them. */
#define DESCRIPTOR(name, kind, type, value, parameters, words)                                               \
    GEMMLET_API cublas_status name##Create(void **descriptor LIST parameters)                                \
    {                                                                                                        \
        const struct type own = value;                                                                       \
        return REAL_OR(create(kind, descriptor, &own), name##Create, NULL, descriptor LIST words);           \
    }                                                                                                        \
    GEMMLET_API cublas_status name##Init_internal(void *descriptor, size_t room LIST parameters)             \
    {                                                                                                        \
        const struct type own = value;                                                                       \
        if (descriptor && room >= sizeof own.mark)                                                           \
            memset(descriptor, 0, sizeof own.mark);                                                          \
        return REAL_OR(place(kind, descriptor, room, &own), name##Init_internal, NULL, descriptor,           \
                       room LIST words);                                                                     \
    }                                                                                                        \
    GEMMLET_API cublas_status name##Destroy(void *descriptor)                                                \
    {                                                                                                        \
        return lt_is_own(kind, descriptor) ? destroy(descriptor)                                             \
                                           : REAL_OR(descriptor ? CUBLAS_INVALID_VALUE : CUBLAS_SUCCESS,     \
                                                     name##Destroy, NULL, descriptor);                       \
    }                                                                                                        \
    GEMMLET_API cublas_status name##SetAttribute(void *descriptor, int number, const void *from,             \
                                                 size_t bytes)                                               \
    {                                                                                                        \
        if (lt_is_own(kind, descriptor))                                                                     \
            return set(kind, descriptor, number, from, bytes);                                               \
        cublas_status status =                                                                               \
            REAL_OR(CUBLAS_INVALID_VALUE, name##SetAttribute, NULL, descriptor, number, from, bytes);        \
        return note_unknown(kind, number, from, bytes, status);                                              \
    }                                                                                                        \
    GEMMLET_API cublas_status name##GetAttribute(void *descriptor, int number, void *to, size_t bytes,       \
                                                 size_t *size)                                               \
    {                                                                                                        \
        if (lt_is_own(kind, descriptor))                                                                     \
            return get(kind, descriptor, number, to, bytes, size);                                           \
        return REAL_OR(CUBLAS_INVALID_VALUE, name##GetAttribute, NULL, descriptor, number, to, bytes, size); \
    }

DESCRIPTOR(cublasLtMatmulDesc, LT_PRODUCT, lt_product, new_product(compute, scalar_type),
           (, int compute, int scalar_type), (, compute, scalar_type))
DESCRIPTOR(cublasLtMatrixLayout, LT_MATRIX, lt_matrix, new_matrix(element, rows, cols, ld),
           (, int element, int64_t rows, int64_t cols, int64_t ld), (, element, rows, cols, ld))
DESCRIPTOR(cublasLtMatmulPreference, LT_PREFERENCE, lt_preference, usual_preference, (), ())
