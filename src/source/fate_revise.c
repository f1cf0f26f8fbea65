/* The compiler's errors, as evidence of what is the host's and what the device needs. They are taken by their places,
 * not by their wording. */
#include "source/fate.h"

#include <stdlib.h>

static bool overlaps(span a, span b)
{
    return a.file == b.file && a.start < b.end && b.start < a.end;
}

static bool has_other_meanings(const host_code *host, const entity *entity, uint32_t number)
{
    const declaration *own = &host->declarations.items[number];
    for (size_t i = 0; i < entity->declarers.count; i++) {
        uint32_t other = entity->declarers.items[i];
        const declaration *declaration = &host->declarations.items[other];
        bool is_prototype = declaration->body == declaration->end && !(declaration->words & HAS_DEVICE);
        if (other != number && host->fates[other].is_wanted && host->fates[other].loss != LOSS_WHOLE && !is_prototype &&
            own->parent == NOWHERE)
            return true;
    }
    return false;
}

/* How much of its declaration to leave out for an error at this token. If device code would then find another
 * declaration under the same name, nothing is left out, unless this one is plainly the host's. */
static loss loss_for(const host_code *host, uint32_t at, const compiler_error *error)
{
    uint32_t number = host->holders[at];
    const declaration *declaration = &host->declarations.items[number];
    const fate *fate = &host->fates[number];
    const entity *entity = entity_at(host, declaration->name);
    if (fate->is_marked || fate->is_needed || declaration->kind == DECLARATION_FRAME)
        return LOSS_NONE;
    if (unit_is(&host->unit, declaration->first, "static_assert") && !error->lacks_a_name)
        return LOSS_NONE;
    bool in_body = at >= declaration->body && (declaration->kind != DECLARATION_CLASS || at <= declaration->close);
    if (in_body && declaration->kind == DECLARATION_FUNCTION && !fate->loss)
        return entity->is_called_by_device && !fate->has_host_body && !has_other_meanings(host, entity, number) &&
                       !error->lacks_a_name
                   ? LOSS_NONE
                   : LOSS_BODY;
    if (in_body && declaration->kind == DECLARATION_CLASS && !fate->loss)
        return LOSS_BODY;
    if (!entity || !entity->now.is_reached || !has_other_meanings(host, entity, number))
        return LOSS_WHOLE;
    if (declaration->kind == DECLARATION_FUNCTION)
        return fate->has_host_body || fate->loss ||
                       (entity->now.is_named_by_host && !(declaration->words & (HAS_DEVICE | HAS_CONSTEXPR)))
                   ? LOSS_WHOLE
                   : LOSS_NONE;
    return (declaration->words & HAS_ARGUMENTS && !in_body) || is_mutable_variable(declaration) ? LOSS_WHOLE
                                                                                                : LOSS_NONE;
}

/* The token on the line that an error is about: the use of `subject` that follows `earlier` others. If there is none,
 * it prefers a token in a body to one in a signature, since leaving out a body changes less. NOWHERE if the line has no
 * token. */
static uint32_t token_of(const host_code *host, span line, bytes subject, int earlier)
{
    const unit *unit = &host->unit;
    uint32_t found = NOWHERE;
    for (uint32_t at = 0; line.end > line.start && at < unit->tokens.count; at++) {
        if (!overlaps(unit_at(unit, at)->span, line))
            continue;
        const declaration *holder = &host->declarations.items[host->holders[at]];
        const fate *fate = &host->fates[host->holders[at]];
        bool was_left_out = host->has_left_out && (!fate->is_wanted || (fate->loss == LOSS_WHOLE));
        if (was_left_out || holder->kind == DECLARATION_FRAME)
            continue;
        if (subject.size > 0 && bytes_equal(unit_at(unit, at)->text, subject) &&
            !(host->has_left_out && fates_lose_token(host, at)) && earlier-- == 0)
            return at;
        const struct fate *known = found == NOWHERE ? NULL : &host->fates[host->holders[found]];
        if (!known || (known->is_marked && !fate->is_marked) ||
            (known == fate && at == holder->body + 1 && at + 1 < holder->end))
            found = at;
    }
    return found;
}

/* Headers often hold device functions that the program never uses and NVRTC cannot compile. This gives the declaration
 * that should lose its body for such an error: the function, or its class if the error is in the signature. Any real
 * use of it then still fails. NOWHERE if there is none. */
static uint32_t find_unsuited(const host_code *host, uint32_t at, const compiler_error *error)
{
    uint32_t number = host->holders[at];
    const declaration *function = &host->declarations.items[number];
    if (!host->has_left_out || error->is_syntax || error->origin.end > 0 || error->line.file == 0 ||
        function->kind != DECLARATION_FUNCTION || function->words & HAS_GLOBAL)
        return NOWHERE;
    number = at >= function->body ? number : function->parent;
    return number != NOWHERE && !host->fates[number].is_needed ? number : NOWHERE;
}

