/* gemmlet-calibrate: takes timings on a GPU, and fits the cost model's rates to them. docs/architecture.md
 * has the steps. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "core/file.h"
#include "core/status.h"
#include "tools/calibrate/fit.h"
#include "tools/calibrate/measure.h"
#include "tools/options/options.h"
#include "tools/shapes/table.h"

static struct {
    const char *timings, *rates, *device;
    int64_t measure, seed, seconds, steps;
    bool help;
} request = {.seed = 1, .seconds = 600, .steps = 12};

static const struct option_spec options[] = {
    {"--timings", "FILE", "such as bench/timings/sm_90a.csv.zst", option_text, &request.timings},
    {"--measure", "N", "add the timings of this many shapes to it, and fit nothing", option_positive,
     &request.measure},
    {"--seed", "N", "of those shapes (default: 1)", option_positive, &request.seed},
    {"--time", "SECONDS", "after which measuring stops (default: 600)", option_positive, &request.seconds},
    {"--device", "NAME", "the GPU to measure (default: the first)", option_text, &request.device},
    {"--rates", "FILE", "gemm/family/rates_sm_90a.h, to write the new values into", option_text,
     &request.rates},
    {"--steps", "N", "the most steps in each stage of the fit (default: 12)", option_positive,
     &request.steps},
    {"--help", NULL, "print this help", option_switch, &request.help},
    {0}};

/* What was measured before a failure is kept. */
static gemmlet_status measure(void)
{
    char *text = NULL;
    size_t bytes = 0;
    FILE *out = open_memstream(&text, &bytes);
    if (!out)
        return FAIL(GEMMLET_ERROR_MEMORY, "no host memory for the timings");
    gemmlet_status status =
        measure_launches(request.device, request.measure, request.seed, request.seconds, out);
    gemmlet_status saved =
        fclose(out) == 0 && bytes > 0 ? timings_append(request.timings, text, bytes) : status;
    free(text);
    return saved == GEMMLET_OK ? status : saved;
}

static void print_scores(const char *label, const struct timings *timings, const union rate_list *rates)
{
    struct score fitted = fit_score(timings, false, rates), held_out = fit_score(timings, true, rates);
    printf("%-14s %8.3f %8.3f %10.3f %8.3f\n", label, fitted.regret, fitted.error, held_out.regret,
           held_out.error);
    fflush(stdout);
}

static gemmlet_status fit_and_report(const struct timings *timings, union rate_list *rates)
{
    printf("%zu timings of %zu shapes; %zu more cannot be planned\n", timings->samples, timings->count,
           timings->unusable);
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
    struct timings timings;
    gemmlet_status status = timings_load(request.timings, &timings);
    if (status == GEMMLET_OK)
        status = fit_and_report(&timings, rates);
    timings_free(&timings);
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
        puts(
            "Usage: gemmlet-calibrate --timings FILE [options]\n\nFits the cost model to timings.\n\nOptions:");
        options_print(options, stdout);
        return EXIT_SUCCESS;
    }
    if (status == GEMMLET_OK)
        status = !request.timings  ? FAIL(GEMMLET_ERROR_ARGUMENT, "--timings is required; see --help")
                 : request.measure ? measure()
                                   : calibrate();
    return program_exit_code("gemmlet-calibrate", status);
}
