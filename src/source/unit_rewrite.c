/* From changes to a unit's tokens, to new texts for its files. */
#include "source/unit.h"

#include <stdlib.h>

typedef struct edit {
    span span;
    const char *text; /* NULL where the span must stay, whatever another reading of its file wants */
} edit;
typedef LIST(edit) edits;

static bool is_same_use(const unit_token *a, const unit_token *b)
{
    return a->is_expanded && b->is_expanded && memcmp(&a->span, &b->span, sizeof a->span) == 0;
}

/* The new text for one token or one use of a macro; NULL to keep it. A macro that gives both a kernel and its launcher
 * is replaced by the part of its expansion that stays. */
static kiln_status respell(const char **text, arena *arena, const unit_token *tokens, const char *const *instead,
                           size_t count)
{
    size_t changed = 0;
    bool is_doubtful = false;
    for (size_t i = 0; i < count; i++) {
        changed += instead[i] != NULL;
        is_doubtful |= (tokens[i].is_aside || tokens[i].is_guess) && !instead[i];
    }
    *text = count == 1 ? instead[0] : NULL;
    if (count == 1 || changed == 0 || is_doubtful)
        return KILN_OK;
    builder out = {.arena = arena};
    for (size_t i = 0; i < count; i++) {
        bytes word = instead[i] ? bytes_of(instead[i]) : tokens[i].text;
        bool continues_mark = i > 0 && !instead[i - 1] && !instead[i] && tokens[i].kind == TOKEN_MARK &&
                              tokens[i - 1].text.data + tokens[i - 1].text.size == word.data;
        if (word.size > 0)
            builder_format(&out, "%s%.*s", continues_mark ? "" : " ", BYTES_ARGS(word));
    }
    bytes spelt = bytes_of("");
    if (out.size > 0 || out.failed)
        TRY(builder_finish(&out, &spelt));
    *text = spelt.data;
    return KILN_OK;
}

static int rank(const edit *edit)
{
    return !edit->text ? 0 : *edit->text ? 1 : 2;
}

/* A file that is read twice may have several edits to one place. The one that keeps most of the text comes first, and
 * wins. */
static int compare_edits(const void *first, const void *second)
{
    const edit *a = first, *b = second;
    return a->span.start != b->span.start ? ORDER(a->span.start, b->span.start) : ORDER(rank(a), rank(b));
}

/* Writes `text` in the place of `old`, padded with spaces so that later tokens keep their lines and columns. Directives
 * among a macro's arguments are kept. */
static void write_edit(builder *out, bytes old, const char *text)
{
    size_t overlap = strlen(text);
    builder_string(out, text);
    builder_string(out, overlap >= old.size ? " " : "");
    lexer rest = lexer_of_phrase(old);
    rest.is_phrase = false;
    for (const char *at = old.data, *end = at + old.size; at < end;) {
        token next = lexer_next(&rest);
        const char *blank_end = next.kind == TOKEN_DIRECTIVE ? next.text.data : rest.at;
        for (; at < blank_end; at++) {
            overlap = *at == '\n' ? 0 : overlap;
            if (overlap > 0)
                overlap--;
            else
                builder_add(out, *at == '\n' || *at == '\t' ? at : " ", 1);
        }
        builder_add(out, at, (size_t)(rest.at - at));
        at = rest.at;
    }
}

static kiln_status apply_edits(bytes *text, arena *arena, edits list)
{
    builder out = {.arena = arena};
    size_t copied = 0;
    for (const edit *edit = list.items; edit < list.items + list.count; edit++) {
        if (edit->span.start < copied)
            continue;
        bytes old = {text->data + edit->span.start, edit->span.end - edit->span.start};
        builder_add(&out, text->data + copied, edit->span.start - copied);
        if (edit->text)
            write_edit(&out, old, edit->text);
        else
            builder_add(&out, old.data, old.size);
        copied = edit->span.end;
    }
    builder_add(&out, text->data + copied, text->size - copied);
    return builder_finish(&out, text);
}

kiln_status unit_rewrite(source *rewritten, arena *arena, const unit *unit, const char *const *instead)
{
    ARENA(scratch);
    edits *by_file;
    NEED(by_file = NEW(&scratch, edits, unit->source->files.count));
    const unit_token *tokens = unit->tokens.items;
    for (size_t at = 0, end; at < unit->tokens.count; at = end) {
        for (end = at + 1; end < unit->tokens.count && is_same_use(&tokens[at], &tokens[end]);)
            end++;
        edit edit = {tokens[at].span};
        TRY(respell(&edit.text, &scratch, tokens + at, instead + at, end - at));
        if (edit.text || unit->readings[edit.span.file] > 1)
            NEED(PUSH(&scratch, &by_file[edit.span.file], edit));
    }
    TRY(source_copy(rewritten, arena, unit->source));
    for (size_t i = 0; i < rewritten->files.count; i++) {
        if (by_file[i].count == 0)
            continue;
        if (unit->readings[i] > 1)
            qsort(by_file[i].items, by_file[i].count, sizeof(edit), compare_edits);
        TRY(apply_edits(&rewritten->files.items[i].text, arena, by_file[i]));
    }
    return KILN_OK;
}
