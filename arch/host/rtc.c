/* The steps of a run-time compilation, which are the same for NVRTC and hipRTC. */
#include "arch/host/compiler.h"
#include "arch/host/gpu_api.h"
#include "core/status.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

gemmlet_status arch_compiler_identify(arch_compiler *compiler, enum arch_target target, char *text,
                                      size_t capacity)
{
    struct rtc_setup setup;
    TRY(compiler(target, &setup));
    size_t length = (size_t)snprintf(text, capacity, "%s", setup.name);
    for (size_t i = 0; setup.options[i] && length < capacity; i++)
        length += (size_t)snprintf(text + length, capacity - length, " %s", setup.options[i]);
    if (length >= capacity)
        return REFUSE("the options of %s do not fit in %zu bytes", setup.name, capacity);
    return GEMMLET_OK;
}

/* Adds a terminator that `bytes` does not count, because hipRTC's log has none. */
static gpu_result fetch(const struct rtc_output *output, gpu_program program, char **data, size_t *bytes)
{
    gpu_result result = output->size(program, bytes);
    if (result != GPU_SUCCESS)
        return result;
    *data = calloc(*bytes + 1, 1);
    return !*data ? RTC_OUT_OF_MEMORY : *bytes ? output->get(program, *data) : GPU_SUCCESS;
}

static const char *line_start(const char *log, const char *at)
{
    const char *feed = memrchr(log, '\n', (size_t)(at - log));
    return feed ? feed + 1 : log;
}

/* The log from its first error on, since warnings before it could fill a message. For an error in a header,
 * clang's lines before it say who included that. */
static const char *first_error(const char *log)
{
    static const char included[] = "In file included from ";
    const char *start = strstr(log, "error");
    if (!start)
        return log;
    start = line_start(log, start);
    while (start > log && strncmp(line_start(log, start - 1), included, sizeof included - 1) == 0)
        start = line_start(log, start - 1);
    return start;
}

gemmlet_status rtc_compile(const struct rtc_setup *setup, const char *source, struct arch_compiled *compiled)
{
    int count = 0;
    while (setup->options[count])
        count++;
    const struct rtc_api *api = setup->api;
    gpu_program program = NULL;
    gpu_result result = api->create(&program, source, "kernel.cu", 0, NULL, NULL);
    if (result == GPU_SUCCESS) {
        result = api->compile(program, count, setup->options);
        compiled->rejected = result == RTC_COMPILATION;
        size_t log_bytes = 0;
        gpu_result logged = fetch(&api->log, program, &compiled->log, &log_bytes);
        GPU_THEN(result, logged);
        GPU_THEN(result, fetch(&api->binary, program, &compiled->binary, &compiled->binary_bytes));
        if (api->portable.get)
            GPU_THEN(result, fetch(&api->portable, program, &compiled->portable, &compiled->portable_bytes));
        api->destroy(&program);
    }
    if (result == GPU_SUCCESS)
        return GEMMLET_OK;
    return FAIL(result == RTC_OUT_OF_MEMORY ? GEMMLET_ERROR_MEMORY : GEMMLET_ERROR_DRIVER,
                "%s %s failed with %s: %s", setup->name, setup->target_option, api->error_string(result),
                compiled->log ? first_error(compiled->log) : "it left no log");
}

gemmlet_status arch_compile(arch_compiler *compiler, enum arch_target target, const char *source,
                            struct arch_compiled *compiled)
{
    *compiled = (struct arch_compiled){0};
    struct rtc_setup setup;
    TRY(compiler(target, &setup));
    return rtc_compile(&setup, source, compiled);
}
