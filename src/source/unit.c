#include "source/unit.h"

#include "source/condition.h"
#include "source/include.h"

/* The work allowed, in tokens read or expanded. */
enum { BASE_STEPS = 1 << 22, STEPS_FOR_A_BYTE = 8 };
enum { DEEPEST_INCLUDE = 200, MOST_DEFINITIONS = 8, LONGEST_TABLE_ROW = 64 };

typedef struct conditional {
    bool is_skipped, is_settled; /* this branch is not taken; an earlier one surely was */
    bool is_aside;
    unsigned branch; /* a number for the innermost undecided branch, or 0 */
    size_t depth;    /* of the brackets at its #if */
} conditional;

typedef struct preprocessor {
    unit *unit;
    arena *arena;
    LIST(conditional) conditionals; /* the first stands for the whole source */
    LIST(uint32_t) brackets;        /* those that are open */
    struct header_state {
        bool is_once;
        bytes guard;
    } * headers;
    unsigned branches; /* the undecided ones so far */
    unsigned numbers;  /* the latest tokens that are numbers, commas and minus signs */
    ptrdiff_t steps;
    int depth;
} preprocessor;

typedef struct open_file {
    uint32_t index;
    const source_file *file;
    lexer rest;
    size_t outer; /* the conditionals that were open before it */
    token first;
    bytes guard; /* while its first line is an #ifndef that is still open */
} open_file;

static conditional *current(preprocessor *pp)
{
    return &pp->conditionals.items[pp->conditionals.count - 1];
}

static span span_of(const open_file *in, const char *start)
{
    const char *text = in->file->text.data;
    return (span){in->index, (uint32_t)(start - text), (uint32_t)(in->rest.at - text)};
}

/* A long table of numbers becomes one token, and so takes no memory. */
static bool extends_table(preprocessor *pp, unit_token token)
{
    bool is_of_a_table = !token.is_expanded && (token.kind == TOKEN_NUMBER || token.mark == ',' || token.mark == '-');
    pp->numbers = is_of_a_table ? pp->numbers + 1 : 0;
    if (pp->numbers <= LONGEST_TABLE_ROW)
        return false;
    pp->unit->tokens.items[pp->unit->tokens.count - 1].span.end = token.span.end;
    return true;
}

/* Marks the last four tokens if they are `_Pragma("pack(...)")`. */
static void note_packing(unit *unit)
{
    uint32_t first = (uint32_t)unit->tokens.count - 4;
    if (token_is(lexer_peek(unit_pragma(unit, first)), "pack"))
        for (uint32_t at = first; at < unit->tokens.count; at++)
            unit->tokens.items[at].is_packing = true;
}

static kiln_status emit(preprocessor *pp, token token, unit_token made)
{
    unit *unit = pp->unit;
    made.text = token.text;
    made.kind = token.kind;
    made.spaced = token.spaced;
    made.is_doubtful |= current(pp)->branch > 0;
    made.is_aside |= current(pp)->is_aside;
    if (token.kind == TOKEN_MARK && token.text.size == 1 && !made.is_aside)
        made.mark = token.text.data[0];
    if (extends_table(pp, made))
        return KILN_OK;
    if (made.mark && strchr("([{", made.mark))
        NEED(PUSH(pp->arena, &pp->brackets, (uint32_t)unit->tokens.count));
    else if (made.mark && strchr(")]}", made.mark) && pp->brackets.count > 0)
        unit->tokens.items[pp->brackets.items[--pp->brackets.count]].partner = (uint32_t)unit->tokens.count;
    NEED(PUSH(pp->arena, &unit->tokens, made));
    if (made.mark == ')')
        note_packing(unit);
    pp->steps = unit->tokens.count < UNIT_MOST_TOKENS ? pp->steps : -1;
    return KILN_OK;
}

static kiln_status add_event(preprocessor *pp, unit_event event)
{
    event.position = (uint32_t)pp->unit->tokens.count;
    NEED(PUSH(pp->arena, &pp->unit->events, event));
    return KILN_OK;
}

