/* gemmlet tune: searches for each shape's fastest configuration, and saves them in a tuning file. */
#include "tools/tune/tune.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/arithmetic.h"
#include "tools/cli/command.h"
#include "tools/cli/tune_json.h"
#include "tools/tune/report.h"
#include "tools/tune/shapes.h"

#define LONGEST_SECONDS 1e7

static struct tune_request request = {.patience = 10, .method = METHOD_DEFAULT};

static struct shape_source source = SHAPE_SOURCE_DEFAULT;

static struct {
    const char *config, *verify;
} given;

static struct output {
    const char *flag;
    void (*write)(const struct tuner *tuner, FILE *file);
    const char *path;
} outputs[] = {{"--csv", report_csv, NULL}, {"--plot", report_plot, NULL}};

static gemmlet_status option_duration(const char *text, void *to)
{
    char *unit;
    double seconds = strtod(text, &unit);
    seconds *= strcmp(unit, "h") == 0 ? 3600 : strcmp(unit, "m") == 0 ? 60 : strcmp(unit, "s") == 0 || !*unit;
    if (!(seconds > 0 && seconds <= LONGEST_SECONDS))
        return FAIL(GEMMLET_ERROR_ARGUMENT,
                    "'%s' is not a time such as 90, 90s, 5m or 1.5h, above 0 and up to %.0f s", text,
                    LONGEST_SECONDS);
    *(double *)to = seconds;
    return GEMMLET_OK;
}

static gemmlet_status option_pin(const char *text, void *to)
{
    return pins_read(&request.pins, (enum parameter)((struct pin *)to - request.pins.of), text);
}

#define PIN(parameter) option_pin, &request.pins.of[parameter]

static const struct option_spec options[] = {
    SHAPE_SOURCE_OPTIONS(source, "a shape list, or a log written through GEMMLET_LOG"),

    {"--out", "FILE", "the tuning file to add to; the shapes that it has are not tuned again", option_text,
     (void *)&request.file},
    {"--again", NULL, "tune those too", option_switch, &request.again},
    {"--exact", NULL, "give each shape of a list an entry of its own, and make no ranges", option_switch,
     &request.exact},
    {"--verify", "FILE", "do not search, but time this tuning file's entries against the default",
     option_text, (void *)&given.verify},
    {"--csv", "FILE", "write every candidate, with its predicted and measured times", option_text,
     (void *)&outputs[0].path},
    {"--plot", "FILE.svg", "draw speed against tile shape", option_text, (void *)&outputs[1].path},

    {"--time", "TIME", "for all shapes together, such as 90 or 5m (default: 10 s each, 20 s to 10 min)",
     option_duration, &request.seconds},
    {"--timeout", "TIME", "after which a candidate has hung, plus 100 times the default's (default: 10)",
     option_duration, &request.patience},
    {"--jobs", "N", "kernels to compile at once (default: all cores but one)", option_positive,
     &request.jobs},
    {"--device", "NAME", "such as cuda:0 or emu:sm_80 (default: $GEMMLET_DEVICE, else a GPU)", option_text,
     (void *)&request.device},

    METHOD_OPTIONS(request.method),

    {"--catalogue", NULL, "search only the built-in kernels, with every launch of them", option_switch,
     &request.catalogue_only},
    {"--family", "LIST", "search only these, such as warpgroup,multistage", PIN(PIN_FAMILY)},
    {"--tile", "LIST", "such as 128x128x64,64x16:256:16; a part that is * or left out is free",
     PIN(PIN_TILE)},
    {"--warps", "LIST", "such as 4x1,8x1", PIN(PIN_WARPS)},
    {"--stages", "LIST", "such as 3:6", PIN(PIN_STAGES)},
    {"--teams", "LIST", "such as 1,2", PIN(PIN_TEAMS)},
    {"--load-a", "LIST", "cache policies for A, such as default,cs", PIN(PIN_LOAD_A)},
    {"--load-b", "LIST", "the same for B", PIN(PIN_LOAD_B)},
    {"--store-c", "LIST", "the same for C", PIN(PIN_STORE_C)},
    {"--limbs", "LIST", "1, or 2 for type split", PIN(PIN_LIMBS)},
    {"--lean", "LIST", "0 or 1", PIN(PIN_LEAN)},
    {"--copiers", "LIST", "0 or 1", PIN(PIN_COPIERS)},
    {"--cluster", "LIST", "such as 1x1x1,2x1x1", PIN(PIN_CLUSTER)},
    {"--split", "LIST", "such as 1 or 2:8:2", PIN(PIN_SPLIT)},
    {"--band", "LIST", "such as 4,8,16", PIN(PIN_BAND)},
    {"--width", "LIST", "such as 136:160:8, or 0 for the whole tile", PIN(PIN_WIDTH)},
    {"--swap", "LIST", "0 or 1", PIN(PIN_SWAP)},
    {"--pack", "LIST", "0 or 1", PIN(PIN_PACK)},
    {"--config", "TEXT", "pin to this configuration whatever the flags above leave free", option_text,
     (void *)&given.config},
    {0}};

