/* Filling the matrices and checking C. A double computes nothing, so there both are left out. */
#include "tests/robustness/faults/product.h"

#include "tests/robustness/faults/check.h"

enum { MOST_ELEMENTS = 1 << 13 };
enum { SEED_A = 1, SEED_B, SEED_C };

static float element(int seed, int64_t index)
{
    return (float)((index * seed + index / 7) % 5 - 2);
}

static void fill(gemmlet_device *device, void *memory, gemmlet_type type, int64_t count, int seed)
{
    float values[MOST_ELEMENTS], converted[MOST_ELEMENTS];
    if (device->form != ARCH_FORM_HOST)
        return;
    CHECK(count <= MOST_ELEMENTS);
    for (int64_t i = 0; i < count; i++)
        values[i] = element(seed, i);
    CHECK_OK(gemmlet_convert(converted, type, values, GEMMLET_F32, (size_t)count));
    CHECK_OK(gemmlet_upload(device, memory, converted, (size_t)count * gemmlet_type_size(type)));
}

static void *matrix(gemmlet_device *device, gemmlet_type type, int64_t count, int seed)
{
    void *memory;
    CHECK_OK(gemmlet_alloc(device, (size_t)count * gemmlet_type_size(type), &memory));
    fill(device, memory, type, count, seed);
    return memory;
}

struct product product_create(gemmlet_device *device, gemmlet_type type, int m, int n, int k)
{
    gemmlet_args args = {.m = m, .n = n, .k = k};
    args.a = (gemmlet_input){matrix(device, type, args.m * k, SEED_A), type, GEMMLET_COL_MAJOR, m, 0};
    args.b = (gemmlet_input){matrix(device, type, args.k * n, SEED_B), type, GEMMLET_COL_MAJOR, k, 0};
    args.c = (gemmlet_output){matrix(device, GEMMLET_F32, args.m * n, SEED_C), GEMMLET_F32, GEMMLET_COL_MAJOR,
                              m, 0};
    return (struct product){device, args, 0};
}

void product_check(const struct product *product)
{
    float c[MOST_ELEMENTS];
    const gemmlet_args *args = &product->args;
    if (product->device->form != ARCH_FORM_HOST)
        return;
    CHECK_OK(gemmlet_download(product->device, c, args->c.data, (size_t)(args->m * args->n) * sizeof *c));
    for (int64_t at = 0; at < args->m * args->n; at++) {
        float sum = 0;
        for (int64_t i = 0; i < args->k && product->done; i++)
            sum += element(SEED_A, at % args->m + i * args->m) * element(SEED_B, i + at / args->m * args->k);
        CHECK(c[at] == element(SEED_C, at) + (float)product->done * sum);
    }
}

void product_reset(struct product *product)
{
    fill(product->device, product->args.c.data, GEMMLET_F32, product->args.m * product->args.n, SEED_C);
    product->done = 0;
}

void product_destroy(struct product *product)
{
    gemmlet_free(product->device, (void *)product->args.a.data);
    gemmlet_free(product->device, (void *)product->args.b.data);
    gemmlet_free(product->device, product->args.c.data);
}

/* A key is for C's rows, so it has the transposed product. */
void product_write_tuning(const gemmlet_device *device, const char *path)
{
    gemmlet_device_info info;
    CHECK_OK(gemmlet_describe(device, &info));
    FILE *file = fopen(path, "w");
    CHECK(file);
    fprintf(file,
            "gemmlet tuning 1\nnot an entry\n"
            "gpu=\"%s\" target=%s type=f16 out=f32 layout=nn m=8 n=16 k=32 config=" UNBUILT ";\nend\n",
            info.model, info.target);
    CHECK(fclose(file) == 0);
}
