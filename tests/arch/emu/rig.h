/* An emulated device with some memory on it, and a way to run a small kernel beside its faulty twin. */
#ifndef GEMMLET_TESTS_ARCH_EMU_RIG_H
#define GEMMLET_TESTS_ARCH_EMU_RIG_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "arch/arch.h"
#include "arch/driver.h"
#include "core/arithmetic.h"

#define EMU arch_emu_driver
#define assert_ok(call) rig_check((call), GEMMLET_OK, "", __LINE__)
#define assert_refused(call, status, text) rig_check((call), (status), (text), __LINE__)

enum { RIG_WORDS = 1024, RIG_LINE_WORDS = 32, RIG_BOX_LINES = 8, RIG_BOX_BYTES = 1024, RIG_SHARED = 16384 };

struct params {
    /* `in` and `out` as lines of 32 words, in unswizzled boxes of 8 lines; `ragged` is `out`, 30 wide.
     * `anywhere` has the shape of `in`, and rounds to TF32. */
    struct arch_tensor_map in_map, out_map, ragged_map, anywhere_map;
    uint32_t *in;  /* RIG_WORDS, with i in word i */
    uint32_t *out; /* RIG_WORDS of zeros */
    int fault;     /* 0 in the correct twin */
};

typedef void rig_kernel(const struct params *p);

struct rig {
    struct arch_device *device;
    enum arch_target target;
    struct params params;
};

/* Zeros mean sm_90a, 2 warps, 1 block and no cluster. */
struct shape {
    int threads, blocks, cluster;
    bool early;
    const char *target;
};

struct fault {
    const char *name;
    rig_kernel *kernel;
    int fault;
    const char *message; /* part of the launch's error; NULL if the fault shows as a wrong value */
    struct shape shape;
};

void rig_check(gemmlet_status status, gemmlet_status expected, const char *text, int line);
void rig_open(struct rig *rig, const char *target);
struct arch_image rig_image(const struct rig *rig, rig_kernel *const *kernel, int threads);
gemmlet_status rig_launch(const struct rig *rig, rig_kernel *kernel, struct shape shape, void *stream);

/* For kernels: counts a wrong value. The host reads and clears this thread's count. */
void rig_expect(bool right);
int rig_take_wrong(void);

/* Makes each row a test: the fault is caught, and then the twin passes on the same device. */
int rig_run_faults(const char *name, const struct fault *faults, size_t count);

static inline uint32_t load_word(const uint32_t *at)
{
    uint32_t word;
    arch_load(ARCH_LOAD_VOLATILE, 4, &word, at);
    return word;
}

static inline void store_word(uint32_t *at, uint32_t word)
{
    arch_store(ARCH_STORE_DEFAULT, 4, at, &word);
}

static inline arch_shared shared_word(int index)
{
    return arch_shared_base() + 4 * (arch_shared)index;
}

static inline uint32_t get_shared(int index)
{
    uint32_t word;
    arch_shared_load(4, &word, shared_word(index));
    return word;
}

static inline void set_shared(int index, uint32_t word)
{
    arch_shared_store(4, shared_word(index), &word);
}

#endif
