/* A loop is a set of instructions that can all reach each other. A backward branch alone proves nothing,
 * since the compiler moves rare blocks to the end, from where they jump back. */
#include "tools/kernels/loops.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/arithmetic.h"

enum { WORD = 4 }; /* bytes; instructions start on whole words */

/* One word of code. Those that start no instruction do nothing, and lead to the next. */
struct word {
    unsigned does;
    bool stops, jumps; /* it never leads to the next; it may lead to `target` */
    bool works;
    size_t target;
    bool after, before; /* it can be reached from the word under study; it can reach that word */
    bool studied;
};

static unsigned classify(const char *mnemonic)
{
    static const struct {
        const char *pattern;
        unsigned does;
    } kinds[] = {{"v_@(mfma|wmma)_*", DOES_MATRIX},
                 {"v_dot[24]*", DOES_DOT},
                 {"s_barrier*", DOES_BARRIER},
                 {"@(global|buffer)_load_*", DOES_LOAD},
                 {"@(global|buffer)_load_@(dwordx4|b128|tr_b128)", DOES_LOAD_16},
                 {"@(global|buffer)_store_@(dwordx4|b128)", DOES_STORE_16},
                 {"@(global|buffer)_load_!(dwordx4|b128|tr_b128)", DOES_NARROW_LOAD},
                 {"ds_*_[uib]@(8|16)*", DOES_NARROW_SHARED},
                 {"ds_@(read|load)*", DOES_SHARED_LOAD}};
    unsigned does = 0;
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (fnmatch(kinds[i].pattern, mnemonic, FNM_EXTMATCH) == 0)
            does |= kinds[i].does;
    return does;
}

/* An instruction's line is "mnemonic operands // address: encoding", and a branch's ends "<kernel+0xoffset>".
 * Returns the number of words in use. */
static size_t read_words(const char *listing, struct word *words, size_t capacity)
{
    size_t count = 0, start = 0;
    for (const char *end; *listing; listing = end + (*end == '\n')) {
        char line[256], mnemonic[64];
        end = strchrnul(listing, '\n');
        snprintf(line, sizeof line, "%.*s", (int)(end - listing), listing);
        const char *comment = strstr(line, "// ");
        if (!comment || sscanf(line, "%63s", mnemonic) != 1)
            continue;
        size_t address = strtoul(comment + 3, NULL, 16);
        if (count == 0)
            start = address;
        size_t index = (address - start) / WORD;
        if (index < count || index >= capacity)
            break;
        const char *offset = strstr(comment, "+0x");
        words[index] =
            (struct word){.does = classify(mnemonic) | (strstr(line, "vmcnt(") ? DOES_AWAIT_LOADS : 0),
                          .stops = strcmp(mnemonic, "s_branch") == 0 || strcmp(mnemonic, "s_endpgm") == 0,
                          .jumps = fnmatch("s_?(c)branch*", mnemonic, FNM_EXTMATCH) == 0,
                          .works = fnmatch("s_@(wait*|nop|delay_alu|clause)", mnemonic, FNM_EXTMATCH) != 0,
                          .target = offset ? strtoul(offset + 1, NULL, 16) / WORD : 0};
        count = index + 1;
    }
    return count;
}

/* Passes both marks along one edge. True if that changed anything. */
static bool spread(struct word *from, struct word *to)
{
    bool changes = (from->after && !to->after) || (to->before && !from->before);
    to->after |= from->after;
    from->before |= to->before;
    return changes;
}

/* What the loop around a word does; nothing if there is none. */
static unsigned study(struct word *words, size_t count, size_t subject, struct loop *counts)
{
    for (size_t i = 0; i < count; i++)
        words[i].after = words[i].before = i == subject;
    for (bool changed = true; changed;) {
        changed = false;
        for (size_t turn = 0; turn < 2 * count; turn++) { /* down the code, then up */
            size_t i = turn < count ? turn : 2 * count - 1 - turn;
            if (!words[i].stops && i + 1 < count)
                changed |= spread(&words[i], &words[i + 1]);
            if (words[i].jumps && words[i].target < count)
                changed |= spread(&words[i], &words[words[i].target]);
        }
    }
    unsigned does = 0;
    size_t members = 0;
    *counts = (struct loop){0};
    for (size_t i = 0; i < count; i++) {
        if (words[i].after && words[i].before) {
            words[i].studied = true;
            does |= words[i].does;
            members++;
            *(words[i].does & DOES_MATRIX ? &counts->matrix
              : words[i].jumps            ? &counts->branches
                                          : &counts->others) += words[i].works;
        }
    }
    return members > 1 ? does : 0;
}

/* From malloc. With no memory, there are no words. */
static struct word *words_of(const char *listing, size_t *count)
{
    size_t capacity = strlen(listing) / (2 * WORD) + 1; /* each word is spelled out in hexadecimal */
    struct word *words = calloc(capacity, sizeof *words);
    *count = words ? read_words(listing, words, capacity) : 0;
    return words;
}

bool waits_too_soon(const char *listing)
{
    size_t count;
    struct word *words = words_of(listing, &count);
    bool has_waited = false, found = false;
    for (size_t i = 0; i < count && !found; i++) {
        found = has_waited && words[i].does & DOES_MATRIX;
        has_waited = (has_waited || words[i].does & DOES_AWAIT_LOADS) && !words[i].jumps &&
                     !(words[i].does & (DOES_LOAD | DOES_BARRIER));
    }
    free(words);
    return found;
}

bool has_loop(const char *listing, unsigned wanted, unsigned unwanted, struct loop *counts)
{
    size_t count;
    struct word *words = words_of(listing, &count);
    bool found = false;
    for (size_t i = 0; i < count && !found; i++)
        if ((words[i].does & wanted & -wanted) && !words[i].studied)
            found =
                (study(words, count, i, counts ? counts : &(struct loop){0}) & (wanted | unwanted)) == wanted;
    free(words);
    return found;
}
