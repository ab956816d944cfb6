/* Runs products, and judges their results and refusals. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "core/number.h"
#include "core/status.h"
#include "tests/support/suite/workers.h"

enum { WORKSPACE_GUARD = 1024 };

void must(gemmlet_status status, const char *call, const char *file, int line)
{
    if (status == GEMMLET_OK)
        return;
    fault("%s: %s: %s", call, gemmlet_status_string(status), gemmlet_last_error());
    _fail(file, line);
}

static void note_product(const struct check_spec *spec, const gemmlet_args *args, struct call call)
{
    struct config_text chosen = {""};
    if (!call.config && gemmlet_chosen_config(device, spec->count, args, chosen.text) != GEMMLET_OK)
        chosen.text[0] = '\0';
    note("%s%s%s%s: %s", call.config ? call.config : "planned ", chosen.text,
         call.workspace ? " +workspace" : "", call.flags & GEMMLET_NO_SCRATCH ? " +no scratch" : "",
         describe_spec(spec).text);
}

void check_element(struct check *check, int64_t row, int64_t column, double expected, double bound)
{
    gemmlet_output c = check_args(check).c;
    size_t size = gemmlet_type_size(c.type);
    int64_t index = c.layout == GEMMLET_ROW_MAJOR ? row * c.ld + column : column * c.ld + row;
    unsigned char *stored = fetch_bytes((char *)c.data + (size_t)index * size, size);
    double value = number_load(c.type, stored, 0);
    free(stored);
    if (value != expected && !(fabs(value - expected) <= bound))
        fault("C(%" PRId64 ", %" PRId64 ") is %.17g, but should be %.17g within %g", row, column, value,
              expected, bound);
}

gemmlet_status copy_by_kernel(void *stream, void *to, const void *from, gemmlet_type type, int64_t count,
                              const void *zeros)
{
    assert_in_range(count, 1, COPY_VALUES);
    gemmlet_input zero = {.data = zeros, .type = type, .layout = GEMMLET_ROW_MAJOR};
    gemmlet_args args = {.m = 1,
                         .n = count,
                         .k = COPY_DEPTH,
                         .a = zero,
                         .b = zero,
                         .c = {.data = to, .type = type, .layout = GEMMLET_ROW_MAJOR},
                         .addend = {.data = from, .type = type, .layout = GEMMLET_ROW_MAJOR},
                         .stream = stream,
                         .flags = GEMMLET_NO_SCRATCH};
    return gemmlet_gemm(device, 1, 1, &args);
}

void check_result(struct check *check, bool sample)
{
    struct check_verdict verdict;
    MUST(sample ? check_sample(check, &verdict) : check_all(check, &verdict));
    progress->products++;
    if (!verdict.right)
        fault("%s (worst error %g, bound %g)", verdict.fault, verdict.error, verdict.bound);
}

static bool refuses_config(gemmlet_status status)
{
    return status == GEMMLET_ERROR_ARGUMENT || status == GEMMLET_ERROR_UNSUPPORTED;
}

void run_check(struct check *check, const struct check_spec *spec, struct call call)
{
    static const int junks[] = {0xff, 0x01, 0x7b, 0x80};
    int junk = DRAW(junks);
    gemmlet_args args = check_args(check);
    args.config = call.config;
    args.flags |= call.flags;
    args.epilogue_source = spec->own.data;
    call.prepare |= args.epilogue_source != NULL;
    note_product(spec, &args, call);

    gemmlet_status status = call.prepare ? gemmlet_prepare(device, spec->count, &args, NULL) : GEMMLET_OK;
    char *memory = NULL;
    if (call.workspace) {
        size_t size = 0, offset = (size_t)(draw(0, 1) * draw(1, 255));
        status = gemmlet_prepare(device, spec->count, &args, &size);
        size -= call.withheld;
        memory = filled_memory(offset + size + WORKSPACE_GUARD, junk);
        args.workspace = memory + offset;
        args.workspace_size = size;
    }
    if (status == GEMMLET_OK)
        status = enqueue_spec(device, spec, &args);
    if (status == GEMMLET_OK) {
        MUST(gemmlet_sync(device, NULL));
        check_result(check, call.sample);
    } else {
        fault("%s: %s", gemmlet_status_string(status), gemmlet_last_error());
    }
    if (call.workspace && !still_filled((char *)args.workspace + args.workspace_size, WORKSPACE_GUARD, junk))
        fault("the bytes after the workspace of %zu were overwritten", args.workspace_size);
    gemmlet_free(device, memory);
}

void check_product(const struct check_spec *spec, struct call call)
{
    struct check *check = make_check(spec);
    run_check(check, spec, call);
    check_destroy(check);
}

void check_message(const char *words)
{
    if (!gemmlet_last_error()[0])
        fault("there is no message");
    for (const char *word = words; *word; word += strspn(word, " ")) {
        size_t length = strcspn(word, " ");
        if (!memmem(gemmlet_last_error(), strlen(gemmlet_last_error()), word, length))
            fault("the message lacks \"%.*s\": %s", (int)length, word, gemmlet_last_error());
        word += length;
    }
}

void check_refusal(struct check *check, int64_t count, const gemmlet_args *args, gemmlet_status expected,
                   const char *words)
{
    gemmlet_args own = check_args(check);
    if (own.flags & GEMMLET_POINTER_ARRAYS)
        MUST(gemmlet_download(device, &own.c.data, own.c.data, sizeof own.c.data));
    uint64_t before = hash_output(&own, 1);
    status_set_message("%s", "");
    gemmlet_status status = gemmlet_gemm_batched(device, count, 1, 0, args);
    if (expected == GEMMLET_OK ? !refuses_config(status) : status != expected)
        fault("the status is \"%s\": %s", gemmlet_status_string(status), gemmlet_last_error());
    else
        check_message(words);
    MUST(gemmlet_sync(device, args->stream));
    if (status != GEMMLET_OK && hash_output(&own, 1) != before)
        fault("C changed, though the call was refused");
}
