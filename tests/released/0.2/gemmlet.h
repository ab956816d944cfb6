/* gemmlet's public API: matrix products on a GPU. docs/api.md is the manual, and docs/stability.md says what
 * later versions keep. */
#ifndef GEMMLET_H
#define GEMMLET_H

#include <stddef.h>
#include <stdint.h>

/* Of this header. gemmlet_version() gives the library's, which may be later. */
#define GEMMLET_VERSION_MAJOR 0
#define GEMMLET_VERSION_MINOR 2
#define GEMMLET_VERSION_PATCH 0

#if defined(__GNUC__)
#define GEMMLET_API __attribute__((visibility("default")))
#define GEMMLET_CHECKED __attribute__((warn_unused_result))
#else
#define GEMMLET_API
#define GEMMLET_CHECKED
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Errors ---- */

/* Later versions may add errors. */
typedef enum gemmlet_status {
    GEMMLET_OK = 0,
    GEMMLET_ERROR_ARGUMENT,    /* the request is wrong */
    GEMMLET_ERROR_UNSUPPORTED, /* the request is valid, but this device or build cannot serve it */
    GEMMLET_ERROR_NO_DEVICE,   /* no driver, or no such device */
    GEMMLET_ERROR_MEMORY,      /* of the host, or of the device */
    GEMMLET_ERROR_DRIVER,      /* or of a compiler; only after this may C be partly written */
    GEMMLET_ERROR_FILE         /* a tuning file or a log cannot be used */
} gemmlet_status;

GEMMLET_API const char *gemmlet_status_string(gemmlet_status status);
GEMMLET_API const char *gemmlet_version(void); /* "major.minor.patch" */

/* Why this thread's latest failing call failed: the argument, its value and the limit.
 * Read it before the thread's next call. */
GEMMLET_API const char *gemmlet_last_error(void);

/* ---- Devices and their memory ---- */

/* One handle serves many threads and streams at once. */
typedef struct gemmlet_device gemmlet_device;

/* `name` is "cuda:0", "hip:1", "emu" or "emu:<target>", such as "emu:sm_75" or "emu:gfx942".
 * "cuda" and "hip" mean the thread's current device, else the first. NULL means $GEMMLET_DEVICE,
 * else "cuda", else "hip". The emulator is never chosen unasked.
 * "cuda:0:sm_80" makes a GPU run an older target's kernels. */
GEMMLET_API GEMMLET_CHECKED gemmlet_status gemmlet_open(const char *name, gemmlet_device **device);

/* Waits for the work in flight. NULL is allowed. */
GEMMLET_API void gemmlet_close(gemmlet_device *device);

/* This struct never grows. */
typedef struct gemmlet_device_info {
    char name[32];   /* what gemmlet_open takes */
    char model[128]; /* such as "NVIDIA H100 80GB HBM3" */
    char target[16]; /* whose kernels it runs, such as "sm_90a"; empty if this build has none for it */
    int64_t memory_bytes;
    int32_t processors; /* streaming multiprocessors or compute units */
    int32_t emulated;
} gemmlet_device_info;

/* Lists the GPUs, then the emulator's targets, without opening any. Fills at most `capacity`
 * entries, and sets `count` to how many there are. */
GEMMLET_API GEMMLET_CHECKED gemmlet_status gemmlet_list_devices(gemmlet_device_info *devices, size_t capacity,
                                                                size_t *count);
GEMMLET_API GEMMLET_CHECKED gemmlet_status gemmlet_describe(const gemmlet_device *device,
                                                            gemmlet_device_info *info);

/* For programs with no CUDA or HIP code of their own. Memory from cudaMalloc or hipMalloc works too.
 * Copies block, and follow earlier work on the default stream. Freeing waits for the work in flight. */
GEMMLET_API GEMMLET_CHECKED gemmlet_status gemmlet_alloc(gemmlet_device *device, size_t bytes, void **memory);
GEMMLET_API void gemmlet_free(gemmlet_device *device, void *memory);
GEMMLET_API GEMMLET_CHECKED gemmlet_status gemmlet_upload(gemmlet_device *device, void *to, const void *from,
                                                          size_t bytes);
GEMMLET_API GEMMLET_CHECKED gemmlet_status gemmlet_download(gemmlet_device *device, void *to,
                                                            const void *from, size_t bytes);
GEMMLET_API GEMMLET_CHECKED gemmlet_status gemmlet_sync(gemmlet_device *device, void *stream);

/* ---- Numbers ---- */