/* Whether the name looks like `GRID_H_`. Position alone cannot tell, since a file may also open with `#ifndef WIDTH`
 * and a default. */
static bool is_named_like_a_guard(bytes name)
{
    while (name.size > 0 && name.data[name.size - 1] == '_')
        name.size--;
    const char *last = memrchr(name.data, '_', name.size);
    return last && word_is_among((bytes){last, (size_t)(name.data + name.size - last)},
                                 " _H _h _HH _HPP _hpp _CU _CUH _cuh _INCLUDED ");
}

/* For `#ifndef NAME`: whether the next line defines NAME just as a system header would, so that it does not matter if
 * one already has. That holds for an include guard, a macro with no value, and MIN and MAX. */
static bool only_guards(const open_file *in, bytes name)
{
    token next = lexer_peek(in->rest);
    if (next.kind != TOKEN_DIRECTIVE)
        return false;
    lexer line = lexer_of_directive(next);
    if (!token_is(lexer_next(&line), "define") || !bytes_equal(lexer_next(&line).text, name))
        return false;
    next = lexer_next(&line);
    bool takes_arguments = token_is(next, "(") && !next.spaced;
    if (takes_arguments)
        return word_is_among(name, " MIN MAX min max ");
    return next.kind == TOKEN_END || (in->guard.data == name.data && is_named_like_a_guard(name));
}

static kiln_status add_queries(preprocessor *pp, span span, tokens names, truth truth)
{
    for (size_t i = 0; i < names.count; i++) {
        bytes name = names.items[i].text;
        const macro *macro = table_find(&pp->unit->macros.by_name, name);
        if (macro && !macro->branch)
            continue;
        NEED(name.data = arena_copy(pp->arena, name.data, name.size));
        TRY(add_event(pp, (unit_event){EVENT_QUERY, .span = span, name, truth == TRUTH_UNDECIDED}));
    }
    return KILN_OK;
}

static kiln_status evaluate(truth *truth, preprocessor *pp, const open_file *in, token name, lexer rest)
{
    ARENA(scratch);
    macros *macros = &pp->unit->macros;
    token subject = lexer_peek(rest);
    tokens names = {0};
    *truth = TRUTH_TRUE;
    if (token_is(name, "else"))
        return KILN_OK;
    if (word_is_among(name.text, " if elif ")) {
        expansion expansion = {macros, &scratch, &scratch, pp->steps};
        TRY(condition_evaluate(truth, &names, &expansion, rest));
        pp->steps = expansion.steps;
    } else {
        *truth = condition_is_defined(macros, subject.text);
        names = (tokens){&subject, 1};
    }
    if (token_is(name, "ifndef") && *truth != TRUTH_TRUE && !table_find(&macros->by_name, subject.text) &&
        only_guards(in, subject.text)) {
        *truth = TRUTH_TRUE;
        return KILN_OK;
    }
    if (*truth != TRUTH_UNDECIDED && word_is_among(name.text, " ifndef elifndef "))
        *truth = *truth == TRUTH_TRUE ? TRUTH_FALSE : TRUTH_TRUE;
    return add_queries(pp, span_of(in, name.text.data), names, *truth);
}

/* If one branch leaves a bracket open, as when two signatures share a body, the later branches are marked as asides, so
 * that brackets still match. */
static kiln_status enter_branch(preprocessor *pp, const open_file *in, token name, lexer rest)
{
    conditional *branch = current(pp), *outer = branch - 1;
    truth truth = TRUTH_FALSE;
    bool follows_undecided = branch->branch != outer->branch;
    if (!outer->is_skipped && !branch->is_settled)
        TRY(evaluate(&truth, pp, in, name, rest));
    branch->is_skipped = truth == TRUTH_FALSE;
    branch->is_settled |= truth == TRUTH_TRUE;
    branch->is_aside |= pp->brackets.count != branch->depth;
    if (truth == TRUTH_UNDECIDED || follows_undecided)
        branch->branch = ++pp->branches;
    return KILN_OK;
}

