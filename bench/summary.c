/* The table that ends a run: each shape's ratio, and the mean, the losses and the lowest of each group and of
 * all. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "bench/products.h"

/* A ratio under this is a loss that a user would notice. */
#define LOSS 0.95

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

struct tally {
    int ran, timed, compared, losses;
    double log_speeds, log_ratios, lowest;
    double seconds, peer_seconds; /* of all the calls of the shapes that were compared */
};

static void count_line(const struct line *line, struct tally *tally)
{
    tally->ran += has_run(line);
    if (line->seconds == 0)
        return;
    tally->timed++;
    tally->log_speeds += log(teraflops(line));
    if (line->peer_seconds == 0)
        return;
    double ratio = line->peer_seconds / line->seconds;
    tally->compared++;
    tally->losses += ratio < LOSS;
    tally->log_ratios += log(ratio);
    tally->lowest = fmin(tally->lowest, ratio);
    tally->seconds += (double)line->shape->calls * line->seconds;
    tally->peer_seconds += (double)line->shape->calls * line->peer_seconds;
}

struct table {
    const struct products *products;
    FILE *file;
    int width;
    bool has_calls;
};

static void print_group(const struct table *table, const char *name, const struct member *members,
                        size_t count)
{
    const struct products *products = table->products;
    for (int config = 0; config < products->config_count; config++) {
        struct tally t = {.lowest = INFINITY};
        for (size_t i = 0; i < count; i++)
            count_line(line_at(products, (size_t)(members[i].shape - products->list.shapes), config), &t);
        if (!t.timed)
            continue;
        char timed[32];
        snprintf(timed, sizeof timed, "%d of %d", t.timed, t.ran);
        fprintf(table->file, "%-*s %11s %9.4g %11d", table->width, name, timed, exp(t.log_speeds / t.timed),
                t.compared);
        if (t.compared)
            fprintf(table->file, " %7.3f %10.0f%% %7.3f", exp(t.log_ratios / t.compared),
                    100.0 * t.losses / t.compared, t.lowest);
        else
            fprintf(table->file, " %7s %11s %7s", "-", "-", "-");
        if (t.compared && table->has_calls)
            fprintf(table->file, " %14.3f", t.peer_seconds / t.seconds);
        end_row(products, config, table->file);
    }
}

static int by_group_name(const void *left, const void *right)
{
    const struct shape *a = ((const struct member *)left)->shape, *b = ((const struct member *)right)->shape;
    int names = strcmp(a->group, b->group);
    return names ? names : (a > b) - (a < b);
}

static int by_first_member(const void *left, const void *right)
{
    const struct member *a = left, *b = right;
    return a->first != b->first ? (a->first > b->first) - (a->first < b->first) : by_group_name(a, b);
}

/* In the order in which the list first names them. */
static void print_groups(struct table *table)
{
    const struct shape_list *list = &table->products->list;
    struct member *members = table->products->members;
    for (size_t i = 0; i < list->count; i++) {
        members[i].shape = &list->shapes[i];
        table->has_calls |= list->shapes[i].calls != 1;
    }
    qsort(members, list->count, sizeof *members, by_group_name);
    for (size_t i = 0; i < list->count; i++) {
        bool follows = i > 0 && strcmp(members[i].shape->group, members[i - 1].shape->group) == 0;
        members[i].first = follows ? members[i - 1].first : members[i].shape;
    }
    qsort(members, list->count, sizeof *members, by_first_member);

    fprintf(table->file, "\n%-*s %11s %9s %11s %7s  under %.2f %7s%s\n", table->width,
            "Group (geometric means)", "timed", "TFLOP/s", "with peer", "ratio", LOSS, "lowest",
            table->has_calls ? " of total times" : "");
    for (size_t start = 0, end = 0; start < list->count; start = end) {
        while (end < list->count && members[end].first == members[start].first)
            end++;
        print_group(table, members[start].shape->group, members + start, end - start);
    }
    print_group(table, "All shapes", members, list->count);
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
    const struct timer *timer = products->timer;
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

    print_groups(&(struct table){products, file, width, false});
    fputc('\n', file);
    for (int config = 0; config < products->config_count; config++)
        print_slowest(products, config, file);
    fprintf(file, "Card: %s (%s, %s kernels)%s\n", timer->info.model, timer->info.name, timer->info.target,
            timer->info.emulated ? ", whose times say nothing about a GPU" : "");
    fprintf(file, "Method: %s; %zu shapes in %.1f s\n", method_spell(timer->method).text, products->timers,
            products->spent_seconds);
    if (timer->peer)
        fprintf(file, "Peer: %s; a ratio is its time over gemmlet's\n", timer->peer->name);
}
