/* The table that ends a run: each shape's ratio, each group's geometric mean, and the slowest shape. */
#include <math.h>
#include <string.h>

#include "bench/products.h"

static bool has_run(const struct line *line)
{
    return line->trouble || line->seconds > 0;
}

static double teraflops(const struct line *line)
{
    return shape_flops(line->shape) / line->seconds * 1e-12;
}

static void end_row(const struct products *products, int config, FILE *file)
{
    fprintf(file, "%s%s\n", config ? "  " : "", config ? products->configs[config] : "");
}

static void print_line(const struct line *line, int width, FILE *file)
{
    char name[SHAPE_NAME_SIZE];
    shape_name(line->shape, name);
    fprintf(file, "%-*s", width, name);
    if (line->trouble)
        fprintf(file, " %11s %9s %11s %7s", line->trouble, "-", "-", "-");
    else if (line->peer_seconds > 0)
        fprintf(file, " %11.2f %9.4g %11.2f %7.3f", line->seconds * 1e6, teraflops(line),
                line->peer_seconds * 1e6, line->peer_seconds / line->seconds);
    else
        fprintf(file, " %11.2f %9.4g %11s %7s", line->seconds * 1e6, teraflops(line), "-", "-");
    end_row(line->products, line->config, file);
}

/* The group is that of shape `first`, which is its first member. */
static void print_group(const struct products *products, size_t first, int config, int width, FILE *file)
{
    const char *group = products->list.shapes[first].group;
    int ran = 0, timed = 0, compared = 0;
    double log_speeds = 0, log_ratios = 0;
    for (size_t i = first; i < products->list.count; i++) {
        const struct line *line = line_at(products, i, config);
        if (!has_run(line) || strcmp(line->shape->group, group) != 0)
            continue;
        ran++;
        if (line->trouble)
            continue;
        timed++;
        log_speeds += log(teraflops(line));
        if (line->peer_seconds > 0) {
            compared++;
            log_ratios += log(line->peer_seconds / line->seconds);
        }
    }
    if (!timed)
        return;
    char members[32];
    snprintf(members, sizeof members, "%d of %d", timed, ran);
    fprintf(file, "%-*s %11s %9.4g %11d", width, group, members, exp(log_speeds / timed), compared);
    if (compared)
        fprintf(file, " %7.3f", exp(log_ratios / compared));
    else
        fprintf(file, " %7s", "-");
    end_row(products, config, file);
}

static bool opens_group(const struct shape_list *list, size_t index)
{
    for (size_t i = index; i-- > 0;)
        if (strcmp(list->shapes[i].group, list->shapes[index].group) == 0)
            return false;
    return true;
}

static void print_slowest(const struct products *products, int config, FILE *file)
{
    const struct shape *slowest = NULL;
    double least = INFINITY;
    for (size_t i = 0; i < products->list.count; i++) {
        const struct line *line = line_at(products, i, config);
        if (line->peer_seconds > 0 && line->peer_seconds / line->seconds < least) {
            least = line->peer_seconds / line->seconds;
            slowest = line->shape;
        }
    }
    if (!slowest)
        return;
    char name[SHAPE_NAME_SIZE];
    shape_name(slowest, name);
    fprintf(file, "Slowest shape: %s, ratio %.3f", name, least);
    end_row(products, config, file);
}

static int name_width(const struct products *products)
{
    int width = 40;
    for (size_t i = 0; i < products->list.count * products->config_count; i++) {
        char name[SHAPE_NAME_SIZE];
        shape_name(products->lines[i].shape, name);
        if (has_run(&products->lines[i]) && (int)strlen(name) > width)
            width = (int)strlen(name);
    }
    return width;
}

void products_summarise(const struct products *products, FILE *file)
{
    const struct contest *contest = products->contest;
    size_t printed = 0;
    int width = name_width(products);
    for (size_t i = 0; i < products->list.count * products->config_count; i++) {
        if (!has_run(&products->lines[i]))
            continue;
        if (printed++ == 0)
            fprintf(file, "\n%-*s %11s %9s %11s %7s\n", width, "Shape", "gemmlet us", "TFLOP/s", "peer us",
                    "ratio");
        print_line(&products->lines[i], width, file);
    }
    if (!printed)
        return;

    fprintf(file, "\n%-*s %11s %9s %11s %7s\n", width, "Group (geometric means)", "timed", "TFLOP/s",
            "with peer", "ratio");
    for (size_t i = 0; i < products->list.count; i++)
        if (opens_group(&products->list, i))
            for (int config = 0; config < products->config_count; config++)
                print_group(products, i, config, width, file);
    fputc('\n', file);
    for (int config = 0; config < products->config_count; config++)
        print_slowest(products, config, file);
    fprintf(file, "Card: %s (%s, %s kernels)%s\n", contest->info.model, contest->info.name,
            contest->info.target, contest->info.emulated ? ", whose times say nothing about a GPU" : "");
    if (contest->peer)
        fprintf(file, "Peer: %s; a ratio is its time over gemmlet's\n", contest->peer->name);
}
