#include "source/options.h"

#include "source/lexer.h"
#include <limits.h>
#include <unistd.h>

typedef enum option_form {
    FLAG,
    VALUE,  /* after "=" or a space, or as the next word */
    JOINED, /* a value that may also follow the short name directly: -O3 */
} option_form;

typedef enum action {
    PASS,
    DROP,
    RELOCATE,
    DEFINE,
    UNDEFINE,
    FOLDER,
    INCLUDE,
    STANDARD,
    TARGET,
    STRICT,
    HOST,
    LAMBDAS,
    RELAXED
} action;

static const struct option {
    const char *name, *short_name;
    option_form form;
    action action;
} known[] = {
    {"--define-macro", "-D", JOINED, DEFINE},
    {"--undefine-macro", "-U", JOINED, UNDEFINE},
    {"--include-path", "-I", JOINED, FOLDER},
    {"--system-include", "-isystem", JOINED, FOLDER},
    {"--pre-include", "-include", VALUE, INCLUDE},
    {"--std", "-std", VALUE, STANDARD},
    {"--gpu-architecture", "-arch", VALUE, TARGET},
    {"--generate-code", "-gencode", VALUE, TARGET},
    {"--Werror", "-Werror", VALUE, STRICT},
    {"--compiler-options", "-Xcompiler", VALUE, HOST},

    {"--use_fast_math", "-use_fast_math", FLAG, PASS},
    {"--ftz", "-ftz", VALUE, PASS},
    {"--prec-div", "-prec-div", VALUE, PASS},
    {"--prec-sqrt", "-prec-sqrt", VALUE, PASS},
    {"--fmad", "-fmad", VALUE, PASS},
    {"--maxrregcount", "-maxrregcount", VALUE, PASS},
    {"--ptxas-options", "-Xptxas", VALUE, PASS},
    {"--extra-device-vectorization", "-extra-device-vectorization", FLAG, PASS},
    {"--restrict", "-restrict", FLAG, PASS},
    {"--device-debug", "-G", FLAG, PASS},
    {"--dopt", "-dopt", VALUE, PASS},
    {"--generate-line-info", "-lineinfo", FLAG, PASS},
    {"--device-int128", "-device-int128", FLAG, PASS},
    {"--device-float128", "-device-float128", FLAG, PASS},
    {"--Ofast-compile", "-Ofc", VALUE, PASS},
    {"--split-compile", "-split-compile", VALUE, PASS},
    {"--jump-table-density", "-jtd", VALUE, PASS},
    {"--modify-stack-limit", "-modify-stack-limit", VALUE, PASS},
    {"--disable-warnings", "-w", FLAG, PASS},
    {"--diag-error", "-diag-error", VALUE, PASS},
    {"--diag-suppress", "-diag-suppress", VALUE, PASS},
    {"--diag-warn", "-diag-warn", VALUE, PASS},

    /* What Kiln does unasked. */
    {"--device-as-default-execution-space", "-default-device", FLAG, DROP},
    {"--expt-relaxed-constexpr", "-expt-relaxed-constexpr", FLAG, RELAXED},
    {"--expt-extended-lambda", "-expt-extended-lambda", FLAG, LAMBDAS},
    {"--extended-lambda", "-extended-lambda", FLAG, LAMBDAS},
    {"--resource-usage", "-res-usage", FLAG, DROP},
    {"--minimal", "-minimal", FLAG, DROP},
    {"--no-cache", "-no-cache", FLAG, DROP},
    {"--gpu-code", "-code", VALUE, DROP},
    {"--cubin", "-cubin", FLAG, DROP},
    {"--ptx", "-ptx", FLAG, DROP},
    {"--fatbin", "-fatbin", FLAG, DROP},
    {"--compile", "-c", FLAG, DROP},
    {"--x", "-x", VALUE, DROP},
    {"--m64", "-m64", FLAG, DROP},

    /* What concerns only the host's compiler and linker. */
    {"--optimize", "-O", JOINED, DROP},
    {"--debug", "-g", FLAG, DROP},
    {"--compiler-bindir", "-ccbin", VALUE, DROP},
    {"--linker-options", "-Xlinker", VALUE, DROP},
    {"--library-path", "-L", JOINED, DROP},
    {"--library", "-l", VALUE, DROP},
    {"--shared", "-shared", FLAG, DROP},
    {"--cudart", "-cudart", VALUE, DROP},
    {"--threads", "-t", VALUE, DROP},
    {"--default-stream", "-default-stream", VALUE, DROP},
    {"--allow-unsupported-compiler", "-allow-unsupported-compiler", FLAG, DROP},
    {"--forward-unknown-to-host-compiler", "-forward-unknown-to-host-compiler", FLAG, DROP},
    {"--Wno-deprecated-gpu-targets", "-Wno-deprecated-gpu-targets", FLAG, DROP},
    {"--Wall", "-Wall", FLAG, DROP},
    {"--Wextra", "-Wextra", FLAG, DROP},

    {"--relocatable-device-code", "-rdc", VALUE, RELOCATE},
    {"--device-c", "-dc", FLAG, RELOCATE},
    {"--extensible-whole-program", "-ewp", FLAG, RELOCATE},
    {OPTION_LTO, "-dlto", FLAG, PASS},
};

