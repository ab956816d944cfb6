/* gemmlet run: multiplies random matrices, checks every element against OpenBLAS, and times the product. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "core/number.h"
#include "gemm/tuning/entry.h"
#include "tools/cli/command.h"
#include "tools/timing/evaluate.h"

enum { GPU_SIZE = 4096, EMULATOR_SIZE = 256 };

/* The emulator takes several seconds for this many. */
#define SLOW_EMULATED_FLOPS 2e9

static struct {
    struct shape shape;
    const char *config, *device;
    double alpha, beta, alpha_imag, beta_imag;
    unsigned conjugated;
    uint64_t seed;
    struct method method;
    bool no_peer;
} request = {.shape = SHAPE_DEFAULT, .alpha = 1, .beta = NAN, .seed = 1, .method = METHOD_DEFAULT};

static const struct option_spec options[] = {
    {"-m", "N", "rows of C (default: 4096 on a GPU, 256 on the emulator)", option_positive, &request.shape.m},
    {"-n", "N", "columns of C (the same default)", option_positive, &request.shape.n},
    {"-k", "N", "the length of each sum (the same default)", option_positive, &request.shape.k},
    {"--batch", "N", "products in a batch (default: 1)", option_positive, &request.shape.batch},
    SHAPE_OPTIONS(request.shape, request.beta),
    {"--alpha", "X", "what multiplies A B (default: 1)", option_real, &request.alpha},
    {"--alpha-imag", "X", "alpha's imaginary part, for a complex type (default: 0)", option_real,
     &request.alpha_imag},
    {"--beta-imag", "X", "the same for beta", option_real, &request.beta_imag},
    {"--conjugate", "AB", "the complex inputs that are conjugated", option_matrices, &request.conjugated},
    {"--seed", "N", "of the random values (default: 1)", option_bits, &request.seed},
    METHOD_OPTIONS(request.method),
    {"--no-peer", NULL, "leave out cuBLAS or rocBLAS", option_switch, &request.no_peer},
    {"--config", "TEXT", "force a configuration, as 'gemmlet configs' spells them", option_text,
     (void *)&request.config},
    {"--device", "NAME", "such as cuda:0 or emu:sm_80 (default: $GEMMLET_DEVICE, a GPU, the emulator)",
     option_text, (void *)&request.device},
    {0}};

/* Falls back on the emulator only if no device was named. */
static gemmlet_status open_device(struct timer *timer)
{
    const char *variable = getenv("GEMMLET_DEVICE");
    gemmlet_status status = timer_open(request.device, request.method, timer);
    if (status != GEMMLET_ERROR_NO_DEVICE || request.device || (variable && *variable))
        return status;
    fputs("No GPU was found, so this runs on the emulator. 'gemmlet devices' says why.\n", stderr);
    return timer_open("emu", request.method, timer);
}

static double teraflops(const struct result *result)
{
    return shape_flops(&request.shape) / result->timing.seconds * 1e-12;
}

/* `peer` has a note, unless the peer was timed without trouble or was not wanted. */
static void print_peer(const struct timer *timer, const struct result *ours, const struct result *peer)
{
    if (peer->outcome == OUTCOME_TIMED) {
        printf("peer     %.2f us, %.4g TFLOP/s (%s, %s)\n", peer->timing.seconds * 1e6, teraflops(peer),
               timer->peer->name, peer->label);
        printf("ratio    %.3f (the peer's time over gemmlet's)\n",
               peer->timing.seconds / ours->timing.seconds);
    }
    if (*peer->note)
        printf("peer     %s: %s\n", peer->outcome == OUTCOME_TIMED ? "one candidate was left out" : "none",
               peer->note);
}