/* Zero is neither a type nor a layout, so a forgotten field is reported, not guessed. */
typedef enum gemmlet_type {
    GEMMLET_F16 = 1,
    GEMMLET_BF16,
    GEMMLET_F32,
    GEMMLET_F64,
    GEMMLET_I8,
    GEMMLET_I32,
    GEMMLET_E4M3,
    GEMMLET_E5M2,
    GEMMLET_CF32, /* complex: an f32 real part, then the imaginary one, aligned as a whole to 8 bytes */
    GEMMLET_CF64  /* the same of f64, aligned to 16 */
} gemmlet_type;

/* Bytes in one element, or 0 if `type` is not a type. */
GEMMLET_API size_t gemmlet_type_size(gemmlet_type type);

/* Converts `count` elements between two host arrays that do not overlap, rounding once, to nearest
 * even. Beyond a type's range the result is infinity; e4m3 has none and gives NaN; integers
 * saturate, and take NaN as 0. A complex type converts only to a complex one. */
GEMMLET_API GEMMLET_CHECKED gemmlet_status gemmlet_convert(void *to, gemmlet_type to_type, const void *from,
                                                           gemmlet_type from_type, size_t count);

/* ---- Products ---- */

typedef enum gemmlet_layout {
    GEMMLET_ROW_MAJOR = 101,
    GEMMLET_COL_MAJOR = 102,
    GEMMLET_PACKED = 201 /* of the quantised weights that gemmlet_pack describes, for `b` and `b2` */
} gemmlet_layout;

/* How f32 and cf32 inputs are multiplied. */
typedef enum gemmlet_precision {
    GEMMLET_PRECISION_FULL = 0,
    GEMMLET_PRECISION_TF32, /* the inputs may be rounded to 11 significant bits */
    GEMMLET_PRECISION_SPLIT /* f32 accuracy from several tensor-core products */
} gemmlet_precision;

/* Bits of gemmlet_args.flags. */
enum {
    /* Use no scratch memory, not even a workspace that is given. */
    GEMMLET_NO_SCRATCH = 1 << 0,
    /* On one kind of device, a row of C has the same bits whatever m is and wherever the row stands, and
     * whatever the layouts, alignment, workspace or tuning. The same holds for columns and batch entries. */
    GEMMLET_BATCH_INVARIANT = 1 << 1,
    /* Allow an f32 input against an f16 or bf16 one. It is rounded to that type. */
    GEMMLET_ROUND_INPUT = 1 << 2,
    /* The `data` of every matrix is an array in device memory, with a pointer for each batch entry, and its
     * `stride` is 0. The array is read in stream order. */
    GEMMLET_POINTER_ARRAYS = 1 << 3,
    /* Promises that each of those pointers is a multiple of 16 bytes, which some of the fastest kernels need.
     */
    GEMMLET_ALIGNED_POINTERS = 1 << 4,
    /* Multiply by the complex conjugate of A, or of B. They change nothing for real types. */
    GEMMLET_CONJUGATE_A = 1 << 5,
    GEMMLET_CONJUGATE_B = 1 << 6,
    /* With groups of rows, set C's rows after the last group to 0. It needs a row-major C, and no scatter. */
    GEMMLET_CLEAR_UNUSED_ROWS = 1 << 7
};

/* Each matrix has its own layout, so there are no transpose flags: the transpose of a row-major
 * matrix is the same memory read column-major. Lengths count elements and are never negative.
 * These two structs never grow. */
typedef struct gemmlet_input {
    const void *data;
    gemmlet_type type;
    gemmlet_layout layout;
    int64_t ld;     /* from one row (or column) to the next; 0 means tightly packed */
    int64_t stride; /* between batch entries; 0 shares the matrix (A or B, not both) */
} gemmlet_input;

typedef struct gemmlet_output {
    void *data;
    gemmlet_type type;
    gemmlet_layout layout;
    int64_t ld;
    int64_t stride; /* not 0 in a batch of two or more */
} gemmlet_output;

/* A value for each row, or each column, of C, in device memory. This struct never grows. */
typedef struct gemmlet_vector {
    const void *data;
    gemmlet_type type;
    int32_t single; /* 1 if one value serves every row or column */
    int64_t stride; /* between batch entries; 0 shares the vector */
} gemmlet_vector;

typedef enum gemmlet_activation {
    GEMMLET_ACTIVATION_NONE = 0,
    GEMMLET_ACTIVATION_RELU,
    GEMMLET_ACTIVATION_GELU_TANH,
    GEMMLET_ACTIVATION_GELU_ERF,
    GEMMLET_ACTIVATION_SILU,
    /* Only with `b2`: C = G sigmoid(1.702 G) (U + 1), where G is z, at most `gate_limit`, and U is the second
     * product, within that limit either way. */
    GEMMLET_ACTIVATION_CLAMPED_SWIGLU
} gemmlet_activation;