/* What follows `name` in the word, or NULL if the word is not that option. */
static const char *after_name(const char *word, const char *name, option_form form)
{
    if (!string_starts(word, name))
        return NULL;
    const char *rest = word + strlen(name);
    if (form != FLAG && (*rest == '=' || *rest == ' '))
        return rest + 1;
    return !*rest || (form == JOINED && name[1] != '-') ? rest : NULL;
}

static const struct option *option_named(const char **value, const char *word)
{
    for (const struct option *option = known; option < known + COUNT(known); option++)
        if ((*value = after_name(word, option->name, option->form)) ||
            (*value = after_name(word, option->short_name, option->form)))
            return option;
    return NULL;
}

static kiln_status fail_unknown(const char *word)
{
    char name[64] = "";
    strncat(name, word, MIN(strcspn(word, "= "), sizeof name - 1));
    for (const struct option *option = known; option < known + COUNT(known); option++)
        if (string_resembles(name, option->name))
            return FAIL(KILN_ERROR_UNKNOWN_OPTION, "unknown compiler option '%s'. Did you mean '%s'?", word,
                        option->name);
    return FAIL(KILN_ERROR_UNKNOWN_OPTION,
                "Kiln does not take the option '%s'. Leave it out, or build with nvcc and load its PTX or cubin", word);
}

static kiln_status add(strings *list, arena *arena, const char *item)
{
    NEED(item && PUSH(arena, list, item));
    return KILN_OK;
}

static void remove_define(strings *defines, const char *name)
{
    size_t kept = 0;
    for (size_t i = 0; i < defines->count; i++)
        if (!bytes_is(define_name(defines->items[i]), name))
            defines->items[kept++] = defines->items[i];
    defines->count = kept;
}

/* The device decides the architecture, so -arch is dropped, unless it asks for a GPU's own instructions, as sm_90a
 * does. */
static kiln_status add_target(compile_options *options, arena *arena, const char *value)
{
    const char *number = strchr(value, '_');
    size_t digits = number ? strspn(++number, "0123456789") : 0;
    if (digits == 0 || (number[digits] != 'a' && number[digits] != 'f'))
        return KILN_OK;
    return add(&options->flags, arena, arena_format(arena, "--gpu-architecture=sm_%.*s", (int)digits + 1, number));
}

static kiln_status apply(compile_options *options, arena *arena, const struct option *option, const char *value);

/* The host's compiler preprocesses the device's code for nvcc, and decides the layout of its types. */
static kiln_status apply_host_options(compile_options *options, arena *arena, const char *list)
{
    static const char separators[] = ", \"";
    const char *other_char = CHAR_MIN < 0 ? "-funsigned-char" : "-fsigned-char";
    for (size_t size; *(list += strspn(list, separators)); list += size) {
        const char *word, *value;
        NEED(word = arena_copy(arena, list, size = strcspn(list, separators)));
        if (string_is(word, other_char) || word_starts_among(bytes_of(word), " -fshort- -fpack-struct "))
            return FAIL(KILN_ERROR_UNKNOWN_OPTION,
                        "the host compiler's option '%s' changes the types of device code, which NVRTC cannot do. "
                        "Leave it out, or build with nvcc and load its PTX or cubin",
                        word);
        if (string_is(word, "-fopenmp"))
            TRY(add(&options->implied, arena, "_OPENMP=201511"));
        const struct option *option = option_named(&value, word);
        if (option && *value && (option->action == DEFINE || option->action == UNDEFINE))
            TRY(apply(options, arena, option, value));
    }
    return KILN_OK;
}

