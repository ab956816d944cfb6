/* The gemmlet command: picks a subcommand, reads its options, and reports how it ended. */
#include <stdlib.h>
#include <string.h>

#include "core/arithmetic.h"
#include "core/status.h"
#include "tools/cli/command.h"

static const struct command *const commands[] = {&run_command, &tune_command, &explain_command,
                                                 &devices_command, &configs_command};

static struct {
    bool json, help;
} common;

static const struct option_spec common_options[] = {
    {"--json", NULL, "print one JSON object", option_switch, &common.json},
    {"--help", NULL, "print this help", option_switch, &common.help},
    {"-h", NULL, "the same", option_switch, &common.help},
    {0}};

static void print_overview(FILE *file)
{
    fputs("Usage: gemmlet <command> [options]\n       gemmlet --version\n\nCommands:\n", file);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        fprintf(file, "  %-9s %s\n", commands[i]->name, commands[i]->summary);
    fprintf(file, "\nEach command has --help and --json.\n\nExample:\n  %s\n", commands[0]->example);
}

static void print_help(const struct command *command)
{
    printf("Usage: gemmlet %s [options]\n\n%s\n\nOptions:\n", command->name, command->summary);
    options_print(command->options, stdout);
    options_print(common_options, stdout);
    printf("\nExample:\n  %s\n", command->example);
}

static gemmlet_status run(const struct command *command, int count, char **words)
{
    gemmlet_status status = options_parse(command->options, common_options, count, words);
    if (status == GEMMLET_OK && common.help) {
        print_help(command);
        return GEMMLET_OK;
    }
    if (status != GEMMLET_OK) {
        status = FAIL(status, "%s; see 'gemmlet %s --help'", gemmlet_last_error(), command->name);
        for (int i = 0; i < count; i++) /* the parser stopped at the mistake */
            common.json |= strcmp(words[i], "--json") == 0;
    }

    struct json json = {.file = stdout};
    if (common.json) {
        json_open(&json, NULL, '{');
        json_text(&json, "gemmlet_version", gemmlet_version());
    }
    if (status == GEMMLET_OK)
        status = command->run(common.json ? &json : NULL);
    if (common.json) {
        if (status != GEMMLET_OK)
            json_text(&json, "failure", gemmlet_last_error());
        json_close(&json, '}');
    }
    return status;
}

int main(int argc, char **argv)
{
    const char *word = argc > 1 ? argv[1] : "";
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        char program[32];
        snprintf(program, sizeof program, "gemmlet %s", commands[i]->name);
        if (strcmp(word, commands[i]->name) == 0)
            return program_exit_code(program, run(commands[i], argc - 2, argv + 2));
    }
    if (strcmp(word, "--version") == 0) {
        printf("gemmlet %s\n", gemmlet_version());
        return EXIT_SUCCESS;
    }
    if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0 || strcmp(word, "help") == 0) {
        print_overview(stdout);
        return EXIT_SUCCESS;
    }
    if (*word)
        fprintf(stderr, "gemmlet: '%s' is not a command\n\n", word);
    print_overview(stderr);
    return EXIT_USAGE;
}
