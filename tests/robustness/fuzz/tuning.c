/* The input is a tuning file. Its entries are legal and read back equal, and its report is safe to print.
 * Saving an entry keeps every other entry and line, and leaves alone a file that is refused. */
#include "tests/robustness/fuzz/fuzz.h"
#include "tools/tune/save.h"

static struct arch_device arch = {.info = {.model = "G"}};
static const gemmlet_device device = {.arch = &arch, .target = ARCH_SM_90A};

static bool are_equal(const struct tuning_entry *a, const struct tuning_entry *b)
{
    return a && b && memcmp(&a->key, &b->key, sizeof a->key) == 0 &&
           memcmp(&a->config, &b->config, sizeof a->config) == 0;
}

static void check_entries(const struct tuning *tuning)
{
    size_t lines = 0;
    for (const char *at = tuning->report; (at = strchr(at, '\n')); at++)
        lines++;
    CHECK(is_printable(tuning->report, "\n") && (lines == tuning->skipped || lines > 1000));
    for (size_t i = 0; i < tuning->count; i++) {
        const struct tuning_entry *entry = &tuning->entries[i];
        struct tuning_entry again;
        struct variant variant;
        char line[TUNING_MAX_LINE];
        CHECK(!entry->config.family || tuning_entry_variant(entry, &variant) == GEMMLET_OK);
        tuning_entry_format(entry, &(gemmlet_device){.arch = &arch, .target = entry->target}, line);
        CHECK(tuning_entry_parse(line, NULL, &again) == GEMMLET_OK && are_equal(entry, &again));
    }
}

/* Both ends of each entry are served, and by none that is wider. */
static void check_serving(const struct tuning *tuning)
{
    for (const struct tuning_entry *entry = tuning->entries; entry && entry < tuning->entries + tuning->count;
         entry++) {
        struct tuning_key key = entry->key;
        int64_t first = key.sizes[key.side], ends[] = {first, key.last ? key.last : first};
        for (int i = 0; i < 2; i++) {
            tuning_key_span(&key, entry->key.side, ends[i], ends[i]);
            const struct tuning_entry *serving = tuning_serving(tuning, &key);
            CHECK(serving && serving->key.last - serving->key.sizes[serving->key.side] <= ends[1] - first);
        }
    }
}

/* Whether `text` holds every byte of `old` in order, but for those of the entry that was replaced. */
static bool keeps_text(const struct file_text *old, const struct tuning_entry *replaced,
                       const struct file_text *text)
{
    size_t kept = 0;
    for (size_t i = 0; i < text->bytes && kept < old->bytes; i++) {
        if (replaced && kept == replaced->offset) {
            kept += strcspn(old->data + kept, ";");
            replaced = NULL;
        }
        kept += text->data[i] == old->data[kept];
    }
    return kept == old->bytes;
}

/* Such a line is written afresh. */
static bool ends_in_cut_header(const struct file_text *old, const struct tuning *tuning)
{
    return tuning->count == 0 && !strcasestr(old->data, "gemmlet tuning 1") &&
           old->data[old->bytes - 1] != '\n';
}

static void check_saving(const struct file_text *old, const struct tuning *before,
                         const struct tuning_entry *entry)
{
    struct tuning after;
    const struct tuning_entry *replaced = tuning_find(before, &entry->key);
    write_file(scratch_file(), old->data, old->bytes);
    CHECK(tuning_save(scratch_file(), &device, entry) == GEMMLET_OK);
    struct file_text text = read_file(scratch_file());
    CHECK(tuning_parse("t", text.data, text.bytes, &device, &after) == GEMMLET_OK);
    CHECK(after.count == before->count + !replaced && after.skipped <= before->skipped);
    CHECK(are_equal(tuning_find(&after, &entry->key), entry));
    for (size_t i = 0; i < before->count; i++)
        CHECK(&before->entries[i] == replaced ||
              are_equal(tuning_find(&after, &before->entries[i].key), &before->entries[i]));
    CHECK(keeps_text(old, replaced, &text) || ends_in_cut_header(old, before));
    tuning_free(&after);
    free(text.data);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    struct file_text old = {text_of(data, bytes), bytes};
    struct tuning every, own;
    struct tuning_entry entry;
    char line[] =
        "gpu=G target=sm_90a type=f16 m=1 n=2 k=3 config=multistage:tile=32x16x32,warps=1x1,stages=2;";
    CHECK(tuning_entry_parse(line, &device, &entry) == GEMMLET_OK);
    bool read = ACCEPTED(tuning_parse("t", (const char *)data, bytes, &device, &own));
    CHECK(ACCEPTED(tuning_parse("t", (const char *)data, bytes, NULL, &every)) == read);
    if (read) {
        CHECK(own.count <= every.count);
        check_entries(&every);
        check_serving(&own);
        check_saving(&old, &own, &entry);
        if (own.count > 0)
            check_saving(&old, &own, &(struct tuning_entry){.key = own.entries->key, .tuned_us = 12.5});
    } else {
        write_file(scratch_file(), data, bytes);
        CHECK(!ACCEPTED(tuning_save(scratch_file(), &device, &entry)));
        struct file_text text = read_file(scratch_file());
        CHECK(text.bytes == bytes && memcmp(text.data, data, bytes) == 0);
        free(text.data);
    }
    tuning_free(&own);
    tuning_free(&every);
    free(old.data);
    return 0;
}
