#include "command.h"

#define COMMAND_ROW(name, summary) {#name, summary, name##_command},
static const struct {
    const char *name, *summary;
    void (*run)(int argc, char **argv);
} commands[] = {COMMANDS(COMMAND_ROW)};

static void print_help(FILE *out)
{
    fputs("Usage: kiln COMMAND [ARGUMENT...]\n\nSpecialise, compile, cache, tune and launch CUDA kernels.\n\n", out);
    for (size_t i = 0; i < COUNT(commands); i++)
        fprintf(out, "  %-10s%s\n", commands[i].name, commands[i].summary);
    fputs("\n`kiln COMMAND --help` describes one, and `kiln --version` gives the release.\n", out);
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        print_help(stderr);
        return 2;
    }
    if (is(argv[1], "--help") || is(argv[1], "-h") || is(argv[1], "help")) {
        print_help(stdout);
        finish(0);
    }
    if (is(argv[1], "--version")) {
        printf("kiln %s\n", kiln_version());
        finish(0);
    }
    for (size_t i = 0; i < COUNT(commands); i++)
        if (is(argv[1], commands[i].name)) {
            result = json_object();
            commands[i].run(argc - 1, argv + 1);
            finish(0);
        }
    fail_usage("'%s' is not a command. `kiln --help` lists them", argv[1]);
}
