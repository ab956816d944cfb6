/* A product whose result is known, for any thread. */
#ifndef GEMMLET_TESTS_ROBUSTNESS_FAULTS_PRODUCT_H
#define GEMMLET_TESTS_ROBUSTNESS_FAULTS_PRODUCT_H

#include "gemm/module/device.h"

/* Legal on every target, and in no catalogue. */
#define UNBUILT "multistage:tile=32x16x32,warps=1x1,stages=2"

#define IDENTITY_EPILOGUE \
    "float gemmlet_epilogue(float z, int64_t row, int64_t col, int64_t entry, const void *data) { return z; }"

/* C = A B + C, of small whole numbers. C is f32, and all are stored by columns. */
struct product {
    gemmlet_device *device;
    gemmlet_args args;
    int done; /* how often the product has been added to C */
};

struct product product_create(gemmlet_device *device, gemmlet_type type, int m, int n, int k);

/* Fails unless C is as `done` says. */
void product_check(const struct product *product);

/* Puts C back as it was at first. */
void product_reset(struct product *product);
void product_destroy(struct product *product);

/* Writes a tuning file whose line 2 is damaged, and whose line 3 gives UNBUILT to 16 x 8 x 32 in f16. */
void product_write_tuning(const gemmlet_device *device, const char *path);

#endif