/* Applies a #define or #undef. In an undecided branch, the macro's earlier definitions stay possible too. */
static kiln_status change_macro(preprocessor *pp, lexer rest, bool defines)
{
    macro *macro;
    TRY(macros_enter(&macro, &pp->unit->macros, lexer_peek(rest).text));
    unsigned branch = current(pp)->branch;
    size_t *count = &macro->definitions.count;
    if (branch == 0)
        *count = 0;
    else if (*count > 0 && (macro->branch == branch || *count == MOST_DEFINITIONS))
        --*count;
    if (defines)
        TRY(macros_add_directive(&pp->unit->macros, rest));
    macro->chosen = *count > 0 ? *count - 1 : 0;
    macro->branch = branch;
    return branch > 0 ? add_event(pp, (unit_event){EVENT_DEFINE, .name = macro->name}) : KILN_OK;
}

static kiln_status push_or_pop_macro(preprocessor *pp, bytes name, bool pops)
{
    macro *macro = table_find(&pp->unit->macros.by_name, name), *saved;
    if (pops && macro && macro->pushed)
        *macro = *macro->pushed;
    if (pops)
        return KILN_OK;
    bool is_known = macro != NULL;
    TRY(macros_enter(&macro, &pp->unit->macros, name));
    macro->branch = is_known ? macro->branch : ++pp->branches; /* a system header may have defined it */
    NEED(saved = NEW(pp->arena, struct macro, 1));
    *saved = *macro;
    memset(&saved->definitions, 0, sizeof saved->definitions);
    for (size_t i = 0; i < macro->definitions.count; i++)
        NEED(PUSH(pp->arena, &saved->definitions, macro->definitions.items[i]));
    macro->pushed = saved;
    return KILN_OK;
}

static kiln_status read_file(preprocessor *pp, uint32_t index);

static kiln_status follow_include(preprocessor *pp, source_include include, span span)
{
    if (include.file != SOURCE_NOT_THE_USERS)
        return read_file(pp, include.file);
    return add_event(pp, (unit_event){EVENT_INCLUDE, .span = span, include_name(include), current(pp)->branch > 0});
}

static kiln_status read_include(preprocessor *pp, const open_file *in, token line, lexer operand)
{
    ARENA(scratch);
    bytes spelling = lexer_header_name(&operand);
    if (spelling.size == 0) {
        expansion expansion = {&pp->unit->macros, &scratch, &scratch, pp->steps};
        tokens written = {0}, expanded = {0};
        builder text = {.arena = &scratch};
        TRY(lexer_collect(&written, &scratch, operand));
        TRY(expansion_run(&expanded, &expansion, written));
        tokens_spell(&text, expanded.items, expanded.count);
        TRY(builder_finish(&text, &spelling));
        pp->steps = expansion.steps;
    }
    for (size_t i = 0; i < in->file->includes.count; i++)
        if (bytes_is(spelling, in->file->includes.items[i].spelling))
            return follow_include(pp, in->file->includes.items[i], span_of(in, line.text.data));
    return KILN_OK;
}

