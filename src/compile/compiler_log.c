#include "compile/compiler_log.h"

#include "source/lexer.h"
#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

bool message_quote(bytes *line, bytes *marks, const message *message)
{
    bytes rest = message->detail;
    for (*line = (bytes){0}; next_line(marks, &rest); *line = *marks)
        if (line->size > 0 && marks->size > 0 && marks->data[marks->size - 1] == '^' &&
            strspn(marks->data, " \t") == marks->size - 1)
            return true;
    return false;
}

bytes message_marked_word(const message *message, int *earlier)
{
    bytes line, marks;
    if (!message_quote(&line, &marks, message) || marks.size > line.size)
        return bytes_of("");
    bytes word = lexer_peek(lexer_of_phrase((bytes){line.data + marks.size - 1, line.size - marks.size + 1})).text;
    lexer before = lexer_of_phrase((bytes){line.data, marks.size - 1});
    for (token token; (token = lexer_next(&before)).kind != TOKEN_END;)
        *earlier += bytes_equal(token.text, word);
    return word;
}

bytes message_subject(const message *message)
{
    const char *text = message->text, *member = strstr(text, " has no ");
    if (string_ends(text, " is not a template") && !strchr(text, '"'))
        return (bytes){text, strcspn(text, " ")};
    if (!strstr(text, "must be a class or namespace name")) {
        const char *open = strchr(member ? member : text, '"');
        return open ? (bytes){open + 1, strcspn(open + 1, "\"")} : bytes_of("");
    }

    return message_marked_word(message, &(int){0}); /* this message has no quoted name, only a caret */
}

bool message_says(const message *message, message_kind kind)
{
    static const struct {
        message_kind kind;
        const char *words;
    } wordings[] = {
        {SAYS_NO_SUCH_NAME, "is undefined"},
        {SAYS_NO_SUCH_NAME, "is not a template"},
        {SAYS_NO_SUCH_NAME, "must be a class or namespace name"},
        {SAYS_NO_SUCH_NAME, "global scope has no"},
        {SAYS_NO_SUCH_NAME, "namespace \"std\" has no member"},
        {SAYS_NOT_IN_STD, "namespace \"std\" has no member"},
        {SAYS_REDECLARED, "already been declared"},
        {SAYS_REDECLARED, "invalid redeclaration"},
        {SAYS_SYNTAX, "expected a"},
        {SAYS_NO_SEMICOLON, "expected a \";\""},
        {SAYS_AMBIGUOUS_CALL, "more than one instance of overloaded function"},
        {SAYS_UNRESOLVED, "Unresolved extern function"},
        {SAYS_NO_SUCH_FILE, "open source file"},
        {SAYS_ERROR_DIRECTIVE, "#error directive"},
        {SAYS_STATIC_ASSERTION, "static assertion failed"},
        {SAYS_DIVISION_BY_ZERO, "division by zero"},
        {SAYS_UNUSED, "was set but never used"},
        {SAYS_UNUSED, "was declared but never referenced"},
        {SAYS_NEEDS_LINKING, "kernel launch"},
        {SAYS_NEEDS_LINKING, "separate compilation"},
        {SAYS_NEEDS_LINKING, "function '__cudaCDP"},
    };
    for (size_t i = 0; i < COUNT(wordings); i++)
        if (wordings[i].kind == kind && strstr(message->text, wordings[i].words))
            return true;
    return false;
}

bool message_is_kilns(const message *message)
{
    return bytes_is(message->file, INPUT_OWN_LINES) || bytes_is(message->file, "__nv_name_map") ||
           bytes_is(message->file, INPUT_NAME) || bytes_is(message->file, INPUT_PRELUDE);
}

/* One step of an instantiation: "... at line 4 of a.cu", or from NVRTC 12.0, "a.cu(4): here". */
source_place place_of_step(bytes line)
{
    static const char at_line[] = "at line ", of[] = " of ";
    const char *end = line.data + line.size, *at = memmem(line.data, line.size, at_line, strlen(at_line));
    char *after;
    if (at && !bytes_hold(line, "declared at line")) {
        int number = (int)strtol(at + strlen(at_line), &after, 10);
        return string_starts(after, of)
                   ? (source_place){{after + strlen(of), (size_t)(end - after) - strlen(of)}, number}
                   : (source_place){0};
    }
    const char *open = bytes_hold(line, "): here") ? memrchr(line.data, '(', line.size) : NULL;
    return open ? (source_place){{line.data, (size_t)(open - line.data)}, (int)strtol(open + 1, NULL, 10)}
                : (source_place){0};
}

/* Reads "FILE(LINE): ", and returns what follows it. */
static const char *read_place(message *message, const char *line)
{
    for (const char *end = line; (end = strstr(end, "): ")); end++) {
        const char *digits = end;
        while (digits > line && isdigit((unsigned char)digits[-1]))
            digits--;
        if (digits < end && digits > line && digits[-1] == '(') {
            message->file = (bytes){line, (size_t)(digits - 1 - line)};
            message->line = (int)strtol(digits, NULL, 10);
            return end + strlen("): ");
        }
    }
    return line;
}

