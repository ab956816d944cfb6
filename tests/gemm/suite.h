/* What the GEMM tests share: the device, the list of tests, and ways to run a product and judge it. */
#ifndef GEMMLET_TESTS_GEMM_SUITE_H
#define GEMMLET_TESTS_GEMM_SUITE_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "core/arithmetic.h"
#include "gemm/catalogue.h"
#include "gemm/device.h"
#include "gemm/types.h"
#include "tools/harness/random.h"
#include "tools/harness/trial.h"

/* ---- The run (main.c) ---- */

extern gemmlet_device *device;
extern bool emulated;
extern uint64_t run_seed;
extern struct random dice; /* seeded afresh for each test, from its name and `run_seed` */

enum { TEST_NAME_SIZE = 320, NOTE_SIZE = 1536 };

struct test {
    char name[TEST_NAME_SIZE];
    void (*run)(void);
    const struct catalogue_line *line; /* for the tests of a line */
    enum arch_type type;
    int variation; /* which of its function's cases it is */
};

extern const struct test *this_test;

/* The caller may fill in the fields after `run`. */
struct test *add_test(void (*run)(void), const char *format, ...) __attribute__((format(printf, 2, 3)));
#define ADD_TEST(group, function) add_test(function, "%s/%s", group, #function)

/* One test for each type that the device multiplies. */
void add_typed_tests(void (*run)(void), const char *name);
#define ADD_TYPED_TESTS(group, function) add_typed_tests(function, group "/" #function)

void add_stream_tests(void);
void add_line_tests(bool smallest_only);
void add_random_config_tests(void);
void add_sweep_tests(void);
void add_planner_tests(void);
void add_size_tests(void);
void add_type_tests(void);
void add_epilogue_tests(void);
void add_pointer_tests(void);
void add_value_tests(void);
void add_split_tests(void);
void add_invariance_tests(void);
void add_argument_tests(void);
void add_scratch_tests(void);
void add_device_tests(void);
void add_checker_tests(void);