static kiln_status read_directive(preprocessor *pp, open_file *in, token line)
{
    lexer rest = lexer_of_directive(line);
    token name = lexer_next(&rest), subject = lexer_peek(rest);
    size_t open = pp->conditionals.count - in->outer;
    pp->numbers = 0;
    if (word_is_among(name.text, " if ifdef ifndef ")) {
        if (line.text.data == in->first.text.data && token_is(name, "ifndef"))
            in->guard = subject.text;
        conditional inner = {.is_aside = current(pp)->is_aside, current(pp)->branch, pp->brackets.count};
        NEED(PUSH(pp->arena, &pp->conditionals, inner));
        TRY(add_event(pp, (unit_event){EVENT_IF}));
        return enter_branch(pp, in, name, rest);
    }
    if (open > 0 && word_is_among(name.text, " else elif elifdef elifndef endif ")) {
        bool ends = token_is(name, "endif");
        if (open == 1 && ends && lexer_peek(in->rest).kind == TOKEN_END)
            pp->headers[in->index].guard = in->guard;
        in->guard = open == 1 ? (bytes){0} : in->guard;
        pp->conditionals.count -= ends;
        return ends ? add_event(pp, (unit_event){EVENT_ENDIF}) : enter_branch(pp, in, name, rest);
    }
    if (current(pp)->is_skipped)
        return KILN_OK;
    if (word_is_among(name.text, " define undef "))
        return change_macro(pp, rest, token_is(name, "define"));
    if (directive_includes(name))
        return read_include(pp, in, line, rest);
    if (!token_is(name, "pragma"))
        return KILN_OK;
    if (lexer_stacked_macro(rest).size > 0)
        return push_or_pop_macro(pp, lexer_stacked_macro(rest), token_is(subject, "pop_macro"));
    pp->headers[in->index].is_once |= token_is(subject, "once");
    if (token_is(subject, "pack"))
        return emit(pp, line, (unit_token){.span = span_of(in, line.text.data), .is_aside = true, .is_packing = true});
    if (word_is_among(subject.text, " unroll nounroll omp acc ivdep simd nv_exec_check_disable hd_warning_disable "))
        return emit(pp, line, (unit_token){.span = span_of(in, line.text.data)});
    return KILN_OK;
}

/* The next token that is neither a directive nor skipped. */
static kiln_status next_token(token *token, preprocessor *pp, open_file *in)
{
    while ((*token = lexer_next(&in->rest)).kind != TOKEN_END && --pp->steps >= 0) {
        if (token->kind == TOKEN_DIRECTIVE)
            TRY(read_directive(pp, in, *token));
        else if (!current(pp)->is_skipped)
            return KILN_OK;
    }
    token->kind = TOKEN_END;
    return KILN_OK;
}

static bool ends_in_a_call(const preprocessor *pp, tokens list)
{
    const macro *macro = list.count ? table_find(&pp->unit->macros.by_name, list.items[list.count - 1].text) : NULL;
    return macro && macro->definitions.count > 0 && macro->definitions.items[macro->chosen].takes_arguments;
}

static kiln_status take_arguments(tokens *use, arena *arena, preprocessor *pp, open_file *in)
{
    int depth = 0;
    do {
        token token;
        TRY(next_token(&token, pp, in));
        if (token.kind == TOKEN_END)
            break;
        depth += token_is(token, "(") - token_is(token, ")");
        NEED(PUSH(arena, use, token));
    } while (depth > 0);
    return KILN_OK;
}

static bool is_within(const preprocessor *pp, unsigned branch)
{
    enum { MOST_LEVELS = 64 };
    for (size_t i = 0; i < MIN(pp->conditionals.count, MOST_LEVELS); i++)
        if (pp->conditionals.items[i].branch == branch)
            return true;
    return false;
}

/* A macro with several possible definitions is expanded by the last. This emits the names in the others as asides, so
 * that what they name is kept. */
static kiln_status emit_alternatives(preprocessor *pp, expansion *used, unit_token *made)
{
    expansion other = {&pp->unit->macros, used->lists, used->texts, used->steps};
    tokens names = {0};
    for (size_t i = 0; i < used->consulted.count; i++) {
        const macro *macro = used->consulted.items[i];
        if (macro->branch > 0)
            TRY(add_event(pp, (unit_event){EVENT_USE, .name = macro->name}));
        made->is_doubtful |= macro->branch > 0;
        made->is_guess |= !is_within(pp, macro->branch);
        for (size_t k = 0; k < macro->chosen; k++)
            TRY(expansion_run(&names, &other, macro->definitions.items[k].body));
    }
    unit_token aside = *made;
    aside.is_aside = true;
    for (size_t i = 0; i < names.count; i++)
        if (names.items[i].kind == TOKEN_NAME)
            TRY(emit(pp, names.items[i], aside));
    used->steps = other.steps;
    return KILN_OK;
}

