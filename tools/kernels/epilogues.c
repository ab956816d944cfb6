/* Reads the user's epilogues, and writes the C that puts them in the library. */
#include "tools/kernels/epilogues.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "core/file.h"
#include "core/status.h"

gemmlet_status epilogues_add(struct epilogues *epilogues, const char *name, const char *path)
{
    struct file_text file;
    if (epilogues->count == MOST_EPILOGUES)
        return FAIL(GEMMLET_ERROR_ARGUMENT, "there are more than %d epilogues", MOST_EPILOGUES);
    if (!file_read(path, SIZE_MAX, &file))
        return FAIL(GEMMLET_ERROR_FILE, "cannot read %s: %m", path);
    epilogues->list[epilogues->count++] = (struct user_code){.name = name, .text = file.data};
    return GEMMLET_OK;
}

/* Sets `symbol` to the function's name, or to "0" if no type needs it; the file then declares nothing of use.
 */
static gemmlet_status write_host_code(const struct epilogues *epilogues, int index, bool wide,
                                      const char *folder, char symbol[64])
{
    const struct user_code *code = &epilogues->list[index];
    const unsigned f64 = 1U << ARCH_F64;
    char path[PATH_MAX], *source = NULL;
    snprintf(path, sizeof path, "%s/%s.%s.c", folder, code->name, wide ? "f64" : "f32");
    snprintf(symbol, 64, "0");
    if (epilogues->types & (wide ? f64 : ~f64)) {
        snprintf(symbol, 64, "gemmlet_host_epilogue_%d_%d", index, wide);
        TRY(user_host_source(code, wide, symbol, &source));
    }
    const char *text = source ? source : "typedef int unused;\n";
    bool written = file_publish(AT_FDCWD, path, 0644, text, strlen(text));
    free(source);
    return written ? GEMMLET_OK : FAIL(GEMMLET_ERROR_FILE, "cannot write %s", path);
}

gemmlet_status epilogues_write(const struct epilogues *epilogues, const char *folder, FILE *table)
{
    char symbols[MOST_EPILOGUES][2][64];
    for (int i = 0; i < epilogues->count; i++) {
        for (int wide = 0; wide < 2; wide++) {
            TRY(write_host_code(epilogues, i, wide, folder, symbols[i][wide]));
            if (symbols[i][wide][0] != '0')
                fprintf(table, "user_host_function %s;\n", symbols[i][wide]);
        }
    }
    fputs("static const struct user_code epilogues[] = {\n", table);
    for (int i = 0; i < epilogues->count; i++) {
        fprintf(table, "    {\"%s\", \"", epilogues->list[i].name);
        for (const char *at = epilogues->list[i].text; *at; at++)
            fprintf(table, "\\%o", (unsigned char)*at);
        fprintf(table, "\", %#x, {%s, %s}},\n", epilogues->types, symbols[i][0], symbols[i][1]);
    }
    fputs("    {0},\n};\n\n", table);
    return GEMMLET_OK;
}