/* Says what the test is about to do, for the report of a fault, a crash or a hang. */
void note(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Reports a fault in what was last noted. The test fails, but goes on until it has found a few. */
void fault(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* ---- Products (products.c) ---- */

/* Ends the test unless the call succeeds. */
#define MUST(call) must(call, #call, __FILE__, __LINE__)
void must(gemmlet_status status, const char *call, const char *file, int line);

#define DRAW(array) ((array)[random_between(&dice, 0, COUNT_OF(array) - 1)])

static inline int64_t draw(int64_t least, int64_t most)
{
    return random_between(&dice, least, most);
}

/* A size for a GPU, or one that the emulator can afford. */
static inline int64_t sized(int64_t for_gpu, int64_t for_emulator)
{
    return emulated ? for_emulator : for_gpu;
}

static inline bool device_has(enum arch_feature feature)
{
    return arch_target_describe(device->target).features & feature;
}

/* One row-major, tightly packed product of integers, with alpha 1 and beta 0. */
struct trial_spec plain_spec(gemmlet_type type, int64_t m, int64_t n, int64_t k);

/* What the manual promises for the device's target, whatever the catalogue holds. */
bool device_takes(enum arch_type type);
bool device_has_limbs(void);
enum { LEAST_LIMB_K = 64 };

enum arch_type draw_type(void);

/* The same as plain_spec for any type that kernels multiply. It draws the formats of FP8 and of its output;
 * i8 gives i32. */
struct trial_spec typed_spec(enum arch_type type, int64_t m, int64_t n, int64_t k);
enum arch_type kernel_type(const struct trial_spec *spec);

/* Defines a function for trial_matrix.value. */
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
void align_spec(struct trial_spec *spec, enum alignment inputs, enum alignment output);
void align_matrix(struct trial_matrix *matrix, int64_t rows, int64_t columns, enum alignment alignment);

/* Makes it the product of the transposes, B'A' = C', in the same memory. It has no epilogue yet. */
void transpose_spec(struct trial_spec *spec);

struct trial *make_trial(const struct trial_spec *spec);

/* How a product is called and checked. */
struct call {
    const char *config;
    uint32_t flags;
    bool prepare;   /* so that the kernel may be compiled */
    bool workspace; /* of just the size that gemmlet_prepare asks for, at any address, and full of junk */

    size_t withheld; /* bytes that the workspace falls short by */
    bool sample;     /* C is too large to check whole */
};

/* Each notes the product, runs it, and reports a fault if it is refused or wrong. `spec->own.data` is the
 * text of an epilogue of the user's own, if there is one. */
void check_trial(struct trial *trial, const struct trial_spec *spec, struct call call);
void check_product(const struct trial_spec *spec, struct call call);

/* Reports a fault if C is wrong. The caller has run the product and waited for it. */
void check_result(struct trial *trial, bool sample);

/* Reports a fault unless this element of a strided C's first entry is within `bound` of `expected`. */
void check_element(struct trial *trial, int64_t row, int64_t column, double expected, double bound);

/* Reports a fault unless the call fails, leaves `trial`'s C alone and says all of `words`, which are
 * separated by spaces. `expected` may be GEMMLET_OK for either of the statuses that refuse a configuration.
 */
void check_refusal(struct trial *trial, int64_t count, const gemmlet_args *args, gemmlet_status expected,
                   const char *words);
void check_message(const char *words);

/* A hash of the bytes from C's first element to its last, once the default stream is idle. */
uint64_t hash_output(const gemmlet_args *args, int64_t count);

/* Device memory with every byte set. */
void *filled_memory(size_t bytes, int byte);
bool still_filled(const void *memory, size_t bytes, int byte);

/* Enqueues a slow kernel that copies f32 or f64 values at its end. `zeros` has COPY_ZEROS bytes. */
enum { COPY_VALUES = 64, COPY_DEPTH = 512, COPY_ZEROS = COPY_VALUES * COPY_DEPTH * 8 };
gemmlet_status copy_by_kernel(void *stream, void *to, const void *from, gemmlet_type type, int64_t count,
                              const void *zeros);

/* ---- Configurations (choices.c) ---- */

struct spelling {
    char text[GEMMLET_CONFIG_SIZE];
};

struct spelling spell(const struct config *config);
struct config line_config(const struct catalogue_line *line);

/* Whether a line takes these launch parameters. A refusal that the tests do not expect is a fault. */
bool is_legal(const struct config *config, enum arch_type type);

/* Whether it is the first of its family's lines with the least work in a tile, for this device and type.
 * Gated lines are a family apart, and so are those with limbs. */
bool is_smallest(const struct catalogue_line *line, enum arch_type type);

/* The smallest line of each family that serves the type, or the product. Only the second has lines with
 * limbs, after the others. Returns how many. */
enum { MAX_FAMILIES = 8, MAX_CLUSTER_SHAPES = 32 };
int smallest_configs(enum arch_type type, struct config configs[MAX_FAMILIES]);
int configs_for(const struct trial_spec *spec, struct config configs[MAX_FAMILIES]);

/* `base` with each cluster that it may have on this device, the first being none. Returns how many. */
int cluster_configs(const struct config *base, enum arch_type type,
                    struct config configs[MAX_CLUSTER_SHAPES]);

/* Runs the product as the planner chooses, then on the smallest line of each family. If `split`, those run
 * again with k divided in several ways. */
void check_every_way(const struct trial_spec *spec, struct call call, bool split);

/* Fewer ways, for tests with many products: the planner's, whose spelling is empty, and then each family as
 * it is, swapped, with a split and with a cluster along k. */
struct launches {
    int count;
    struct spelling spellings[1 + 4 * MAX_FAMILIES];
};

struct launches draw_launches(const struct trial_spec *spec);
void check_launches(const struct trial_spec *spec);

/* Notes a launch, and gives its `args.config`. */
const char *take_launch(const struct launches *launches, int index);

#endif
