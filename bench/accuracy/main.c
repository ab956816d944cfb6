/* gemmlet-accuracy: the error in norm of f32 products at each precision, and of the vendor's plain f32. */
#include <cblas.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "core/arithmetic.h"
#include "core/parallel.h"
#include "core/status.h"
#include "tools/common/random.h"
#include "tools/options/options.h"
#include "tools/peer/peer.h"
#include "tools/timing/method.h"

enum { SHORTEST_K = 256, SAMPLED_LINES = 128, FARTHEST_EXPONENT = 40 };

/* The split precision may have this multiple of the peer's error, and from LONG_K on must have less. */
static const double allowed_ratio = 1.25;
enum { LONG_K = 4096 };

enum data { NORMAL, POSITIVE, SCALED, KINDS_OF_DATA };
static const char *const data_names[] = {"normal", "positive", "scaled"};

static struct {
    const char *device, *config;
    int64_t side, longest_k;
    bool help;
} request = {.side = 1024, .longest_k = 65536};

static const struct option_spec options[] = {
    {"--device", "NAME", "such as cuda:0 (default: $GEMMLET_DEVICE, or the first GPU)", option_text,
     (void *)&request.device},
    {"--side", "N", "m and n (default: 1024)", option_positive, &request.side},
    {"--longest-k", "N", "k is 256, 1024 and so on up to this (default: 65536)", option_positive,
     &request.longest_k},
    {"--config", "TEXT", "forced at the split precision (default: the planner's choice)", option_text,
     (void *)&request.config},
    {"--help", NULL, "print this help", option_switch, &request.help},
    {0}};

/* A's rows, or B's columns: k is contiguous in both. */
struct input {
    enum data data;
    int64_t k;
    uint64_t seed;
    float *host;
    double *sample; /* evenly spaced lines, without their scales */
    void *memory;
};

struct study {
    gemmlet_device *device;
    struct peer *peer; /* or NULL */
    struct input inputs[2];
    int64_t sampled;
    double *reference; /* where the sampled lines cross */
    float *result;
    void *c, *workspace;
    int faults;
};

static int exponent_of(const struct input *input, int64_t line)
{
    struct random random = {.seed = ~input->seed, .drawn = (uint64_t)line};
    return input->data == SCALED ? (int)random_between(&random, -FARTHEST_EXPONENT, FARTHEST_EXPONENT) : 0;
}

static void fill_line(void *context, size_t line)
{
    const struct input *input = context;
    struct random random = {.seed = random_at(input->seed, line)};
    double scale = ldexp(1, exponent_of(input, (int64_t)line));
    float *to = input->host + (int64_t)line * input->k;
    for (int64_t i = 0; i < input->k; i++)
        to[i] = (float)(scale * (input->data == POSITIVE ? random_uniform(&random) : random_normal(&random)));
}

static int64_t sampled_line(const struct study *study, int64_t index)
{
    return index * (request.side - 1) / max64(study->sampled - 1, 1);
}

static gemmlet_status make_inputs(struct study *study, enum data data, int64_t k)
{
    for (int side = 0; side < 2; side++) {
        struct input *input = &study->inputs[side];
        input->data = data;
        input->k = k;
        input->seed = random_at((uint64_t)k, 2 * data + side);
        parallel_for((size_t)request.side, fill_line, input);
        for (int64_t i = 0; i < study->sampled; i++) {
            int64_t line = sampled_line(study, i);
            double unscale = ldexp(1, -exponent_of(input, line));
            for (int64_t p = 0; p < k; p++)
                input->sample[i * k + p] = input->host[line * k + p] * unscale;
        }
        TRY(gemmlet_upload(study->device, input->memory, input->host,
                           (size_t)(request.side * k) * sizeof(float)));
    }
    int n = (int)study->sampled;
    cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasTrans, n, n, (int)k, 1, study->inputs[0].sample, (int)k,
                study->inputs[1].sample, (int)k, 0, study->reference, n);
    return GEMMLET_OK;
}

static size_t result_bytes(void)
{
    return (size_t)(request.side * request.side) * sizeof(float);
}

/* Relative, in the Frobenius norm. Each element is first divided by its row's and its column's scales, so
 * that all count alike. */