/* Both take gemmlet's result, which the peer's follows. */
static void print_text(const struct timer *timer, const struct result *result)
{
    const struct shape *shape = &request.shape;
    const struct check_verdict *verdict = &result->verdict;
    printf("device   %s (%s, %s kernels)\n", timer->info.name, timer->info.model, timer->info.target);
    printf("product  %" PRId64 " x %" PRId64 " x %" PRId64 ", %s to %s, layout %s, batch %" PRId64
           ", alpha %g, beta %g\n",
           shape->m, shape->n, shape->k, input_types_spell(shape->type).text,
           number_type_name(shape_args(shape).c.type), shape_layout_name(shape->layout), shape->batch,
           request.alpha, timer_beta(timer, shape));
    if (number_is_complex(shape->type.input))
        printf("complex  imaginary parts of alpha %g and of beta %g%s%s\n", request.alpha_imag,
               request.beta_imag, request.conjugated ? ", conjugated " : "",
               tuning_matrices[request.conjugated]);
    if (shape->pointers)
        printf("batch    arrays of pointers, %s\n",
               shape->pointers == SHAPE_ALIGNED_POINTERS ? "aligned" : "with any alignment");
    gemmlet_args args = shape_args(shape);
    if (shape->lda || shape->ldb || shape->ldc || shape->unaligned || shape->shared)
        printf("storage  lda %" PRId64 ", ldb %" PRId64 ", ldc %" PRId64 "%s%s%s%s\n", args.a.ld, args.b.ld,
               args.c.ld, shape->unaligned ? ", unaligned " : "", tuning_matrices[shape->unaligned],
               shape->shared ? ", shared " : "", tuning_matrices[shape->shared]);
    if (shape->epilogue.terms || shape->epilogue.activation)
        printf("epilogue %s\n", epilogue_spell(shape->epilogue).text);
    printf("config   %s\n", *result->label ? result->label : "none, since there is no real product");
    printf("check    %s: %" PRId64 " elements against OpenBLAS, worst error %.3g with a bound of %.3g\n",
           verdict->right ? "right" : "WRONG", verdict->compared, verdict->error, verdict->bound);
    if (result->outcome != OUTCOME_TIMED)
        return;
    printf("time     %.2f us, %.4g TFLOP/s", result->timing.seconds * 1e6, teraflops(result));
    if (timer->info.emulated)
        puts(" (the emulator's, which says nothing about a GPU)");
    else
        printf(" (median of %d replays, spread %.1f%%)\n", timer->plan.rounds, result->timing.spread * 100);
    print_peer(timer, result, result + 1);
    double least = timer_floor(timer, shape);
    if (least > 0)
        printf("floor    %.2f us; gemmlet takes %.2f times that\n", least * 1e6,
               result->timing.seconds / least);
    printf("method   %s\n", method_spell(timer->method).text);
}

static void print_json(struct json *json, const struct timer *timer, const struct result *result)
{
    const struct shape *shape = &request.shape;
    json_text(json, "device", timer->info.name);
    json_text(json, "model", timer->info.model);
    json_text(json, "target", timer->info.target);
    json_bool(json, "emulated", timer->info.emulated);
    json_integer(json, "m", shape->m);
    json_integer(json, "n", shape->n);
    json_integer(json, "k", shape->k);
    json_integer(json, "batch", shape->batch);
    json_text(json, "type", input_types_spell(shape->type).text);
    json_text(json, "out", number_type_name(shape_args(shape).c.type));
    json_text(json, "layout", shape_layout_name(shape->layout));
    gemmlet_args args = shape_args(shape);
    json_integer(json, "lda", args.a.ld);
    json_integer(json, "ldb", args.b.ld);
    json_integer(json, "ldc", args.c.ld);
    json_text(json, "unaligned", tuning_matrices[shape->unaligned]);
    json_text(json, "shared", tuning_matrices[shape->shared]);
    json_text(json, "pointers", tuning_pointers[shape->pointers]);
    json_text(json, "epilogue", epilogue_spell(shape->epilogue).text);
    json_real(json, "alpha", request.alpha);
    json_real(json, "beta", timer_beta(timer, shape));
    json_real(json, "alpha_imag", request.alpha_imag);
    json_real(json, "beta_imag", request.beta_imag);
    json_text(json, "conjugate", tuning_matrices[request.conjugated]);
    json_unsigned(json, "seed", request.seed);
    json_bool(json, "back_to_back", timer->method.back_to_back);
    json_integer(json, "workspace_bytes", timer->method.workspace_bytes);
    json_text(json, "data", data_name(timer->method.data));
    json_integer(json, "neighbour_sms", timer->method.neighbour_sms);
    json_text(json, "config", result->label);
    json_bool(json, "right", result->verdict.right);
    json_integer(json, "compared", result->verdict.compared);
    json_real(json, "error", result->verdict.error);
    json_real(json, "bound", result->verdict.bound);
    if (result->outcome != OUTCOME_TIMED)
        return;
    json_real(json, "microseconds", result->timing.seconds * 1e6);
    json_real(json, "spread", result->timing.spread);
    json_real(json, "tflops", teraflops(result));
    if (timer_floor(timer, shape) > 0)
        json_real(json, "over_floor", result->timing.seconds / timer_floor(timer, shape));
    const struct result *peer = result + 1;
    if (*peer->note)
        json_text(json, "peer_note", peer->note);
    if (peer->outcome != OUTCOME_TIMED)
        return;
    json_text(json, "peer", timer->peer->name);
    json_text(json, "peer_call", peer->label);
    json_real(json, "peer_microseconds", peer->timing.seconds * 1e6);
    json_real(json, "peer_spread", peer->timing.spread);
    json_real(json, "ratio", peer->timing.seconds / result->timing.seconds);
}

