/* Drawing products and configurations for one device. It needs no test framework. */
#ifndef GEMMLET_TESTS_SUPPORT_SPECS_H
#define GEMMLET_TESTS_SUPPORT_SPECS_H

#include "core/arithmetic.h"
#include "gemm/config/config.h"
#include "gemm/module/device.h"
#include "gemm/problem/types.h"
#include "tools/check/check.h"
#include "tools/common/random.h"

/* ---- What a program provides ---- */

/* It sets these. */
extern gemmlet_device *device;
extern bool emulated;
extern bool frugal; /* sizes must be small, as on the emulator */
/* With another model, the linker rewrites the instruction whose flags gcc's UBSan tests for a null pointer.
 */
extern _Thread_local struct random dice __attribute__((tls_model("local-exec")));

/* Reports a fault in the work at hand. The test fails, but goes on until it has found a few. */
void fault(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Ends the test unless the call succeeds. */
#define MUST(call) must(call, #call, __FILE__, __LINE__)
void must(gemmlet_status status, const char *call, const char *file, int line);

/* ---- Products (specs.c) ---- */

#define DRAW(array) ((array)[random_between(&dice, 0, COUNT_OF(array) - 1)])

static inline int64_t draw(int64_t least, int64_t most)
{
    return random_between(&dice, least, most);
}

/* Spread evenly over the orders of magnitude, and often on or beside a round number. */
int64_t draw_length(int64_t least, int64_t most);

/* A size for a GPU, or one that the emulator can afford. */
static inline int64_t sized(int64_t for_gpu, int64_t for_emulator)
{
    return frugal ? for_emulator : for_gpu;
}

static inline bool device_has(enum arch_feature feature)
{
    return arch_target_describe(device->target).features & feature;
}

/* One row-major, tightly packed product of integers, with alpha 1 and beta 0. */
struct check_spec plain_spec(gemmlet_type type, int64_t m, int64_t n, int64_t k);

/* What the manual promises for the device's target, whatever the catalogue holds. */
bool device_takes(enum arch_type type);
bool device_has_limbs(void);
enum { LEAST_LIMB_K = 64, LEAST_CARRY_K = 131072 };

enum arch_type draw_type(void);

/* The same as plain_spec for any type that kernels multiply. It draws the formats of FP8 and of its output;
 * i8 gives i32. */
struct check_spec typed_spec(enum arch_type type, int64_t m, int64_t n, int64_t k);
enum arch_type kernel_type(const struct check_spec *spec);

/* Defines a function for check_matrix.value. */
#define PATTERN(name, value)                        \
    static double name(int64_t row, int64_t column) \
    {                                               \
        (void)row, (void)column;                    \
        return value;                               \
    }

double all_ones(int64_t row, int64_t column);

enum alignment {
    ALIGNED, /* pointer, ld and stride are multiples of 16 bytes */
    TIGHT,   /* no padding, and the last element ends the allocation */
    SHIFTED, /* as ALIGNED, but for the pointer */
    RAGGED,  /* any padding, gap and offset */
    ALIGNMENTS
};

/* Draws the padding, gaps and offsets, once the sizes, types and layouts are set. */
void align_spec(struct check_spec *spec, enum alignment inputs, enum alignment output);
void align_matrix(struct check_matrix *matrix, int64_t rows, int64_t columns, enum alignment alignment);

/* Makes it the product of the transposes, B'A' = C', in the same memory. It has no epilogue yet. */
void transpose_spec(struct check_spec *spec);

struct description {
    char text[1536];
};

struct description describe_spec(const struct check_spec *spec);

/* ---- On the device (arrays.c) ---- */

struct check *make_check(const struct check_spec *spec);

/* Calls the product with the spec's count and scalars. */
gemmlet_status enqueue_spec(gemmlet_device *on, const struct check_spec *spec, const gemmlet_args *args);

/* The caller frees the copy. */
unsigned char *fetch_bytes(const void *memory, size_t bytes);

/* A hash of the bytes from C's first element to its last, once the default stream is idle. */
uint64_t hash_output(const gemmlet_args *args, int64_t count);

/* Device memory with every byte set. */
void *filled_memory(size_t bytes, int byte);
bool still_filled(const void *memory, size_t bytes, int byte);

/* ---- Configurations (choices.c) ---- */

struct config_text {
    char text[GEMMLET_CONFIG_SIZE];
};

struct config_text spell(const struct config *config);
struct config line_config(const struct catalogue_line *line);

/* Whether a line takes these launch parameters. A refusal that the tests do not expect is a fault. */
bool is_legal(const struct config *config, enum arch_type type);

bool is_unsplittable(const struct config *config);
bool keeps_order_of_k(const struct config *config); /* as batch invariance needs */

/* Whether it is the first of its family's lines with every epilogue and the least work in a tile, for this
 * device and type. Gated lines are a family apart, and so are those with limbs or carries. */
bool is_smallest(const struct catalogue_line *line, enum arch_type type);

/* The smallest line of each family that serves the type, or the product. Only the second has lines with
 * limbs, after the others. Returns how many. */
enum { MAX_FAMILIES = 8, MAX_CLUSTER_SHAPES = 32 };
int smallest_configs(enum arch_type type, struct config configs[MAX_FAMILIES]);
int configs_for(const struct check_spec *spec, struct config configs[MAX_FAMILIES]);

/* `base` with each cluster that it may have on this device, the first being none. Returns how many. */
int cluster_configs(const struct config *base, enum arch_type type,
                    struct config configs[MAX_CLUSTER_SHAPES]);

#endif