static gemmlet_status measure(struct study *study, struct routine routine, const struct product *product,
                              double *error)
{
    memset(study->result, 0xff, result_bytes());
    TRY(gemmlet_upload(study->device, study->c, study->result, result_bytes()));
    TRY(routine.enqueue(routine.context, product));
    TRY(gemmlet_sync(study->device, NULL));
    TRY(gemmlet_download(study->device, study->result, study->c, result_bytes()));
    double wrong = 0, whole = 0;
    for (int64_t i = 0; i < study->sampled * study->sampled; i++) {
        int64_t row = sampled_line(study, i / study->sampled),
                column = sampled_line(study, i % study->sampled);
        int exponent = exponent_of(&study->inputs[0], row) + exponent_of(&study->inputs[1], column);
        double expected = study->reference[i];
        wrong += pow(ldexp(study->result[row * request.side + column], -exponent) - expected, 2);
        whole += expected * expected;
    }
    *error = sqrt(wrong / whole);
    return GEMMLET_OK;
}

static gemmlet_status enqueue_gemmlet(const void *device, const struct product *product)
{
    return gemmlet_gemm((gemmlet_device *)device, product->alpha, product->beta, &product->args);
}

static struct product product_of(const struct study *study, int64_t k, gemmlet_precision precision)
{
    gemmlet_args args = {.m = request.side,
                         .n = request.side,
                         .k = k,
                         .a = {study->inputs[0].memory, GEMMLET_F32, GEMMLET_ROW_MAJOR, k, 0},
                         .b = {study->inputs[1].memory, GEMMLET_F32, GEMMLET_COL_MAJOR, k, 0},
                         .c = {study->c, GEMMLET_F32, GEMMLET_ROW_MAJOR, request.side, 0},
                         .precision = precision,
                         .config = precision == GEMMLET_PRECISION_SPLIT ? request.config : NULL};
    return (struct product){args, 1, .alpha = 1};
}

/* Its default call, which is what a program gets. */
static gemmlet_status measure_peer(struct study *study, int64_t k, double *error)
{
    struct product product = product_of(study, k, GEMMLET_PRECISION_FULL);
    product.args.workspace = study->workspace;
    product.args.workspace_size = METHOD_WORKSPACE_BYTES;
    struct peer_candidate candidates[PEER_MAX_CANDIDATES];
    int count;
    TRY(study->peer->list(study->peer, &product, candidates, &count));
    return measure(study, candidates[0].routine, &product, error);
}

static gemmlet_status print_row(struct study *study, enum data data, int64_t k)
{
    double peer = NAN, errors[] = {NAN, NAN, NAN};
    char config[GEMMLET_CONFIG_SIZE];
    TRY(make_inputs(study, data, k));
    TRY(study->peer ? measure_peer(study, k, &peer) : GEMMLET_OK);
    for (gemmlet_precision precision = 0; precision <= GEMMLET_PRECISION_SPLIT; precision++) {
        struct product product = product_of(study, k, precision);
        if (precision == GEMMLET_PRECISION_TF32) /* so that it does round */
            product.args.flags |= GEMMLET_BATCH_INVARIANT;
        gemmlet_status status = gemmlet_chosen_config(study->device, 1, &product.args, config);
        if (status == GEMMLET_ERROR_UNSUPPORTED && precision == GEMMLET_PRECISION_TF32)
            continue;
        TRY(status);
        TRY(gemmlet_prepare(study->device, 1, &product.args, NULL));
        TRY(measure(study, (struct routine){enqueue_gemmlet, study->device}, &product, &errors[precision]));
    }
    double ratio = errors[GEMMLET_PRECISION_SPLIT] / peer;
    bool holds = k >= LONG_K ? ratio < 1 : ratio <= allowed_ratio;
    study->faults += !holds;
    printf("%-8s %6" PRId64 " %9.2e %9.2e %9.2e %9.2e %10.2f%c %-5s  %s\n", data_names[data], k, peer,
           errors[GEMMLET_PRECISION_FULL], errors[GEMMLET_PRECISION_SPLIT], errors[GEMMLET_PRECISION_TF32],
           ratio, holds || !study->peer ? ' ' : '!', strstr(config, "limbs=2") ? "yes" : "no", config);
    return GEMMLET_OK;
}