/* The declaration to blame for the error, and what it should lose. An error inside a template is first blamed on the
 * code that instantiated it. */
static uint32_t find_culprit(loss *loss, const host_code *host, const compiler_error *error)
{
    uint32_t at = token_of(host, error->origin, (bytes){0}, 0);
    *loss = at == NOWHERE ? LOSS_NONE : loss_for(host, at, error);
    if (*loss)
        return host->holders[at];
    at = token_of(host, error->line, error->marked, error->earlier);
    if (!unit_names(&host->unit, at) || !bytes_equal(unit_at(&host->unit, at)->text, error->marked))
        at = token_of(host, error->line, error->subject, 0); /* the mark was on a macro, or there is none */
    if (at == NOWHERE)
        return NOWHERE;
    *loss = loss_for(host, at, error);
    uint32_t unsuited = *loss || !host->fates[host->holders[at]].is_marked ? NOWHERE : find_unsuited(host, at, error);
    *loss = unsuited == NOWHERE ? *loss : LOSS_BODY;
    return unsuited == NOWHERE ? host->holders[at] : unsuited;
}

bool host_code_may_explain(const host_code *host, const compiler_error *error)
{
    loss loss;
    find_culprit(&loss, host, error);
    return loss != LOSS_NONE;
}

static bool restore(host_code *host, uint32_t number)
{
    fate *fate = &host->fates[number];
    const declaration *declaration = &host->declarations.items[number];
    if (fate->is_needed || is_mutable_variable(declaration))
        return false;
    return fate->is_needed = true;
}

/* Puts back the declarations of a name that the compiler lacks: device code reached it in a way that the tokens did not
 * show. Returns whether any was put back. */
static bool restore_named(host_code *host, bytes name, bool even_unwanted)
{
    const entity *entity = table_find(&host->entities, name);
    bool has_changed = false;
    for (size_t i = 0; entity && i < entity_declaration_count(entity); i++) {
        uint32_t number = entity_declaration(entity, i);
        const fate *fate = &host->fates[number];
        const declaration *declaration = &host->declarations.items[number];
        bool is_usable = declaration->kind == DECLARATION_FUNCTION && !deduces_its_result(host, declaration);
        bool is_missed = fate->loss == LOSS_WHOLE || (fate->loss && (!is_usable || even_unwanted));
        if (declaration->kind == DECLARATION_FUNCTION && entity->is_class &&
            entity->now.hollow_types + entity->now.lost_types > 0)
            continue; /* it is the class that is missed, and not its constructor */
        if (fate->is_wanted ? is_missed : even_unwanted && i < entity->declarers.count && !entity->is_kernel)
            has_changed |= restore(host, number);
    }
    return has_changed;
}

static bool restore_marked(host_code *host, const char *mark)
{
    char *end;
    span last = {.file = (uint32_t)strtoul(mark + strlen(HOST_CODE_MARK), &end, 10)};
    last.start = (uint32_t)strtoul(end + (*end == '_'), NULL, 10);
    bool has_changed = false;
    for (uint32_t i = 0; i < host->declarations.count; i++) {
        span span = unit_at(&host->unit, host->declarations.items[i].end - 1)->span;
        if (span.file == last.file && span.start == last.start && host->fates[i].is_wanted && host->fates[i].loss)
            has_changed |= restore(host, i);
    }
    return has_changed;
}

static bool restore_for(host_code *host, const compiler_error *error)
{
    const char *mark = memmem(error->text.data, error->text.size, HOST_CODE_MARK, strlen(HOST_CODE_MARK));
    if (mark)
        return restore_marked(host, mark);
    bool is_unplaced = error->line.end == 0 && error->origin.end == 0;
    bool has_changed = error->lacks_a_name && restore_named(host, error->subject, true);
    for (const char *at = error->text.data, *end = at + error->text.size; at < end; at++) {
        token word = lexer_peek(lexer_of_phrase((bytes){at, (size_t)(end - at)}));
        if (word.kind != TOKEN_NAME)
            continue;
        const entity *entity = table_find(&host->entities, word.text);
        has_changed |= restore_named(host, word.text, is_unplaced && entity && entity->members.count > 0);
        at = word.text.data + word.text.size - 1;
    }
    for (uint32_t at = 0; !has_changed && at < host->unit.tokens.count; at++)
        if (overlaps(unit_at(&host->unit, at)->span, error->line) && !fates_lose_token(host, at))
            has_changed |= restore_named(host, unit_at(&host->unit, at)->text, false);
    return has_changed;
}

bool host_code_revise(host_code *host, const compiler_error *errors, size_t count)
{
    bool has_changed = false;
    for (size_t i = 0; i < count; i++) {
        loss loss;
        uint32_t number = find_culprit(&loss, host, &errors[i]);
        fate *fate = loss ? &host->fates[number] : NULL;
        if (fate && loss > fate->blamed) {
            fate->blamed = loss;
            has_changed = true;
        }
    }
    return has_changed || (count > 0 && restore_for(host, errors));
}
