/* What the tests of tuning share. Each runs in an empty folder of its own, with an emulated device. */
#ifndef GEMMLET_TESTS_GEMM_TUNING_SUPPORT_H
#define GEMMLET_TESTS_GEMM_TUNING_SUPPORT_H

#include <sys/types.h>

#include "gemm/plan/plan.h"
#include "tests/arch/drivers/support.h"
#include "tools/tune/save.h"

#define HEAD "gemmlet tuning 1\n"
#define GPU "gpu=\"Emulated sm_80\" target=sm_80 "

/* Neither is in the catalogue. */
#define SMALL "multistage:tile=32x16x32,warps=1x1,stages=2"
#define OTHER "multistage:tile=16x32x32,warps=1x1,stages=4"

/* The line, without its end, for the problem that `product(m)` makes. */
#define ENTRY(m, config) GPU "type=f16 out=f16 layout=nt m=" #m " n=24 k=128 batch=1 config=" config ";"

extern gemmlet_device *device;

int enter_folder(void **state);
int leave_folder(void **state);
#define TEST(name) cmocka_unit_test_setup_teardown(name, enter_folder, leave_folder)

void write_bytes(const char *path, const char *data, size_t bytes);
void write_text(const char *path, const char *text);

/* These hold until their next call. */
const char *read_text(const char *path);
const char *report(void);
const char *chosen(gemmlet_args args);

int count_files(const char *path);

gemmlet_args product(int64_t m);

/* As in a shape list. */
static inline double beta_of(const gemmlet_args *args)
{
    return args->addend.type != 0;
}

struct plan_key outline_of_call(gemmlet_args args, int64_t count);

/* A NULL `config` is the default. */
struct tuning_entry entry_for(int64_t m, const char *config);

/* Runs `product(m)`, and compares every element. It asserts nothing, so any thread may call it. */
bool multiplies_right(int64_t m);

/* The child exits with 0 if `job` returns true. */
pid_t start_child(bool (*job)(int), int argument);
int wait_for(pid_t child); /* its status */

#endif