/* The side of a product that groups cut. */
typedef enum gemmlet_axis { GEMMLET_AXIS_NONE = 0, GEMMLET_AXIS_M, GEMMLET_AXIS_K } gemmlet_axis;

/* Row i of a product is row data[i] of a matrix in memory. This struct never grows. */
typedef struct gemmlet_index {
    const int32_t *data; /* in device memory */
    int64_t rows;        /* that the matrix has. Outside them, rows are read as zeros and never written. */
} gemmlet_index;

/* Grows only at its end, has no hidden padding, and a zero field always means the default.
 * Unknown flags, unknown enum values and non-zero bytes past the known size are refused. */
typedef struct gemmlet_args {
    int64_t m, n, k;
    gemmlet_input a;  /* m x k */
    gemmlet_input b;  /* k x n */
    gemmlet_output c; /* m x n */
    void *stream;     /* a cudaStream_t or hipStream_t; NULL is the default stream */
    void *workspace;  /* NULL lets the library take scratch memory in stream order */
    size_t workspace_size;
    const char *config; /* forces a tile configuration; NULL lets the planner choose */
    gemmlet_precision precision;
    uint32_t flags;

    /* The epilogue (docs/epilogues.md). A vector or matrix that is all zero is left out.
     *
     *     z = alpha scale_m[i] scale_n[j] (A B)[i,j] + beta addend[i,j] + bias_m[i] + bias_n[j]
     *     C[i,j] = activation(z)
     */
    gemmlet_vector scale_m, scale_n; /* f32 */
    gemmlet_vector bias_m, bias_n;   /* f32, or of C's type */
    gemmlet_input addend;            /* m x n, in place of C's old contents */
    gemmlet_output save_z;           /* m x n; receives z */
    gemmlet_input derivative_at;     /* m x n; makes C = z activation'(derivative_at[i,j]) */

    /* The gated form multiplies C by alpha scale_m[i] scale_n2[j] (A B2)[i,j] + bias_n2[j]. */
    gemmlet_input b2; /* k x n, of B's type and layout */
    gemmlet_vector scale_n2, bias_n2;

    /* Each replaces its argument by a value in device memory, read in stream order: a double for an f64 C, an
     * int32_t for an i32 C, an element of a complex C, and otherwise a float. */
    const void *device_alpha, *device_beta;

    /* A function of your own, in the activation's place: its C text, which gemmlet_prepare compiles, or the
     * name of one that was built in. It is handed `epilogue_data`. */
    const char *epilogue_source, *epilogue_name;
    const void *epilogue_data;

    gemmlet_activation activation;
    uint32_t reserved; /* 0; it fills what would be padding */

    /* The most SMs to plan for and to keep busy, which leaves the rest to other streams; 0 means all. */
    int64_t sm_limit;

    /* The imaginary parts of alpha and beta, for complex types. Of the epilogue, those take only `addend` and
     * the scalars in device memory, which replace both parts. */
    double alpha_imag, beta_imag;

    /* A grouped product (docs/models.md). The call's count is the number of groups, and group g has the part
     * of the axis from group_ends[g - 1], or 0, to group_ends[g]. Along m each has its own B, and along k its
     * own C, `stride` apart. The ends and the indices are in device memory, and are read in stream order. */
    const int32_t *group_ends;
    gemmlet_index gather;  /* for the rows of A along m, or of B along k */
    gemmlet_index scatter; /* for the rows of C and of the addend, along m */
    gemmlet_axis group_axis;

    float gate_limit; /* of GEMMLET_ACTIVATION_CLAMPED_SWIGLU; 0 means 7 */

    /* Block-scaled FP8 (docs/models.md): f32 factors of the inputs, one for each 128 of k. Sizes round up. */
    gemmlet_input scale_a;           /* m x k/128 */
    gemmlet_input scale_b, scale_b2; /* k/128 x n/block_n */
    int64_t block_n;                 /* 128, which 0 means too; or 1 */
} gemmlet_args;

/* Room for the spelling of any tile configuration, with its terminator. */
enum { GEMMLET_CONFIG_SIZE = 256 };

/* The exported forms, which bindings from other languages call. `args_size` lets programs and
 * libraries built against different headers work together. */
GEMMLET_API GEMMLET_CHECKED gemmlet_status gemmlet_gemm_sized(gemmlet_device *device, int64_t count,
                                                              double alpha, double beta,
                                                              const gemmlet_args *args, size_t args_size);
