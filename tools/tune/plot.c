/* Draws speed against tile shape as SVG: a panel for each shape, a column for each tile, a dot for each
 * candidate. */
#include <math.h>
#include <stdlib.h>

#include "core/arithmetic.h"
#include "tools/tune/report.h"
#include "tools/tune/text.h"
#include "tools/tune/tuned_shape.h"

/* In pixels. */
enum {
    WIDTH = 1000,
    HEAD = 64,
    PANEL = 340,
    LEFT = 64,
    RIGHT = 110,
    ABOVE = 36,
    CHART = 230,
    MOST_COLUMNS = 64
};

#define INK "#222222"
#define RULE "#dddddd"

/* By family. They stay apart for readers who confuse red and green. */
static const char *const colours[] = {"#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00"};
_Static_assert(COUNT_OF(colours) == FAMILY_PACK - 1, "each family has its own");

struct column {
    int family, tile_m, tile_n;
    double speed; /* of its fastest candidate */
};

struct panel {
    const struct tuned_shape *shape;
    struct column columns[MOST_COLUMNS];
    int count;
    double ceiling, tick; /* TFLOP/s */
    FILE *file;
};

static const char *colour_of(int family)
{
    return colours[family - 1];
}

static double teraflops(const struct tuned_shape *shape, double seconds)
{
    return seconds > 0 ? shape_flops(&shape->shape) / seconds * 1e-12 : 0;
}

/* From its latest stage, as if it had run beside the default in the final. 0 if it has no timing. */
static double speed_of(const struct tuned_shape *shape, const struct candidate *candidate)
{
    for (int stage = FINAL; stage >= 0 && candidate->standing == CANDIDATE_TIMED; stage--)
        if (candidate->times[stage].seconds > 0)
            return teraflops(shape, candidate->times[stage].relative * shape->default_seconds);
    return 0;
}

static int by_tile(const void *left, const void *right)
{
    const struct column *a = left, *b = right;
    return a->family != b->family   ? a->family - b->family
           : a->tile_m != b->tile_m ? a->tile_m - b->tile_m
                                    : a->tile_n - b->tile_n;
}

/* The column's index, or the count if it has none. */
static int find_column(const struct panel *panel, const struct config *config)
{
    struct column wanted = {config->family, config->tile_m, config->tile_n, 0};
    int i = 0;
    while (i < panel->count && by_tile(&panel->columns[i], &wanted) != 0)
        i++;
    return i;
}

/* When there are too many tiles, the slowest make way. */
static void choose_columns(struct panel *panel)
{
    const struct tuned_shape *shape = panel->shape;
    double top = teraflops(shape, shape->peer_seconds);
    for (const struct candidate *c = shape->tried; c < shape->tried + shape->tried_count; c++) {
        double speed = speed_of(shape, c);
        int at = find_column(panel, &c->config);
        if (at == MOST_COLUMNS)
            for (int i = at = 0; i < MOST_COLUMNS; i++)
                at = panel->columns[i].speed < panel->columns[at].speed ? i : at;
        if (speed <= panel->columns[at].speed)
            continue;
        panel->columns[at] = (struct column){c->config.family, c->config.tile_m, c->config.tile_n, speed};
        panel->count += at == panel->count;
        top = fmax(top, speed);
    }
    qsort(panel->columns, panel->count, sizeof *panel->columns, by_tile);
    panel->tick = pow(10, floor(log10(top / 6)));
    panel->tick *= top / panel->tick <= 12 ? 2 : top / panel->tick <= 30 ? 5 : 10;
    panel->ceiling = ceil(top * 1.03 / panel->tick) * panel->tick;
}

static double x_of(const struct panel *panel, int column)
{
    return LEFT + (WIDTH - LEFT - RIGHT) * (column + 0.5) / panel->count;
}

static double y_of(const struct panel *panel, double speed)
{
    return ABOVE + CHART * (1 - speed / panel->ceiling);
}

static void draw_level(const struct panel *panel, double speed, const char *colour, const char *dashes)
{
    fprintf(panel->file, "<path d='M%d %.1fH%d' stroke='%s' stroke-dasharray='%s'/>\n", LEFT,
            y_of(panel, speed), WIDTH - RIGHT, colour, dashes);
}

static void draw_axes(const struct panel *panel)
{
    FILE *file = panel->file;
    for (int i = 0; i <= (int)lround(panel->ceiling / panel->tick); i++) {
        draw_level(panel, i * panel->tick, RULE, "none");
        fprintf(file, "<text x='%d' y='%.1f' text-anchor='end'>%g</text>\n", LEFT - 6,
                y_of(panel, i * panel->tick) + 4, i * panel->tick);
    }
    fprintf(file, "<text transform='translate(16 %d) rotate(-90)' text-anchor='middle'>TFLOP/s</text>\n",
            ABOVE + CHART / 2);
    for (int i = 0; i < panel->count; i++)
        fprintf(file,
                "<text transform='translate(%.1f %d) rotate(-60)' text-anchor='end' fill='%s'>%dx%d</text>\n",
                x_of(panel, i) + 4, ABOVE + CHART + 8, colour_of(panel->columns[i].family),
                panel->columns[i].tile_m, panel->columns[i].tile_n);
}

