#include "source/instance.h"

#include "source/fate.h"

enum { DEEPEST_CALL = 6, LONGEST_VALUE = 512, STEPS_FOR_A_TOKEN = 16, BASE_STEPS = 1 << 20 };

/* A function's parameter or local name. Its value is NULL where it is no constant that is written out. */
typedef struct local_name {
    bytes name;
    const char *value;
    const struct local_name *outer;
} local_name;

typedef struct lister {
    arena *arena, *scratch;
    const host_code *host;
    strings *instances;
    table listed, followed; /* instances, and calls of the host's templates */
    ptrdiff_t steps;
} lister;

static kiln_status bind(const local_name **scope, lister *lister, uint32_t at, const char *value)
{
    local_name *made;
    NEED(made = NEW(lister->scratch, local_name, 1));
    *made = (local_name){unit_at(&lister->host->unit, at)->text, value, *scope};
    *scope = made;
    return KILN_OK;
}

/* Tracks block scopes. An opening brace is pushed as if it were a local name, and a closing one pops everything back to
 * it. */
static kiln_status follow_brace(const local_name **scope, lister *lister, uint32_t at)
{
    const unit *unit = &lister->host->unit;
    if (unit_marks(unit, at, "{"))
        return bind(scope, lister, at, NULL);
    for (bool is_closed = !unit_marks(unit, at, "}"); *scope && !is_closed; *scope = (*scope)->outer)
        is_closed = bytes_is((*scope)->name, "{");
    return KILN_OK;
}

/* The tokens with each local name's value in its place, or NULL. */
static kiln_status spell(const char **text, lister *lister, const local_name *scope, uint32_t first, uint32_t end)
{
    const unit *unit = &lister->host->unit;
    builder out = {.arena = lister->scratch};
    *text = NULL;
    for (uint32_t at = first; at < end; at++) {
        const local_name *local = unit_names(unit, at) && !unit_is(unit, at - 1, "::") ? scope : NULL;
        for (; local && !bytes_equal(local->name, unit_at(unit, at)->text); lister->steps--)
            local = local->outer;
        if ((local && !local->value) || unit_at(unit, at)->is_guess || out.size > LONGEST_VALUE)
            return KILN_OK;
        if (unit_at(unit, at)->is_aside)
            continue;
        bool is_word = unit_at(unit, at)->kind != TOKEN_MARK && unit_at(unit, at - 1)->kind != TOKEN_MARK;
        builder_string(&out, at > first && (is_word || unit_marks(unit, at - 1, ",")) ? " " : "");
        builder_format(&out, "%.*s", BYTES_ARGS(local ? bytes_of(local->value) : unit_at(unit, at)->text));
    }
    bytes spelt;
    TRY(builder_finish(&out, &spelt));
    *text = spelt.size > 0 ? spelt.data : NULL;
    return KILN_OK;
}

/* The comma that ends a template's argument or parameter, or `end`. */
static uint32_t end_of_item(const unit *unit, uint32_t at, uint32_t end)
{
    for (bool are_comparisons = false; at < end && !unit_marks(unit, at, ",;");)
        at = unit_skip_item(unit, at, &are_comparisons);
    return MIN(at, end);
}

/* A name is declared here where a type comes before it. */
static kiln_status read_local(const local_name **scope, lister *lister, uint32_t at, uint32_t end)
{
    const unit *unit = &lister->host->unit;
    bool follows_type = unit_names(unit, at - 1) && !unit_is_among(unit, at - 1, " return else case new const ");
    if (!follows_type || unit_is_among(unit, at, " int long short char double ") || !unit_marks(unit, at + 1, "=;,)"))
        return KILN_OK;
    bool is_constant = false;
    uint32_t start = at;
    for (; at - start < 8 && start > 0 && !unit_marks(unit, start - 1, ";{}(,"); start--)
        is_constant |= unit_is_among(unit, start - 1, " const constexpr using ");
    const char *value = NULL;
    if (unit_is(unit, start, "typedef"))
        TRY(spell(&value, lister, *scope, start + 1, at));
    else if (is_constant && unit_marks(unit, at + 1, "=") && !unit_marks(unit, start - 1, "(,")) {
        uint32_t last = end_of_item(unit, at + 2, end);
        TRY(spell(&value, lister, *scope, at + 2, last));
        if (value && last > at + 3 && !unit_is(unit, start, "using"))
            NEED(value = arena_format(lister->scratch, "(%s)", value));
    }
    return bind(scope, lister, at, value);
}