GEMMLET_API GEMMLET_CHECKED gemmlet_status gemmlet_prepare_sized(gemmlet_device *device, int64_t count,
                                                                 const gemmlet_args *args, size_t args_size,
                                                                 size_t *workspace_size);
GEMMLET_API GEMMLET_CHECKED gemmlet_status gemmlet_chosen_config_sized(gemmlet_device *device, int64_t count,
                                                                       const gemmlet_args *args,
                                                                       size_t args_size,
                                                                       char config[GEMMLET_CONFIG_SIZE]);

/* Optional. Says whether the product is supported, loads or compiles its kernels ahead of time, and
 * reports the workspace that its fastest plan needs, all for any beta. NULL data pointers are taken to be
 * aligned. `workspace_size` may be NULL. */
GEMMLET_CHECKED static inline gemmlet_status gemmlet_prepare(gemmlet_device *device, int64_t count,
                                                             const gemmlet_args *args, size_t *workspace_size)
{
    return gemmlet_prepare_sized(device, count, args, sizeof *args, workspace_size);
}

/* Spells the configuration that this product would run with, as `args.config` takes it.
 * Beta is taken to be 0, unless `addend` (which may be C) or `device_beta` is given.
 * The text is empty when there is nothing to compute, or a complex product needs no real one. */
GEMMLET_CHECKED static inline gemmlet_status gemmlet_chosen_config(gemmlet_device *device, int64_t count,
                                                                   const gemmlet_args *args,
                                                                   char config[GEMMLET_CONFIG_SIZE])
{
    return gemmlet_chosen_config_sized(device, count, args, sizeof *args, config);
}

/* Enqueues C = alpha A B + beta C. The scalars and the count are arguments because zero is a
 * meaningful value for each, and an omitted field would be zero. */
GEMMLET_CHECKED static inline gemmlet_status gemmlet_gemm(gemmlet_device *device, double alpha, double beta,
                                                          const gemmlet_args *args)
{
    return gemmlet_gemm_sized(device, 1, alpha, beta, args, sizeof *args);
}

GEMMLET_CHECKED static inline gemmlet_status gemmlet_gemm_batched(gemmlet_device *device, int64_t count,
                                                                  double alpha, double beta,
                                                                  const gemmlet_args *args)
{
    return gemmlet_gemm_sized(device, count, alpha, beta, args, sizeof *args);
}

/* The device, CBLAS's arguments, and the stream. `layout` is CblasRowMajor (101) or CblasColMajor (102), and
 * a transpose is CblasNoTrans (111), CblasTrans (112) or CblasConjTrans (113). As in CBLAS, a leading
 * dimension is at least 1 and at least its line's length. The matrices are in device memory. */
GEMMLET_API GEMMLET_CHECKED gemmlet_status gemmlet_sgemm(gemmlet_device *device, int layout, int trans_a,
                                                         int trans_b, int64_t m, int64_t n, int64_t k,
                                                         float alpha, const float *a, int64_t lda,
                                                         const float *b, int64_t ldb, float beta, float *c,
                                                         int64_t ldc, void *stream);
GEMMLET_API GEMMLET_CHECKED gemmlet_status gemmlet_dgemm(gemmlet_device *device, int layout, int trans_a,
                                                         int trans_b, int64_t m, int64_t n, int64_t k,
                                                         double alpha, const double *a, int64_t lda,
                                                         const double *b, int64_t ldb, double beta, double *c,
                                                         int64_t ldc, void *stream);

/* The same for cf32 and cf64. Alpha and beta each point to a real and an imaginary part in host memory. */
GEMMLET_API GEMMLET_CHECKED gemmlet_status gemmlet_cgemm(gemmlet_device *device, int layout, int trans_a,
                                                         int trans_b, int64_t m, int64_t n, int64_t k,
                                                         const void *alpha, const void *a, int64_t lda,
                                                         const void *b, int64_t ldb, const void *beta,
                                                         void *c, int64_t ldc, void *stream);
GEMMLET_API GEMMLET_CHECKED gemmlet_status gemmlet_zgemm(gemmlet_device *device, int layout, int trans_a,
                                                         int trans_b, int64_t m, int64_t n, int64_t k,
                                                         const void *alpha, const void *a, int64_t lda,
                                                         const void *b, int64_t ldb, const void *beta,
                                                         void *c, int64_t ldc, void *stream);

/* ---- Quantised inputs (docs/models.md) ---- */

