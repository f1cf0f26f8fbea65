/* Reading the command line. */
#include "command.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <stdlib.h>

enum { FIRST_WITHOUT_LETTER = 256, NOT_A_FLAG = 1 };

void words_add(words *words, const char *word)
{
    if ((words->count & (words->count + 1)) == 0) {
        const char **larger = allocate(2 * words->count + 2, sizeof *larger);
        for (size_t i = 0; i < words->count; i++)
            larger[i] = words->items[i];
        words->items = larger;
    }
    words->items[words->count++] = word;
}

words words_split(const char *text, char separator)
{
    words parts = {0};
    for (char *rest = format("%s", text); rest;)
        words_add(&parts, strsep(&rest, (char[]){separator, '\0'}));
    return parts;
}

const char *words_value(words assignments, const char *name)
{
    size_t length = strlen(name);
    for (size_t i = assignments.count; i-- > 0;)
        if (strncmp(assignments.items[i], name, length) == 0 && assignments.items[i][length] == '=')
            return assignments.items[i] + length + 1;
    return NULL;
}

static _Noreturn void print_help(const char *usage, const flag *flags)
{
    printf("%s\n\nFlags:\n", usage);
    for (; flags->name; flags++) {
        const char *letter = flags->letter ? format("-%c, ", flags->letter) : "";
        const char *value = !flags->value ? "" : format(flags->is_set ? "[=%s]" : " %s", flags->value);
        printf("  %-26s%s\n", format("%s--%s%s", letter, flags->name, value), flags->help);
    }
    wants_json = false;
    finish(0);
}

static void set_flag(const flag *flag, const char *value)
{
    if (flag->is_set)
        *flag->is_set = true;
    if (flag->list)
        words_add(flag->list, value);
    if (flag->text)
        *flag->text = value;
}

static bool is_negative_number(const char *word)
{
    return word[0] == '-' && (isdigit((unsigned char)word[1]) || word[1] == '.' || is(word, "-inf"));
}

words flags_parse(int argc, char **argv, const char *usage, const flag *own_flags)
{
    size_t count = 0;
    while (own_flags[count].name)
        count++;
    bool wants_help = false;
    flag *flags = memcpy(allocate(count + 3, sizeof *flags), own_flags, count * sizeof *flags);
    flags[count++] = (flag){"json", .help = "print the result as JSON", .is_set = &wants_json};
    flags[count++] = (flag){"help", 'h', .help = "print this text", .is_set = &wants_help};

    struct option *options = allocate(count + 1, sizeof *options);
    const char *letters = "-:";
    for (size_t i = 0; i < count; i++) {
        int takes = !flags[i].value ? no_argument : flags[i].is_set ? optional_argument : required_argument;
        options[i] = (struct option){flags[i].name, takes, NULL,
                                     flags[i].letter ? flags[i].letter : FIRST_WITHOUT_LETTER + (int)i};
        if (flags[i].letter)
            letters = format("%s%c%s", letters, flags[i].letter, flags[i].value ? ":" : "");
    }

    words others = {0};
    for (int found = 0; optind < argc && found != -1;) {
        const char *word = argv[optind];
        if (is_negative_number(word)) {
            words_add(&others, argv[optind++]);
            continue;
        }
        found = getopt_long(argc, argv, letters, options, NULL);
        if (found == '?' || found == ':')
            fail_usage("'%s' %s. `kiln %s --help` lists the flags", word,
                       found == ':' ? "needs a value" : "is not a flag of this command", argv[0]);
        if (found == NOT_A_FLAG)
            words_add(&others, optarg);
        for (size_t i = 0; i < count; i++)
            if (options[i].val == found)
                set_flag(&flags[i], optarg);
    }
    while (optind < argc)
        words_add(&others, argv[optind++]);
    if (wants_help)
        print_help(usage, flags);
    if (wants_json)
        reserve_output();
    return others;
}

int64_t flag_integer(const char *name, const char *text, int64_t least, int64_t most)
{
    char *end;
    errno = 0;
    long long value = strtoll(text, &end, 10);
    if (end == text || *end || errno || value < least || value > most)
        fail_usage("%s is '%s'. Give a whole number from %lld to %lld", name, text, (long long)least, (long long)most);
    return value;
}

double flag_real(const char *name, const char *text, double least, double most)
{
    char *end;
    double value = strtod(text, &end);
    if (end == text || *end || !(value >= least && value <= most))
        fail_usage("%s is '%s'. Give a number from %g to %g", name, text, least, most);
    return value;
}