static kiln_status apply(compile_options *options, arena *arena, const struct option *option, const char *value)
{
    switch (option->action) {
    case PASS:
        return add(&options->flags, arena, arena_format(arena, "%s%s%s", option->name, *value ? "=" : "", value));
    case DEFINE:
        return add(&options->defines, arena, arena_string(arena, value));
    case UNDEFINE:
        remove_define(&options->defines, value);
        return add(&options->flags, arena, arena_format(arena, "%s=%s", option->name, value));
    case FOLDER:
        return add(&options->include_dirs, arena, arena_string(arena, value));
    case INCLUDE:
        return add(&options->includes, arena, arena_string(arena, value));
    case STANDARD: {
        const char *year = strrchr(value, '+') ? strrchr(value, '+') + 1 : value;
        bool is_too_old = string_is(year, "98") || string_is(year, "03");
        return add(&options->flags, arena, arena_format(arena, "--std=c++%s", is_too_old ? "11" : year));
    }
    case TARGET:
        return add_target(options, arena, value);
    case STRICT:
        return strstr(value, "all-warnings") ? add(&options->flags, arena, "--Werror") : KILN_OK;
    case RELOCATE:
        return string_is(value, "false") ? KILN_OK : add(&options->flags, arena, OPTION_RELOCATABLE);
    case HOST:
        return apply_host_options(options, arena, value);
    case LAMBDAS:
        return add(&options->implied, arena, "__CUDACC_EXTENDED_LAMBDA__=1");
    case RELAXED:
        return add(&options->implied, arena, "__CUDACC_RELAXED_CONSTEXPR__=1");
    case DROP:
        break;
    }
    return KILN_OK;
}

/* Whether one word holds several options. In "-O3 --use_fast_math", the second would be dropped as part of the first
 * one's value. */
static bool hides_another(const struct option *option, const char *word)
{
    bool takes_any_text = option && (option->action == DEFINE || option->action == FOLDER ||
                                     option->action == INCLUDE || string_starts(option->short_name, "-X"));
    return !takes_any_text && strstr(word, " -");
}

kiln_status options_read(compile_options *options, arena *arena, const char *const *given)
{
    *options = (compile_options){0};
    for (; given && *given; given++) {
        const char *word = *given, *value;
        const struct option *option = option_named(&value, word);
        if (hides_another(option, word))
            return FAIL(KILN_ERROR_UNKNOWN_OPTION, "'%s' is several compiler options in one. Give each by itself",
                        word);
        if (!option && (string_starts(word, "-lcu") || word_is_among(bytes_of(word), " -lm -lpthread -lnvrtc ")))
            continue;
        if (!option)
            return fail_unknown(word);
        if (option->action == STRICT && !*value && (!given[1] || given[1][0] == '-'))
            value = "all-warnings";
        if (option->form != FLAG && !*value && !(value = *++given))
            return FAIL(KILN_ERROR_UNKNOWN_OPTION, "the compiler option '%s' needs a value after it", word);
        TRY(apply(options, arena, option, value));
    }
    return KILN_OK;
}

kiln_status options_add_lto(compile_options *options, arena *arena, bool is_wanted)
{
    return is_wanted && !options_find(options->flags, OPTION_LTO) ? add(&options->flags, arena, OPTION_LTO) : KILN_OK;
}

kiln_status options_rebase(strings *words, arena *arena, const char *folder)
{
    for (size_t i = 0; i < words->count; i++) {
        const char *value, *path;
        const struct option *option = option_named(&value, words->items[i]);
        if (!option || (option->action != FOLDER && option->action != INCLUDE))
            continue;
        if (!*value && i + 1 < words->count)
            value = words->items[++i];
        NEED(path = arena_format(arena, "%s%s", folder, value));
        /* A file that is not there is left for the include folders. */
        if (*value && *value != '/' && (option->action == FOLDER || access(path, F_OK) == 0))
            NEED(words->items[i] =
                     arena_format(arena, "%.*s%s", (int)(value - words->items[i]), words->items[i], path));
    }
    return KILN_OK;
}

const char *options_find(strings flags, const char *prefix)
{
    for (size_t i = flags.count; i-- > 0;)
        if (string_starts(flags.items[i], prefix))
            return flags.items[i];
    return NULL;
}

bool options_undefine(strings flags, bytes name)
{
    static const char option[] = "--undefine-macro=";
    for (size_t i = 0; i < flags.count; i++)
        if (string_starts(flags.items[i], option) && bytes_is(name, flags.items[i] + strlen(option)))
            return true;
    return false;
}

const char *options_cplusplus(strings flags)
{
    const char *flag = options_find(flags, "--std=");
    return !flag                     ? "201703L"
           : string_ends(flag, "11") ? "201103L"
           : string_ends(flag, "14") ? "201402L"
           : string_ends(flag, "17") ? "201703L"
                                     : "202002L";
}