static bool read_heading(message *message, const char *line)
{
    static const struct {
        const char *word;
        severity severity;
    } kinds[] = {{"error", SEVERITY_ERROR},
                 {"fatal", SEVERITY_ERROR},
                 {"warning", SEVERITY_WARNING},
                 {"remark #", SEVERITY_NOTE},
                 {"note", SEVERITY_NOTE}};
    const char *rest = string_starts(line, "ptxas") ? line : read_place(message, line);
    rest += string_starts(rest, "nvrtc: ") ? strlen("nvrtc: ") : 0;
    rest += string_starts(rest, "At end of source: ") ? strlen("At end of source: ") : 0;
    const char *colon = strstr(rest, ": ");
    for (size_t i = 0; colon && i < COUNT(kinds); i++) {
        const char *word = strcasestr(rest, kinds[i].word);
        if (word && word < colon) {
            message->severity = kinds[i].severity;
            message->text = colon + strlen(": ");
            bool is_of_a_head = strstr(line, "#20283-D") || strstr(line, "#2226-D"); /* notes on precompiled headers */
            return !is_of_a_head && !strstr(message->text, "Ptx assembly aborted due to errors");
        }
    }
    return false;
}

static kiln_status follow_trace(const inclusion **within, arena *arena, const char *number, const nvrtc_input *input)
{
    size_t index = strtoul(number, NULL, 10);
    if (!isdigit((unsigned char)*number) || index >= input->includes.count) {
        *within = *within ? (*within)->outer : NULL;
        return KILN_OK;
    }
    inclusion *entered;
    NEED(entered = NEW(arena, inclusion, 1));
    *entered = (inclusion){&input->includes.items[index], *within};
    *within = entered;
    return KILN_OK;
}

/* NVRTC 12.0 ends each step of an instantiation with a line that is not indented. */
static bool is_detail(bytes line)
{
    return line.size > 0 && (line.data[0] == ' ' || bytes_hold(line, "): here"));
}

static void extend(bytes *text, bytes line)
{
    text->size = (size_t)(line.data + line.size - text->data);
}

kiln_status compiler_log_read(messages *list, arena *arena, bytes log, const nvrtc_input *input)
{
    *list = (messages){0};
    const inclusion *within = NULL;
    size_t first = 0; /* of the messages since the last blank line */
    for (bytes line; next_line(&line, &log);) {
        if (first < list->count && is_detail(line)) {
            extend(&list->items[list->count - 1].detail, line);
            for (size_t i = first; i < list->count; i++)
                extend(&list->items[i].context, line);
            continue;
        }
        message message = {.detail = {log.data}, .context = {log.data}, .within = within};
        const char *heading;
        NEED(heading = arena_copy(arena, line.data, line.size));
        bool is_message = heading[0] != ' ' && read_heading(&message, heading);
        bool is_note = is_message && message.severity == SEVERITY_NOTE;
        const char *trace = is_note ? strstr(message.text, INPUT_TRACE) : NULL;
        if (!is_note || trace)
            first = list->count;
        if (trace)
            TRY(follow_trace(&within, arena, trace + strlen(INPUT_TRACE), input));
        else if (is_message)
            NEED(PUSH(arena, list, message));
    }
    return KILN_OK;
}

/* The number that comes just before `unit` in the line, or `otherwise`. */
static int number_before(bytes line, const char *unit, int otherwise)
{
    const char *digits = memmem(line.data, line.size, unit, strlen(unit));
    if (!digits)
        return otherwise;
    while (digits > line.data && isdigit((unsigned char)digits[-1]))
        digits--;
    return (int)strtol(digits, NULL, 10);
}

static kiln_kernel_info *kernel_with_symbol(artifact *artifact, bytes symbol)
{
    for (size_t i = 0; i < artifact->kernels.count; i++)
        if (bytes_is(symbol, artifact->kernels.items[i].info.symbol))
            return &artifact->kernels.items[i].info;
    return NULL;
}

void compiler_log_read_resources(artifact *artifact, bytes log)
{
    static const char heading[] = "Function properties for ";
    kiln_kernel_info *info = NULL;
    for (bytes line; next_line(&line, &log);) {
        const char *symbol = memmem(line.data, line.size, heading, strlen(heading));
        if (symbol) {
            symbol += strlen(heading);
            info = kernel_with_symbol(artifact, (bytes){symbol, (size_t)(line.data + line.size - symbol)});
        } else if (info) {
            info->local_bytes = number_before(line, " bytes stack frame", info->local_bytes);
            info->spill_bytes = number_before(line, " bytes spill stores", info->spill_bytes);
            info->registers = number_before(line, " registers", info->registers);
            info->static_shared_bytes = number_before(line, " bytes smem", info->static_shared_bytes);
        }
    }
}
