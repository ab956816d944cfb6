/* gemmlet-calibrate: refits the cost model's rates to the tuner's timings. docs/planner.md has the steps. */
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/file.h"
#include "core/status.h"
#include "tools/calibrate/fit.h"
#include "tools/options/options.h"
#include "tools/shapes/table.h"
#include "tools/timing/method.h"

static struct {
    const char *csv, *rates, *device;
    int64_t steps, workspace_bytes;
    bool help;
} request = {.steps = 12, .workspace_bytes = METHOD_WORKSPACE_BYTES};

static const struct option_spec options[] = {
    {"--csv", "FILE", "the timings, from gemmlet tune --catalogue --random N --csv FILE", option_text,
     &request.csv},
    {"--rates", "FILE", "gemm/family/rates.h, to write the new values into", option_text, &request.rates},
    {"--device", "NAME", "the GPU that was measured (default: the first)", option_text, &request.device},
    {"--workspace", "BYTES", "that the tuner was given (default: 32M, as there)", option_bytes,
     &request.workspace_bytes},
    {"--steps", "N", "the most steps in each stage (default: 12)", option_positive, &request.steps},
    {"--help", NULL, "print this help", option_switch, &request.help},
    {0}};

static void print_scores(const char *label, const struct timings *timings, const union rate_list *rates)
{
    struct score fitted = fit_score(timings, false, rates), held_out = fit_score(timings, true, rates);
    printf("%-14s %8.3f %8.3f %10.3f %8.3f\n", label, fitted.regret, fitted.error, held_out.regret,
           held_out.error);
    fflush(stdout);
}

static gemmlet_status fit_and_report(const struct timings *timings, union rate_list *rates)
{
    printf("%zu timings of %zu shapes; %zu more cannot be planned on %s\n", timings->samples, timings->count,
           timings->unusable, timings->device->arch->info.model);
    union rate_list before = *rates;
    TRY(fit_rates(timings, FIT_TIMES, request.steps, rates));
    printf("%-14s %17s %19s\n%-14s %8s %8s %10s %8s\n", "", "fitted shapes", "held-out shapes", "", "regret",
           "error", "regret", "error");
    print_scores("before", timings, &before);
    print_scores("times fitted", timings, rates);
    TRY(fit_rates(timings, FIT_CHOICES, request.steps, rates));
    rates_round(rates);
    print_scores("after", timings, rates);
    if (fit_score(timings, true, rates).regret > fit_score(timings, true, &before).regret)
        puts("The new rates choose worse on the held-out shapes. Measure more shapes before keeping them.");
    return GEMMLET_OK;
}

static gemmlet_status refit(union rate_list *rates)
{
    gemmlet_device *device;
    TRY(gemmlet_open(request.device, &device));
    double hertz = model_hertz(device);
    struct timings timings = {0};
    char *text = NULL;
    gemmlet_status status =
        isnan(hertz) ? FAIL(GEMMLET_ERROR_UNSUPPORTED,
                            "device %s has no clock; name the GPU that was measured", device->arch->info.name)
                     : table_load(request.csv, &text);
    if (status == GEMMLET_OK)
        status = timings_parse(device, hertz, request.workspace_bytes, request.csv, text, &timings);
    if (status == GEMMLET_OK)
        status = fit_and_report(&timings, rates);
    timings_free(&timings);
    free(text);
    gemmlet_close(device);
    return status;
}

/* Without `save`, only checks that the file can take them. */
static gemmlet_status write_rates(const union rate_list *rates, bool save)
{
    char *old, *new;
    TRY(table_load(request.rates, &old));
    gemmlet_status status = rates_rewrite(old, rates, &new);
    if (status != GEMMLET_OK)
        status = FAIL(status, "%s: %s", request.rates, gemmlet_last_error());
    else if (save && !file_publish(AT_FDCWD, request.rates, 0644, new, strlen(new)))
        status = FAIL(GEMMLET_ERROR_FILE, "cannot write %s: %s", request.rates, strerror(errno));
    free(old);
    free(new);
    return status;
}

static gemmlet_status calibrate(void)
{
    union rate_list rates = {built_in_rates};
    if (request.rates)
        TRY(write_rates(&rates, false));
    TRY(refit(&rates));
    if (request.rates)
        TRY(write_rates(&rates, true));
    puts(request.rates ? "The rates are written. Build again to use them."
                       : "Without --rates, nothing is written.");
    return GEMMLET_OK;
}

int main(int argc, char **argv)
{
    gemmlet_status status = options_parse(options, NULL, argc - 1, argv + 1);
    if (status == GEMMLET_OK && request.help) {
        puts("Usage: gemmlet-calibrate --csv FILE [options]\n\nFits the cost model to timings.\n\nOptions:");
        options_print(options, stdout);
        return EXIT_SUCCESS;
    }
    if (status == GEMMLET_OK)
        status = request.csv ? calibrate() : FAIL(GEMMLET_ERROR_ARGUMENT, "--csv is required; see --help");
    return program_exit_code("gemmlet-calibrate", status);
}