static gemmlet_status multiply(struct timer *timer, struct json *json)
{
    struct shape *shape = &request.shape;
    shape_count_groups(shape);
    int64_t *sizes[] = {&shape->m, &shape->n, &shape->k};
    for (int i = 0; i < 3; i++)
        if (*sizes[i] == 0)
            *sizes[i] = timer->info.emulated ? EMULATOR_SIZE : GPU_SIZE;
    TRY(shape_validate(shape));

    gemmlet_args args = shape_call(shape, timer->device->target);
    if (request.conjugated & 4)
        return FAIL(GEMMLET_ERROR_ARGUMENT, "--conjugate takes a, b or ab, and not c");
    args.config = request.config;
    args.alpha_imag = timer->alpha_imag = request.alpha_imag;
    args.beta_imag = timer->beta_imag = request.beta_imag;
    timer->flags |= (request.conjugated & 1 ? GEMMLET_CONJUGATE_A : 0) |
                    (request.conjugated & 2 ? GEMMLET_CONJUGATE_B : 0);
    TRY(gemmlet_prepare(timer->device, shape->batch, &args, NULL));
    if (timer->info.emulated && shape_flops(shape) > SLOW_EMULATED_FLOPS)
        fprintf(stderr, "The emulator is slow, and this product has %.3g operations.\n", shape_flops(shape));

    timer->alpha = request.alpha;
    timer->beta = request.beta;
    timer->seed = request.seed;
    timer->full_check = true;
    struct result results[2], absent = {.outcome = OUTCOME_SKIPPED};
    if (!request.no_peer && peer_open(timer->device, &timer->peer) != GEMMLET_OK)
        snprintf(absent.note, sizeof absent.note, "%s", gemmlet_last_error());
    TRY(evaluate_shape(timer, shape, &request.config, 1, results));
    if (!timer->peer)
        results[1] = absent;
    if (results->outcome == OUTCOME_SKIPPED)
        return FAIL(GEMMLET_ERROR_UNSUPPORTED, "%s", results->note);
    if (json)
        print_json(json, timer, results);
    else
        print_text(timer, results);
    return results->outcome == OUTCOME_WRONG ? FAIL(GEMMLET_ERROR_DRIVER, "wrong result: %s", results->note)
                                             : GEMMLET_OK;
}

static gemmlet_status run(struct json *json)
{
    struct timer timer;
    TRY(open_device(&timer));
    gemmlet_status status = multiply(&timer, json);
    timer_close(&timer);
    return status;
}

const struct command run_command = {
    "run", "Multiply random matrices, check the result, and time it beside the vendor's library.",
    "gemmlet run -m 2048 -n 6144 -k 4096 --type bf16 --layout nt", options, run};
