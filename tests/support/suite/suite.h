/* What the GEMM tests share: the list of tests, and ways to run a product and judge it. */
#ifndef GEMMLET_TESTS_SUPPORT_SUITE_SUITE_H
#define GEMMLET_TESTS_SUPPORT_SUITE_SUITE_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "tests/support/forced.h"
#include "tests/support/terms.h"

/* ---- The run (main.c) ---- */

extern uint64_t run_seed; /* with a test's name, it seeds `dice` */

enum { TEST_NAME_SIZE = 320, NOTE_SIZE = 2048 };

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
void add_lean_tests(void);
void add_tiny_tests(void);
void add_shallow_tests(void);
void add_in_place_tests(void);
void add_sharing_tests(void);
void add_stagger_tests(void);
void add_random_config_tests(void);
void add_sweep_tests(void);
void add_planner_tests(void);
void add_size_tests(void);
void add_type_tests(void);
void add_epilogue_tests(void);
void add_pointer_tests(void);
void add_value_tests(void);
void add_scaled_tests(void);
void add_group_tests(void);
void add_expert_tests(void);
void add_split_tests(void);
void add_verdict_tests(void);
void add_invariance_tests(void);
void add_complex_tests(void);
void add_checkpoint_tests(void);
void add_activation_tests(void);
void add_argument_tests(void);
void add_scratch_tests(void);
void add_counter_tests(void);
void add_panel_tests(void);
void add_plan_tests(void);
void add_device_tests(void);
void add_checker_tests(void);

/* Says what the test is about to do, for the report of a fault, a crash or a hang. */
void note(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* ---- Products (products.c) ---- */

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
void run_check(struct check *check, const struct check_spec *spec, struct call call);
void check_product(const struct check_spec *spec, struct call call);

/* Reports a fault if C is wrong. The caller has run the product and waited for it. */
void check_result(struct check *check, bool sample);

/* Reports a fault unless this element of a strided C's first entry is within `bound` of `expected`. */
void check_element(struct check *check, int64_t row, int64_t column, double expected, double bound);

/* Reports a fault unless the call fails, leaves `check`'s C alone and says all of `words`, which are
 * separated by spaces. `expected` may be GEMMLET_OK for either of the statuses that refuse a configuration.
 */
void check_refusal(struct check *check, int64_t count, const gemmlet_args *args, gemmlet_status expected,
                   const char *words);
void check_message(const char *words);

/* Enqueues a slow kernel that copies f32 or f64 values at its end. `zeros` has COPY_ZEROS bytes. */
enum { COPY_VALUES = 64, COPY_DEPTH = 512, COPY_ZEROS = COPY_VALUES * COPY_DEPTH * 8 };
gemmlet_status copy_by_kernel(void *stream, void *to, const void *from, gemmlet_type type, int64_t count,
                              const void *zeros);

/* ---- Forced configurations (ways.c) ---- */

/* Draws the kind of scratch memory, or none if the configuration must do without. A line that has only the
 * linear epilogue gets only what that serves, unless the call prepares. */
void check_with(const struct config *config, const struct check_spec *given, struct call call);

/* The products of forced_spec, few_tiles_spec and waves_spec, checked as they are. */
void check_forced(const struct config *config, enum arch_type type, int64_t m, int64_t n, int64_t k,
                  const int traits[TRAITS]);
void check_few_tiles(const struct config *config, enum arch_type type);
void check_waves(const struct config *config, enum arch_type type);

/* Runs a product of several tiles each way with inputs that must be packed, in too little room to pack them
 * whole. `change` completes the product. */
void check_panels(enum arch_type type, void (*change)(struct check_spec *spec));

/* Runs the product as the planner chooses, then on the smallest line of each family. If `split`, those run
 * again with k divided in several ways. */
void check_every_way(const struct check_spec *spec, struct call call, bool split);

/* Fewer ways, for tests with many products: the planner's, whose spelling is empty, and then each family as
 * it is, swapped, with a split and with a cluster along k. */
struct launches {
    int count;
    struct config_text spellings[1 + 4 * MAX_FAMILIES];
};

struct launches draw_launches(const struct check_spec *spec);
void check_launches(const struct check_spec *spec);

/* Notes a launch, and gives its `args.config`. */
const char *take_launch(const struct launches *launches, int index);

#endif