static void draw_rivals(const struct panel *panel)
{
    const struct tuned_shape *shape = panel->shape;
    const double speeds[] = {teraflops(shape, shape->default_seconds), teraflops(shape, shape->peer_seconds)};
    double gap = y_of(panel, speeds[0]) - y_of(panel, speeds[1]);
    double nudge = copysign(fmax(0, 12 - fabs(gap)) / 2, gap); /* that keeps the two labels apart */
    for (int i = 0; i < 2 && speeds[i] > 0; i++) {
        draw_level(panel, speeds[i], INK, i ? "2 3" : "7 4");
        fprintf(panel->file, "<text x='%d' y='%.1f'>%s %.3g</text>\n", WIDTH - RIGHT + 6,
                y_of(panel, speeds[i]) + 4 + (i ? -nudge : nudge), i ? "vendor" : "default", speeds[i]);
    }
}

static void draw_candidate(const struct panel *panel, const struct candidate *candidate)
{
    double speed = speed_of(panel->shape, candidate);
    int column = find_column(panel, &candidate->config);
    if (speed == 0 || column == panel->count)
        return;
    char config[GEMMLET_CONFIG_SIZE];
    const char *colour = colour_of(candidate->config.family);
    config_format(&candidate->config, config);
    fprintf(
        panel->file,
        "<circle cx='%.1f' cy='%.1f' r='3' stroke='%s' fill='%s'><title>%s: %.4g TFLOP/s</title></circle>\n",
        x_of(panel, column), y_of(panel, speed), colour, candidate->built_in ? colour : "none", config,
        speed);
    if (memcmp(&candidate->config, &panel->shape->config, sizeof candidate->config) == 0)
        fprintf(panel->file,
                "<circle cx='%.1f' cy='%.1f' r='7' stroke='" INK "' stroke-width='2' fill='none'/>\n",
                x_of(panel, column), y_of(panel, speed));
}

static void draw_panel(const struct tuned_shape *shape, int top, FILE *file)
{
    struct panel panel = {.shape = shape, .file = file};
    char name[TUNED_NAME_SIZE], config[GEMMLET_CONFIG_SIZE];
    choose_columns(&panel);
    tuned_shape_name(shape, name);
    config_format(&shape->config, config);
    fprintf(file, "<g transform='translate(0 %d)'>\n<text x='%d' y='12' font-size='13' font-weight='bold'>",
            top, LEFT);
    text_write_xml(file, name);
    fprintf(file, "</text>\n<text x='%d' y='27'>%.2fx with %s</text>\n", LEFT,
            shape->default_seconds / tuned_seconds(shape), config);
    draw_axes(&panel);
    draw_rivals(&panel);
    for (size_t i = 0; i < shape->tried_count; i++)
        draw_candidate(&panel, &shape->tried[i]);
    fputs("</g>\n", file);
}

static bool has_panel(const struct tuned_shape *shape)
{
    return shape->tried_count > 0 && shape->default_seconds > 0 && shape->tried->standing == CANDIDATE_TIMED;
}

void report_plot(const struct tuner *tuner, FILE *file)
{
    int panels = 0;
    for (size_t i = 0; i < tuner->count; i++)
        panels += has_panel(&tuner->shapes[i]);
    fprintf(file,
            "<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%d' viewBox='0 0 %d %d' "
            "font-family='sans-serif' font-size='11' fill='" INK "'>\n"
            "<rect width='100%%' height='100%%' fill='white'/>\n"
            "<text x='%d' y='24' font-size='16' font-weight='bold'>Speed against tile shape (m x n) on ",
            WIDTH, HEAD + panels * PANEL, WIDTH, HEAD + panels * PANEL, LEFT);
    text_write_xml(file, tuner->info.model);
    fprintf(file, "</text>\n<text x='%d' y='44'>%s</text>\n", LEFT,
            panels ? "A dot is a candidate: solid if it is built in, and ringed if it was chosen."
            : tuner->info.emulated ? "The emulator checks candidates and does not time them."
                                   : "No shape was timed.");
    for (int family = 1; family < FAMILY_PACK && panels; family++)
        fprintf(file, "<text x='%d' y='44' fill='%s' font-weight='bold'>%s</text>\n",
                WIDTH - 90 * (FAMILY_PACK - family), colour_of(family), family_name(family));
    for (size_t i = 0, drawn = 0; i < tuner->count; i++)
        if (has_panel(&tuner->shapes[i]))
            draw_panel(&tuner->shapes[i], HEAD + (int)drawn++ * PANEL, file);
    fputs("</svg>\n", file);
}