typedef enum gemmlet_format {
    GEMMLET_FORMAT_GPTQ = 1, /* the first format, which stores each zero point less one */
    GEMMLET_FORMAT_GPTQ_V2,
    GEMMLET_FORMAT_AWQ,                /* its "GEMM" version */
    GEMMLET_FORMAT_COMPRESSED_TENSORS, /* its "pack-quantized" format */
    GEMMLET_FORMAT_GGUF_Q4_0,
    GEMMLET_FORMAT_GGUF_Q8_0,
    GEMMLET_FORMAT_GGUF_MXFP4,
    GEMMLET_FORMAT_MXFP4, /* as gpt-oss has it */
    GEMMLET_FORMAT_NVFP4
} gemmlet_format;

/* Which of a layer's n outputs are packed. Half of them make a B with n / 2 columns. */
typedef enum gemmlet_rows { GEMMLET_ROWS_ALL = 0, GEMMLET_ROWS_EVEN, GEMMLET_ROWS_ODD } gemmlet_rows;

/* A layer's weights, as a file has them. A field that the format lacks, or fixes, may be left zero. It grows
 * as gemmlet_args does. */
typedef struct gemmlet_checkpoint {
    int64_t n, k; /* outputs and inputs */
    /* In device memory. With several matrices, each array has them one after another. */
    const void *codes, *scales, *zeros;
    const int32_t *g_idx; /* like those: the group of each of k, for act-order or a shard */
    int64_t group_size;   /* along k; -1 means all of it */
    int64_t groups;       /* that the scales have for each output; 0 means k / group_size, rounded up */
    gemmlet_format format;
    int32_t bits;            /* of a code */
    gemmlet_type scale_type; /* GEMMLET_F16 or GEMMLET_BF16, for integer codes */
    gemmlet_rows rows;
} gemmlet_checkpoint;

GEMMLET_API GEMMLET_CHECKED gemmlet_status gemmlet_pack_sized(gemmlet_device *device, int64_t count,
                                                              const gemmlet_checkpoint *from,
                                                              size_t from_size, void *to, size_t *bytes,
                                                              gemmlet_input *packed, void *stream);

/* Enqueues the repacking of `count` matrices into `to`, which is aligned to 16 bytes and has `*bytes` of
 * room. Sets `*bytes` to what they take, and `*packed` to an `args.b` or `args.b2` for them. With `to` NULL
 * nothing is enqueued, `packed` may be NULL, and of the arrays only `g_idx` is needed. With a `g_idx` the
 * call waits for the stream, so it cannot be captured. */
GEMMLET_CHECKED static inline gemmlet_status gemmlet_pack(gemmlet_device *device, int64_t count,
                                                          const gemmlet_checkpoint *from, void *to,
                                                          size_t *bytes, gemmlet_input *packed, void *stream)
{
    return gemmlet_pack_sized(device, count, from, sizeof *from, to, bytes, packed, stream);
}

/* Bits of gemmlet_quantise's flags. */
enum { GEMMLET_POWER_OF_TWO_SCALES = 1 << 0 };

/* Enqueues the conversion of `from` (m x k, f16 or bf16) to `values` (m x k, e4m3) and `scales` (m x k/128,
 * rounded up, f32), which are a product's `a` and `scale_a`. A scale is max(the largest finite magnitude,
 * 1e-4) / 448, which the flag rounds up. NaN and infinity become NaN. Strides are not used. */
GEMMLET_API GEMMLET_CHECKED gemmlet_status gemmlet_quantise(gemmlet_device *device, int64_t m, int64_t k,
                                                            const gemmlet_input *from,
                                                            const gemmlet_output *values,
                                                            const gemmlet_output *scales, uint32_t flags,
                                                            void *stream);

/* ---- Tuning (docs/tuning.md) ---- */

/* Makes the device use a tuning file in place of any earlier one, and compiles the kernels that it names.
 * NULL means no file. gemmlet_open does this with $GEMMLET_TUNING, and fails if it fails.
 * Entries that are damaged, illegal or for another GPU are skipped. A file that cannot be read, is not a
 * tuning file or is of a later version is GEMMLET_ERROR_FILE, and changes nothing. Other threads may run
 * products meanwhile. */
GEMMLET_API GEMMLET_CHECKED gemmlet_status gemmlet_load_tuning(gemmlet_device *device, const char *path);

/* What was skipped in the device's tuning file and why, as lines of "file:line: cause". Writes at most
 * `capacity` bytes, the terminator included, and sets `length` to that of the whole text: 0 if all is well.
 */
GEMMLET_API GEMMLET_CHECKED gemmlet_status gemmlet_tuning_report(gemmlet_device *device, char *text,
                                                                 size_t capacity, size_t *length);

#ifdef __cplusplus
}
#endif
#endif