static gemmlet_status allocate(struct study *study)
{
    study->sampled = min64(request.side, SAMPLED_LINES);
    size_t input_bytes = (size_t)(request.side * request.longest_k) * sizeof(float);
    study->reference = malloc(sizeof(double) * SAMPLED_LINES * SAMPLED_LINES);
    study->result = malloc(result_bytes());
    for (struct input *input = study->inputs; input < study->inputs + 2; input++) {
        input->host = malloc(input_bytes);
        input->sample = malloc((size_t)(study->sampled * request.longest_k) * sizeof(double));
        if (!input->host || !input->sample || !study->reference || !study->result)
            return FAIL(GEMMLET_ERROR_MEMORY, "the host has no room for inputs of %zu bytes", input_bytes);
        TRY(gemmlet_alloc(study->device, input_bytes, &input->memory));
    }
    TRY(gemmlet_alloc(study->device, result_bytes(), &study->c));
    return gemmlet_alloc(study->device, METHOD_WORKSPACE_BYTES, &study->workspace);
}

static void release(struct study *study)
{
    if (study->peer)
        study->peer->close(study->peer);
    for (struct input *input = study->inputs; input < study->inputs + 2; input++) {
        free(input->host);
        free(input->sample);
        gemmlet_free(study->device, input->memory);
    }
    free(study->reference);
    free(study->result);
    gemmlet_free(study->device, study->c);
    gemmlet_free(study->device, study->workspace);
    gemmlet_close(study->device);
}

static gemmlet_status run(struct study *study)
{
    gemmlet_device_info info;
    TRY(gemmlet_describe(study->device, &info));
    if (peer_open(study->device, &study->peer) != GEMMLET_OK) {
        printf("There is no peer: %s\n", gemmlet_last_error());
        study->peer = NULL;
    }
    TRY(allocate(study));
    printf("Relative error in norm against OpenBLAS in f64, for m = n = %" PRId64 " on %s. Peer: %s.\n",
           request.side, info.model, study->peer ? study->peer->name : "none");
    printf("%-8s %6s %9s %9s %9s %9s %10s  %-5s  %s\n", "data", "k", "peer", "full", "split", "tf32",
           "split/peer", "limbs", "split's configuration");
    for (enum data data = 0; data < KINDS_OF_DATA; data++)
        for (int64_t k = SHORTEST_K; k <= request.longest_k; k *= 4)
            TRY(print_row(study, data, k));
    if (!study->peer)
        return FAIL(GEMMLET_ERROR_UNSUPPORTED, "without a peer, split's error cannot be judged");
    printf("%d rows, marked !, have over %g times the peer's error, or from k = %d on no less than it.\n",
           study->faults, allowed_ratio, LONG_K);
    return GEMMLET_OK;
}

static gemmlet_status serve_request(void)
{
    enum { LONGEST = 1 << 24 };
    if (request.help) {
        puts("Usage: gemmlet-accuracy [options]\n\nMeasures the error of f32 products at each precision, and "
             "judges split's by the vendor's plain f32.\n\nOptions:");
        options_print(options, stdout);
        return GEMMLET_OK;
    }
    if (request.longest_k < SHORTEST_K || max64(request.longest_k, request.side) > LONGEST)
        return FAIL(GEMMLET_ERROR_ARGUMENT,
                    "--side is %" PRId64 " and --longest-k %" PRId64
                    ", but both stop at %d, and k starts at %d",
                    request.side, request.longest_k, LONGEST, SHORTEST_K);
    struct study study = {0};
    TRY(gemmlet_open(request.device, &study.device));
    gemmlet_status status = run(&study);
    release(&study);
    TRY(status);
    return study.faults ? FAIL(GEMMLET_ERROR_DRIVER, "split is not accurate enough") : GEMMLET_OK;
}

int main(int argc, char **argv)
{
    gemmlet_status status = options_parse(options, NULL, argc - 1, argv + 1);
    return program_exit_code("gemmlet-accuracy", status == GEMMLET_OK ? serve_request() : status);
}
