/* gemmlet_sgemm and gemmlet_dgemm take CBLAS's arguments, with its values and its rules. */
#include <cblas.h>

#include "tests/gemm/suite.h"

/* The sizes, pointers and leading dimensions are those of `args`. */
static gemmlet_status call_blas(int layout, int trans_a, int trans_b, double alpha, double beta,
                                const gemmlet_args *args)
{
    if (args->c.type == GEMMLET_F32)
        return gemmlet_sgemm(device, layout, trans_a, trans_b, args->m, args->n, args->k, (float)alpha,
                             args->a.data, args->a.ld, args->b.data, args->b.ld, (float)beta, args->c.data,
                             args->c.ld, args->stream);
    return gemmlet_dgemm(device, layout, trans_a, trans_b, args->m, args->n, args->k, alpha, args->a.data,
                         args->a.ld, args->b.data, args->b.ld, beta, args->c.data, args->c.ld, args->stream);
}

static gemmlet_layout stored_as(int layout, int trans)
{
    return (layout == CblasRowMajor) == (trans == CblasNoTrans) ? GEMMLET_ROW_MAJOR : GEMMLET_COL_MAJOR;
}

static void every_layout_and_transpose(void)
{
    static const int transposes[] = {CblasNoTrans, CblasTrans, CblasConjTrans};
    void *stream;
    MUST(device->arch->driver->stream_create(device->arch, &stream));
    for (int i = 0; i < 2 * 2 * 3 * 3; i++) {
        int layout = i / 2 % 2 ? CblasColMajor : CblasRowMajor;
        int trans_a = transposes[i / 4 % 3], trans_b = transposes[i / 12];
        struct trial_spec spec =
            plain_spec(i % 2 ? GEMMLET_F64 : GEMMLET_F32, draw(1, 70), draw(1, 70), draw(1, 70));
        spec.fill = TRIAL_RANDOM;
        spec.alpha = 1.0 / 3;
        spec.beta = draw(0, 1) ? -1.0 / 7 : 0;
        spec.a.layout = stored_as(layout, trans_a);
        spec.b.layout = stored_as(layout, trans_b);
        spec.c.layout = stored_as(layout, CblasNoTrans);
        align_spec(&spec, draw(0, ALIGNMENTS - 1), draw(0, ALIGNMENTS - 1));
        struct trial *trial = make_trial(&spec);
        gemmlet_args args = trial_args(trial);
        args.stream = stream;
        note("%cgemm with layout %d and transposes %d and %d", "sd"[i % 2], layout, trans_a, trans_b);
        MUST(call_blas(layout, trans_a, trans_b, spec.alpha, spec.beta, &args));
        MUST(gemmlet_sync(device, stream));
        check_result(trial, false);
        trial_destroy(trial);
    }
    device->arch->driver->stream_destroy(device->arch, stream);
}

/* Applies `change` to a right, row-major call of 5 x 6 x 7. */
#define ANSWERS(status, words, ...)                                                 \
    do {                                                                            \
        gemmlet_args args = trial_args(trial);                                      \
        int layout = CblasRowMajor, trans_a = CblasNoTrans, trans_b = CblasNoTrans; \
        __VA_ARGS__;                                                                \
        note("%s", #__VA_ARGS__);                                                   \
        if (call_blas(layout, trans_a, trans_b, 1, 1, &args) != (status))           \
            fault("the status is wrong: %s", gemmlet_last_error());                 \
        else if ((status) != GEMMLET_OK)                                            \
            check_message(words);                                                   \
    } while (0)
#define REFUSED(words, ...) ANSWERS(GEMMLET_ERROR_ARGUMENT, words, __VA_ARGS__)

static void rules_are_those_of_cblas(void)
{
    for (gemmlet_type type = GEMMLET_F32; type <= GEMMLET_F64; type++) {
        struct trial_spec spec = plain_spec(type, 5, 6, 7);
        spec.beta = 1;
        struct trial *trial = make_trial(&spec);
        gemmlet_args own = trial_args(trial);
        uint64_t before = hash_output(&own, 1);
        REFUSED("layout 0", layout = 0);
        REFUSED("trans_a 110", trans_a = 110);
        REFUSED("trans_b 114", trans_b = 114);
        REFUSED("m -1", args.m = -1);
        REFUSED("k -2", args.k = -2);
        REFUSED("lda 0 7", args.a.ld = 0);
        REFUSED("lda 4 5", trans_a = CblasTrans, args.a.ld = 4);
        REFUSED("ldb 6 7", trans_b = CblasTrans);
        REFUSED("ldb 6 7", layout = CblasColMajor);
        REFUSED("ldc 5 6", args.c.ld = 5);
        REFUSED("lda 0 1", args.k = args.a.ld = 0);
        REFUSED("NULL", args.b.data = NULL);
        ANSWERS(GEMMLET_OK, "", args.m = 0, args.a.data = args.c.data = NULL);
        ANSWERS(GEMMLET_OK, "", args.k = 0, args.a.ld = 1, args.a.data = args.b.data = NULL);
        assert_int_equal(hash_output(&own, 1), before);
        trial_destroy(trial);
    }
}

void add_blas_tests(void)
{
    ADD_TEST("blas", every_layout_and_transpose);
    ADD_TEST("blas", rules_are_those_of_cblas);
}
