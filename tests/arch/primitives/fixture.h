/* How a conformance test runs a kernel and judges it.
 *
 * A case starts with begin(), works out `expected` from `input` on the host, and ends with run() and
 * compare(). The whole output buffer is compared, so a stray write fails too. */
#ifndef GEMMLET_TESTS_ARCH_PRIMITIVES_FIXTURE_H
#define GEMMLET_TESTS_ARCH_PRIMITIVES_FIXTURE_H

#include "arch/driver.h"
#include "tests/arch/primitives/params.h"

#include <string.h>

struct test {
    const char *name;
    void (*run)(void);
    int features;            /* that the target needs */
    enum arch_type mma_type; /* that its matrix unit must take, or 0 */
};

/* Each list ends with a NULL name. */
extern const struct test threads_tests[], memory_tests[], typed_tests[], numbers_tests[], matrix_tests[],
    cluster_tests[], warpgroup_tests[];

union buffer {
    uint8_t u8[BUFFER_BYTES];
    uint16_t u16[BUFFER_BYTES / 2];
    uint32_t u32[BUFFER_BYTES / 4];
    uint64_t u64[BUFFER_BYTES / 8];
    float f32[BUFFER_BYTES / 4];
    double f64[BUFFER_BYTES / 8];
};

extern union buffer input, expected, output;
extern struct arch_target_info target;

/* Fields left at 0 mean one launch of one block of THREADS. */
struct run {
    const char *name;
    void (*kernel)(struct params);
    int threads, blocks, cluster, launches;
    bool early;
    const struct arch_tensor *tensor; /* becomes params.map; its base is filled in, unless it is `anywhere` */
    bool tensor_is_output;
};

#define OF(function) .name = #function, .kernel = function

/* Fills `input` with random bytes, and `expected` with POISON. */
void begin(void);

/* Fills `output`. A failure of the device ends the test. */
void run(struct run how, struct params params);

/* If `output` is not as `expected`, fails the test and prints the case's description and the first
 * differences. */
void compare(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Every type that some unit multiplies, with the types in which A and B are stored. */
struct multiplied {
    const char *name;
    enum arch_type type;
    gemmlet_type stored[2];
};
extern const struct multiplied multiplied_types[9];

/* Turns the random `byte` into an element of A or B at `to`, and returns its value. That is a whole number,
 * and small enough for sums to be exact. A TF32 has junk in the bits that do not count. */
double put_element(const struct multiplied *kind, enum arch_operand operand, int8_t byte, void *to);

/* Where the byte at `address` of shared memory goes under a swizzle, which may be 0. */
int swizzled(int address, int swizzle);

/* For main.c. The first opens $GEMMLET_DEVICE; the last is the cases that failed in `test`. */
gemmlet_status fixture_open(struct arch_device **opened);
void fixture_close(void);
int fixture_try(const struct test *test, enum arch_target on);

#endif