/* Binds a function template's parameters to the arguments that open at `given`, or to their defaults. */
static kiln_status bind_parameters(const local_name **scope, lister *lister, const declaration *function,
                                   const local_name *caller, uint32_t given)
{
    const unit *unit = &lister->host->unit;
    uint32_t end = unit_is(unit, function->first, "template") ? unit_skip_arguments(unit, function->first + 1) : 0;
    uint32_t given_end = given == NOWHERE ? 0 : unit_skip_arguments(unit, given);
    for (uint32_t at = function->first + 2; at + 1 < end;) {
        uint32_t last = end_of_item(unit, at, end - 1), name = at;
        while (name + 1 < last && !unit_marks(unit, name + 1, "="))
            name++;
        const char *value = NULL;
        if (given != NOWHERE && given + 2 < given_end) {
            uint32_t first = given + 1;
            given = end_of_item(unit, first, given_end - 1);
            TRY(spell(&value, lister, caller, first, given));
        } else if (given != NOWHERE && name + 2 < last)
            TRY(spell(&value, lister, *scope, name + 2, last));
        TRY(bind(scope, lister, name, value));
        at = last + 1;
    }
    return KILN_OK;
}

static kiln_status read_function(lister *lister, const declaration *function, const local_name *scope, int depth);

static kiln_status read_mention(lister *lister, const entity *entity, const local_name *scope, uint32_t at, int depth)
{
    const host_code *host = lister->host;
    const char *text;
    uint32_t after = unit_skip_arguments(&host->unit, at + 1);
    bool is_kernel = entity->is_kernel && !unit_marks(&host->unit, after, "("); /* a launcher may have its name */
    table *seen = is_kernel ? &lister->listed : &lister->followed;
    TRY(spell(&text, lister, scope, at, after));
    if (!text || table_find(seen, bytes_of(text)))
        return KILN_OK;
    NEED(table_put(seen, lister->scratch, bytes_of(text), lister));
    if (is_kernel)
        return lister->instances->count < INSTANCES_MOST
                   ? strings_add(lister->instances, lister->arena, KILN_LIST(text))
                   : KILN_OK;
    for (size_t i = 0; depth < DEEPEST_CALL && i < entity->declarers.count; i++) {
        const declaration *callee = &host->declarations.items[entity->declarers.items[i]];
        const local_name *inner = NULL;
        if (callee->kind != DECLARATION_FUNCTION || callee->words & (HAS_DEVICE | HAS_GLOBAL))
            continue;
        TRY(bind_parameters(&inner, lister, callee, scope, at + 1));
        TRY(read_function(lister, callee, inner, depth + 1));
    }
    return KILN_OK;
}

static kiln_status read_function(lister *lister, const declaration *function, const local_name *scope, int depth)
{
    const unit *unit = &lister->host->unit;
    for (uint32_t at = function->name; at < function->end && --lister->steps > 0; at++) {
        TRY(follow_brace(&scope, lister, at));
        if (!unit_names(unit, at) || follows_an_object(unit, at))
            continue;
        const entity *entity = entity_at(lister->host, at);
        if (entity && unit_marks(unit, at + 1, "<") && !unit_launches(unit, at + 1))
            TRY(read_mention(lister, entity, scope, at, depth));
        else
            TRY(read_local(&scope, lister, at, function->end));
    }
    return KILN_OK;
}

static bool is_plain_constant(const unit *unit, const declaration *variable)
{
    return variable->kind == DECLARATION_VARIABLE && variable->parent == NOWHERE &&
           variable->words & (HAS_CONST | HAS_CONSTEXPR) && !(variable->words & HAS_TEMPLATE) &&
           !unit_marks(unit, variable->end - 2, "}");
}

kiln_status instances_list(strings *instances, arena *arena, const host_code *host)
{
    ARENA(scratch);
    const declaration *first = host->declarations.items, *end = first + host->declarations.count;
    *instances = (strings){0};
    for (const declaration *kernel = first; kernel < end; kernel++)
        if (kernel->words & HAS_GLOBAL && kernel->body < kernel->end && !(kernel->words & HAS_TEMPLATE))
            return KILN_OK;
    lister lister = {arena, &scratch, host, instances,
                     .steps = BASE_STEPS + (ptrdiff_t)host->unit.tokens.count * STEPS_FOR_A_TOKEN};
    const local_name *constants = NULL; /* of the open namespaces, since an instance is named from outside them */
    for (const declaration *function = first; function < end && lister.steps > 0; function++) {
        if (function->kind == DECLARATION_FRAME)
            TRY(follow_brace(&constants, &lister, function->end - 1));
        else if (constants && is_plain_constant(&host->unit, function))
            TRY(read_local(&constants, &lister, function->name, function->end));
        if (function->kind != DECLARATION_FUNCTION || function->words & (HAS_DEVICE | HAS_GLOBAL))
            continue;
        const local_name *scope = constants;
        if (function->parent != NOWHERE)
            TRY(bind_parameters(&scope, &lister, &first[function->parent], NULL, NOWHERE));
        TRY(bind_parameters(&scope, &lister, function, NULL, NOWHERE));
        TRY(read_function(&lister, function, scope, 0));
    }
    return KILN_OK;
}
