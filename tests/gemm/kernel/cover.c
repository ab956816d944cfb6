/* Builds a pairwise cover greedily: each row is the best of several, each of them improved one factor at a
 * time. */
#include "tests/gemm/kernel/cover.h"

#include <string.h>

#include "tests/support/suite/suite.h"

enum { ATTEMPTS = 30 };

struct pairs {
    int factors;
    bool met[COVER_FACTORS][COVER_LEVELS][COVER_FACTORS][COVER_LEVELS];
};

/* How many pairs that have not met yet this value makes with the rest of the row. */
static int gain(const struct pairs *pairs, const int row[], int factor, int value)
{
    int count = 0;
    for (int other = 0; other < pairs->factors; other++)
        count += other != factor && !pairs->met[factor][value][other][row[other]];
    return count;
}

/* Returns how many new pairs the row holds. */
static int draw_row(const struct pairs *pairs, const int levels[], struct random *random, int row[])
{
    int total = 0;
    for (int f = 0; f < pairs->factors; f++)
        row[f] = (int)random_between(random, 0, levels[f] - 1);
    for (int f = 0; f < pairs->factors; f++)
        for (int value = 0; value < levels[f]; value++)
            if (gain(pairs, row, f, value) > gain(pairs, row, f, row[f]))
                row[f] = value;
    for (int f = 0; f < pairs->factors; f++)
        total += gain(pairs, row, f, row[f]);
    return total / 2;
}

void cover_build(struct cover *cover, int factors, const int levels[], struct random *random)
{
    struct pairs pairs = {.factors = factors};
    int missing = 0;
    assert_in_range(factors, 2, COVER_FACTORS);
    for (int f = 0; f < factors; f++) {
        assert_in_range(levels[f], 1, COVER_LEVELS);
        for (int other = 0; other < f; other++)
            missing += levels[f] * levels[other];
    }
    for (cover->count = 0; missing > 0; cover->count++) {
        assert_true(cover->count < COVER_ROWS);
        int *best = cover->rows[cover->count], most = 0, row[COVER_FACTORS] = {0};
        for (int attempt = 0; attempt < ATTEMPTS || most == 0; attempt++) {
            int found = draw_row(&pairs, levels, random, row);
            if (found > most) {
                most = found;
                memcpy(best, row, sizeof row);
            }
        }
        for (int f = 0; f < factors; f++)
            for (int other = 0; other < factors; other++)
                pairs.met[f][best[f]][other][best[other]] = true;
        missing -= most;
    }
}
