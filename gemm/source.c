/* Joins a variant's constants and its family's headers into one translation unit. */
#include "gemm/source.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/status.h"
#include "gemm/config.h"

enum { MOST_FILES = 128, LONGEST_PATH = 128 };

const char *variant_entry_name(const struct variant *variant)
{
    static const char *const names[] = {[FAMILY_MULTISTAGE] = "gemmlet_multistage",
                                        [FAMILY_WARPGROUP] = "gemmlet_warpgroup",
                                        [FAMILY_STREAMING] = "gemmlet_streaming",
                                        [FAMILY_PACK] = "gemmlet_pack"};
    return names[variant->family];
}

const struct arch_compiler *target_compiler(enum arch_target target)
{
    return arch_target_describe(target).vendor == ARCH_NVIDIA ? &arch_nvrtc : &arch_hiprtc;
}

/* Looks beside the including file, then from the root. Negative if the file is not embedded. */
static int find_file(const char *includer, const char *name, int length)
{
    const char *slash = strrchr(includer, '/');
    char beside[LONGEST_PATH];
    int folder = slash ? (int)(slash - includer) + 1 : 0;
    snprintf(beside, sizeof beside, "%.*s%.*s", folder, includer, length, name);
    for (int i = 0; i < MOST_FILES && source_files[i].path; i++)
        if (strcmp(source_files[i].path, beside) == 0 || strcmp(source_files[i].path, beside + folder) == 0)
            return i;
    return -1;
}

/* Each file is written where it is first included. That is sound because only a back end's own
 * headers are first included under an #if. */
// NOLINTNEXTLINE(misc-no-recursion): as deep as the headers nest
static void write_expanded(FILE *out, const char *path, const char *text, bool *written)
{
    static const char directive[] = "#include \"";
    for (int number = 1; *text; number++) {
        size_t length = strcspn(text, "\n");
        if (strncmp(text, directive, sizeof directive - 1) == 0) {
            const char *name = text + sizeof directive - 1;
            int file = find_file(path, name, (int)strcspn(name, "\""));
            if (file >= 0 && !written[file]) {
                written[file] = true;
                fprintf(out, "#line 1 \"%s\"\n", source_files[file].path);
                write_expanded(out, source_files[file].path, source_files[file].text, written);
                fprintf(out, "#line %d \"%s\"", number + 1, path);
            }
        } else {
            fwrite(text, 1, length, out);
        }
        fputc('\n', out);
        text += length + (text[length] == '\n');
    }
}

gemmlet_status variant_source(const struct variant *variant, bool whole, char **source)
{
    int values[sizeof *variant / sizeof(int)];
    char text[256 + 16 * sizeof values / sizeof(int)];
    memcpy(values, variant, sizeof values);
    char *at = stpcpy(text, "#include \"arch/arch.h\"\n#include \"gemm/kernel/variant.h\"\n"
                            "ARCH_CONSTANT struct variant cfg = {");
    for (size_t i = 0; i < sizeof values / sizeof(int); i++)
        at += sprintf(at, "%d, ", values[i]);
    sprintf(at, "};\n#include \"gemm/kernel/%s.h\"\n", family_name(variant->family));

    size_t bytes;
    bool written[MOST_FILES] = {false};
    FILE *out = open_memstream(source, &bytes);
    if (!out)
        return FAIL(GEMMLET_ERROR_MEMORY, "no host memory for a kernel's source");
    if (whole)
        write_expanded(out, "variant", text, written);
    else
        fputs(text, out);
    bool failed = ferror(out);
    if (fclose(out) != 0 || failed) {
        free(*source);
        *source = NULL;
        return FAIL(GEMMLET_ERROR_MEMORY, "no host memory for a kernel's source");
    }
    return GEMMLET_OK;
}