/* ---- The request ---- */

static gemmlet_status check_sources(void)
{
    TRY(shapes_check(&source, false));
    if (given.verify && (request.file || request.again))
        return FAIL(GEMMLET_ERROR_ARGUMENT,
                    "--verify changes no file, so it takes neither --out nor --again");
    return GEMMLET_OK;
}

static bool same_file(const char *a, const char *b)
{
    struct stat x, y;
    return a && b && stat(a, &x) == 0 && stat(b, &y) == 0 && x.st_dev == y.st_dev && x.st_ino == y.st_ino;
}

/* Before the search, so that a mistyped path costs no time and overwrites no input. */
static gemmlet_status check_output(const struct output *output)
{
    if (!output->path)
        return GEMMLET_OK;
    /* It is made first, since only a file that exists is known under its other names. */
    bool is_new = access(output->path, F_OK) != 0;
    FILE *file = fopen(output->path, "a");
    if (!file)
        return FAIL(GEMMLET_ERROR_FILE, "%s: cannot write %s: %s", output->flag, output->path,
                    strerror(errno));
    fclose(file);
    if (!same_file(output->path, source.list) && !same_file(output->path, request.file) &&
        (output == outputs || !same_file(output->path, outputs->path)))
        return GEMMLET_OK;
    if (is_new)
        remove(output->path);
    return FAIL(GEMMLET_ERROR_ARGUMENT, "%s would overwrite %s, which another flag names", output->flag,
                output->path);
}

/* Leaves random shapes for later, since their sizes suit the device. */
static gemmlet_status read_request(struct shape_list *list)
{
    TRY(check_sources());
    if (given.config)
        TRY(pins_read_config(&request.pins, given.config));
    request.exact |= !source.list;
    request.verify = given.verify != NULL;
    request.file = given.verify ? given.verify : request.file;
    TRY(shapes_read(&source, list));
    for (size_t i = 0; i < COUNT_OF(outputs); i++)
        TRY(check_output(&outputs[i]));
    return GEMMLET_OK;
}

/* ---- The results ---- */

static gemmlet_status write_output(const struct output *output, const struct tuner *tuner)
{
    if (!output->path)
        return GEMMLET_OK;
    FILE *file = fopen(output->path, "w");
    if (file) {
        output->write(tuner, file);
        bool failed = ferror(file);
        if (fclose(file) == 0 && !failed)
            return GEMMLET_OK;
    }
    return FAIL(GEMMLET_ERROR_FILE, "%s: cannot write %s: %s", output->flag, output->path, strerror(errno));
}

/* A bad candidate does not spoil a GPU's tuning. On the emulator, finding one is the whole point. */
static gemmlet_status judge(const struct tuner *tuner)
{
    struct summary summary = report_summarise(tuner);
    if (summary.fates[SHAPE_FAILED] || summary.fates[SHAPE_SLOWER])
        return FAIL(GEMMLET_ERROR_DRIVER, "of the shapes, %zu failed and %zu ran slower than the default",
                    summary.fates[SHAPE_FAILED], summary.fates[SHAPE_SLOWER]);
    if (summary.bad && tuner->info.emulated)
        return FAIL(GEMMLET_ERROR_DRIVER, "%zu of the candidates went wrong", summary.bad);
    if (summary.fates[SHAPE_SKIPPED] + summary.fates[SHAPE_NOT_REACHED] == tuner->count)
        return FAIL(GEMMLET_ERROR_UNSUPPORTED, "no shape was finished");
    return GEMMLET_OK;
}

static gemmlet_status tune(struct tuner *tuner, struct shape_list *list, struct json *json)
{
    TRY(tuner_open(tuner, &request));
    if (source.random)
        TRY(shapes_draw(&source, false, tuner->info.emulated, list));
    TRY(tuner_plan(tuner, list));
    if (tuner->info.emulated)
        fputs("This is the emulator: candidates are checked, but nothing is timed or saved.\n", stderr);
    else if (!request.file)
        fputs("Nothing will be saved, since there is no --out.\n", stderr);

    gemmlet_status status = tuner_run(tuner);
    if (json)
        tuner_to_json(json, tuner);
    else
        report_table(tuner, stdout);
    fflush(stdout);
    for (size_t i = 0; i < COUNT_OF(outputs); i++)
        TRY(write_output(&outputs[i], tuner));
    return status == GEMMLET_OK ? judge(tuner) : status;
}

static gemmlet_status run(struct json *json)
{
    static struct tuner tuner;
    struct shape_list list = {0};
    gemmlet_status status = read_request(&list);
    if (status == GEMMLET_OK)
        status = tune(&tuner, &list, json);
    tuner_close(&tuner);
    shape_list_free(&list);
    return status;
}

const struct command tune_command = {"tune", "Search for each shape's fastest configuration, and save them.",
                                     "gemmlet tune --shapes calls.csv --out app.tuning --time 2m", options,
                                     run};