static kiln_status read_macro_use(preprocessor *pp, open_file *in, token name)
{
    ARENA(scratch);
    expansion expansion = {&pp->unit->macros, &scratch, pp->arena, pp->steps};
    tokens use = {0}, expanded = {0};
    NEED(PUSH(&scratch, &use, name));
    for (;;) {
        expanded.count = 0;
        TRY(expansion_run(&expanded, &expansion, use));
        if (expansion.steps < 0 || !ends_in_a_call(pp, expanded) || !token_is(lexer_peek(in->rest), "("))
            break;
        TRY(take_arguments(&use, &scratch, pp, in));
    }
    unit_token made = {.span = span_of(in, name.text.data), .is_expanded = true};
    TRY(emit_alternatives(pp, &expansion, &made));
    pp->steps = MIN(pp->steps, expansion.steps);
    for (size_t i = 0; i < expanded.count; i++)
        TRY(emit(pp, expanded.items[i], made));
    return KILN_OK;
}

static kiln_status read_file(preprocessor *pp, uint32_t index)
{
    const struct header_state *header = &pp->headers[index];
    if (header->is_once || (header->guard.size > 0 && table_find(&pp->unit->macros.by_name, header->guard) &&
                            condition_is_defined(&pp->unit->macros, header->guard) != TRUTH_FALSE))
        return KILN_OK;
    const source_file *file = &pp->unit->source->files.items[index];
    open_file in = {index, file, lexer_of_file(file->text), pp->conditionals.count};
    in.first = lexer_peek(in.rest);
    pp->unit->readings[index]++;
    pp->steps = ++pp->depth < DEEPEST_INCLUDE ? pp->steps - (ptrdiff_t)(file->text.size / 16) : -1;
    for (;;) {
        token token;
        TRY(next_token(&token, pp, &in));
        if (token.kind == TOKEN_END)
            break;
        const macro *macro = token.kind == TOKEN_NAME ? table_find(&pp->unit->macros.by_name, token.text) : NULL;
        TRY(macro && macro->definitions.count > 0
                ? read_macro_use(pp, &in, token)
                : emit(pp, token, (unit_token){.span = span_of(&in, token.text.data)}));
    }
    pp->conditionals.count = in.outer;
    pp->numbers = 0;
    pp->depth--;
    return KILN_OK;
}

static kiln_status predefine(preprocessor *pp, const char *define)
{
    if (strchr(define, '='))
        return macros_add_define(&pp->unit->macros, define);
    macro *unknown;
    TRY(macros_enter(&unknown, &pp->unit->macros, bytes_of(define)));
    unknown->branch = ++pp->branches;
    return KILN_OK;
}

kiln_status unit_read(unit *unit, arena *arena, const source *source, strings defines)
{
    *unit = (struct unit){source, .macros = {arena}};
    preprocessor pp = {unit, arena, .steps = BASE_STEPS};
    NEED(unit->readings = NEW(arena, uint32_t, source->files.count));
    NEED(pp.headers = NEW(arena, struct header_state, source->files.count));
    NEED(PUSH(arena, &pp.conditionals, (conditional){0}));
    for (size_t i = 0; i < source->files.count; i++)
        pp.steps += (ptrdiff_t)source->files.items[i].text.size * STEPS_FOR_A_BYTE;
    for (size_t i = 0; i < defines.count; i++)
        TRY(predefine(&pp, defines.items[i]));
    for (size_t i = 0; i < source->preincludes.count; i++)
        TRY(follow_include(&pp, source->preincludes.items[i], (span){0}));
    TRY(read_file(&pp, 0));
    while (pp.brackets.count > 0)
        unit->tokens.items[pp.brackets.items[--pp.brackets.count]].partner = (uint32_t)unit->tokens.count;
    unit->is_cut_short = pp.steps < 0;
    return KILN_OK;
}
