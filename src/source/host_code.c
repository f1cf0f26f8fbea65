/* Lists what each name stands for, and follows the names from the device's code. */
#include "source/fate.h"

static kiln_status enter(entity **entity, host_code *host, uint32_t at)
{
    *entity = entity_at(host, at);
    if (!*entity)
        NEED((*entity = NEW(host->arena, struct entity, 1)) &&
             table_put(&host->entities, host->arena, unit_at(&host->unit, at)->text, *entity));
    return KILN_OK;
}

static kiln_status list_names(host_code *host, uint32_t number)
{
    const declaration *declaration = &host->declarations.items[number];
    const entity *owner = entity_at(host, declaration->owner);
    bool is_member = declaration->parent != NOWHERE || (owner && owner->is_class);
    for (size_t i = declaration->name == NOWHERE; i <= declaration->others.count; i++) {
        entity *entity;
        TRY(enter(&entity, host, declared_name(declaration, i)));
        declaration_numbers *list = is_member ? &entity->members : &entity->declarers;
        NEED(PUSH(host->arena, list, number));
        entity->types += defines_a_type(&host->unit, declaration);
        entity->imports += unit_is(&host->unit, declaration->first, "using") &&
                           unit_is(&host->unit, declaration->first + 1, "std") &&
                           declaration->name == declaration->first + 3;
        entity->is_class |= declaration->kind == DECLARATION_CLASS;
        entity->is_kernel |= declaration->words & HAS_GLOBAL && !is_member;
        entity->is_virtual |= (declaration->words & HAS_VIRTUAL) != 0;
        entity->has_primary |= !(declaration->words & HAS_ARGUMENTS) && declaration->owner == NOWHERE;
    }
    return KILN_OK;
}

static void read_words(host_code *host, uint32_t number)
{
    const unit *unit = &host->unit;
    const declaration *declaration = &host->declarations.items[number];
    fate *fate = &host->fates[number];
    unsigned words = declaration->words;
    fate->in_template =
        words & HAS_TEMPLATE || (declaration->parent != NOWHERE && host->fates[declaration->parent].in_template);
    fate->is_marked = words & HAS_GLOBAL || (words & (HAS_DEVICE | HAS_HOST)) == HAS_DEVICE;
    host->has_device_code |= (words & (HAS_GLOBAL | HAS_DEVICE)) != 0;
    for (uint32_t at = declaration->first; at < declaration->end; at++) {
        host->holders[at] = number;
        /* A bracket that is not closed takes in all that follows. */
        fate->is_marked |= unit_marks(unit, at, "([{") && unit_at(unit, at)->partner == unit->tokens.count &&
                           declaration->kind != DECLARATION_FRAME;
    }
    host->fills_a_library |=
        declaration->kind == DECLARATION_FRAME &&
        unit_is_among(unit, declaration->first + 1, " std cuda cub thrust cooperative_groups nvcuda ");
    if (unit_is(unit, declaration->end - 2, "std") && unit_is(unit, declaration->end - 3, "namespace")) {
        host->uses_std |= declaration->kind == DECLARATION_STATEMENT;
        host->fills_std |= declaration->kind == DECLARATION_FRAME;
    }
}

static kiln_status follow(host_code *host, uint32_t at, uint32_t follower)
{
    entity *entity = entity_at(host, at);
    if (entity && entity->is_class)
        NEED(PUSH(host->arena, &entity->followers, follower));
    return KILN_OK;
}

/* Makes the declaration wanted whenever a class that it belongs with is. That is its own class, and the classes of its
 * parameters, by which a system header's template may find it. */
static kiln_status list_followers(host_code *host, uint32_t number)
{
    const declaration *declaration = &host->declarations.items[number];
    TRY(follow(host, declaration->owner, number));
    if (host->includes_templates && declaration->kind == DECLARATION_FUNCTION && declaration->owner == NOWHERE &&
        declaration->parent == NOWHERE && !host->fates[number].has_host_body &&
        !entity_at(host, declaration->name)->is_kernel)
        for (uint32_t at = declaration->name + 1; at < declaration->body; at++)
            TRY(follow(host, at, number));
    return KILN_OK;
}

static void note_device_calls(host_code *host, const declaration *function)
{
    const unit *unit = &host->unit;
    for (uint32_t at = function->body; at < function->end; at++) {
        entity *entity = unit_marks(unit, at + 1, "(") ? entity_at(host, at) : NULL;
        if (entity && entity->members.count == 0 && !follows_an_object(unit, at) && !unit_is(unit, at - 1, "::") &&
            !unit_at(unit, at)->is_doubtful)
            entity->is_called_by_device = true;
    }
}

static void note_scopes(host_code *host)
{
    for (uint32_t at = 0; at < host->unit.tokens.count; at++) {
        entity *entity = unit_is(&host->unit, at + 1, "::") ? entity_at(host, at) : NULL;
        const declaration *holder = &host->declarations.items[host->holders[at]];
        if (entity && at != holder->owner &&
            (holder->kind != DECLARATION_FUNCTION || holder->words & (HAS_DEVICE | HAS_GLOBAL)))
            entity->is_named_as_scope = true;
    }
}

/* nvcc works out a `const double` from others. NVRTC does so only where they are `constexpr`. */
static void fold_constant(host_code *host, const declaration *variable, fate *fate)
{
    const unit *unit = &host->unit;
    bool is_constant = variable->words & (HAS_CONST | HAS_CONSTEXPR) && !(variable->words & HAS_DEVICE) &&
                       variable->body < variable->end && !is_data_member(variable);
    for (uint32_t at = variable->body; at < variable->end; at++) {
        const entity *entity = entity_at(host, at);
        bool is_users = entity && entity->declarers.count > 0;
        if (is_users && &host->fates[entity->declarers.items[entity->declarers.count - 1]] == fate) {
            host->derives_constants |= !unit_marks(unit, at + 1, "=[");
            continue;
        }
        host->derives_constants |= is_users && host->fates[entity->declarers.items[0]].is_folded;
        if (unit_names(unit, at) && !unit_marks(unit, at + 1, "=") &&
            !(is_users && (entity->is_constant || entity->types)))
            is_constant &=
                !is_users && (!unit_marks(unit, at + 1, "(") || unit_is_among(unit, at, " float double int sizeof "));
    }
    for (size_t i = 0; is_constant && i <= variable->others.count; i++)
        entity_at(host, declared_name(variable, i))->is_constant = true;
    for (uint32_t at = variable->first; at < variable->name && is_constant; at++) {
        const entity *type = entity_at(host, at);
        fate->is_folded |=
            unit_is_among(unit, at, " float double auto ") || (type && type->types > 0 && !type->is_class);
        is_constant &= !unit_marks(unit, at, "*&<");
    }
    fate->is_folded &= is_constant && !(variable->words & HAS_CONSTEXPR);
}

kiln_status host_code_read(host_code *host, arena *arena, const unit *unit)
{
    *host = (host_code){arena, *unit};
    if (host->unit.is_cut_short)
        host->unit.tokens.count = host->unit.events.count = 0;
    TRY(declarations_read(&host->declarations, arena, &host->unit));
    uint32_t count = (uint32_t)host->declarations.count;
    NEED(host->fates = NEW(arena, fate, count + 1));
    NEED(host->holders = NEW(arena, uint32_t, host->unit.tokens.count + 1));
    for (size_t i = 0; i < host->unit.events.count; i++) {
        const unit_event *event = &host->unit.events.items[i];
        host->includes_templates |= event->kind == EVENT_INCLUDE &&
                                    (bytes_hold(event->name, "cu") || bytes_hold(event->name, "thrust/") ||
                                     bytes_hold(event->name, "cooperative")) &&
                                    memchr(event->name.data, '/', event->name.size);
    }
    for (uint32_t i = 0; i < count; i++) {
        read_words(host, i);
        TRY(list_names(host, i));
    }
    note_scopes(host);
    fates_keep_shadowed(host);
    fates_judge(host);
    for (uint32_t i = 0; i < count; i++) {
        const declaration *declaration = &host->declarations.items[i];
        TRY(list_followers(host, i));
        if (declaration->kind == DECLARATION_VARIABLE)
            fold_constant(host, declaration, &host->fates[i]);
        else if (declaration->kind == DECLARATION_FUNCTION && host->fates[i].is_marked)
            note_device_calls(host, declaration);
    }
    return KILN_OK;
}

/* The declarations that are wanted, and whose own names have yet to be followed. */
typedef struct walk {
    host_code *host;
    uint32_t *waiting, count;
} walk;

static void want(walk *walk, uint32_t number)
{
    if (!walk->host->fates[number].is_wanted)
        walk->waiting[walk->count++] = number;
    walk->host->fates[number].is_wanted = true;
}

/* Marks every declaration of the name as wanted. A host function that shares a kernel's name is not, since it could
 * make the name of an instance ambiguous. */
static void reach(walk *walk, entity *entity)
{
    if (!entity || entity->now.is_reached)
        return;
    entity->now.is_reached = true;
    for (size_t i = 0; i < entity->declarers.count; i++) {
        uint32_t number = entity->declarers.items[i];
        if (!entity->is_kernel || !walk->host->fates[number].has_host_body)
            want(walk, number);
    }
    for (size_t i = 0; i < entity->followers.count; i++)
        want(walk, entity->followers.items[i]);
}

static kiln_status reach_range(walk *walk, const declaration *declaration, uint32_t first, uint32_t end)
{
    host_code *host = walk->host;
    const unit *unit = &host->unit;
    bool in_template = host->fates[declaration - host->declarations.items].in_template;
    for (uint32_t at = first, probe_end = 0; at < end; at++) {
        if (in_template && unit_is_among(unit, at, " decltype requires concept "))
            probe_end = MAX(probe_end, unit_is(unit, at, "decltype") ? unit_skip(unit, at + 1) : end);
        if (at < probe_end && entity_at(host, at) && (follows_an_object(unit, at) || unit_is(unit, at - 1, "::")))
            entity_at(host, at)->now.is_probed = true;
        if (unit_at(unit, at)->kind != TOKEN_NAME || at == declaration->name || follows_an_object(unit, at))
            continue;
        entity *entity;
        TRY(enter(&entity, host, at));
        reach(walk, entity);
        entity->now.is_evaluated |= !unit_is_among(unit, at - 1 - unit_marks(unit, at - 1, "("), " sizeof decltype ");
    }
    return KILN_OK;
}

static bool needs_no_object(const unit *unit, const declaration *member)
{
    if (member->kind == DECLARATION_CLASS || member->kind == DECLARATION_ALIAS)
        return !unit_is(unit, member->first, "friend") &&
               (member->words & HAS_TYPEDEF || member->close == 0 || member->close + 2 == member->end);
    return member->words & HAS_STATIC && !is_mutable_variable(member);
}

static kiln_status reach_from(walk *walk, uint32_t number)
{
    host_code *host = walk->host;
    const declaration *declaration = &host->declarations.items[number];
    loss loss = host->fates[number].loss;
    if (loss == LOSS_WHOLE)
        return KILN_OK;
    const entity *owner = entity_at(host, declaration->owner);
    if (declaration->words & HAS_ARGUMENTS || (declaration->owner != NOWHERE && !(owner && owner->is_class)))
        reach(walk, entity_at(host, declaration->name)); /* it needs the declaration that came before */
    if (declaration->kind != DECLARATION_CLASS)
        return reach_range(walk, declaration, declaration->first, loss ? declaration->body : declaration->end);
    for (size_t i = 0; i <= declaration->others.count; i++)
        reach(walk, entity_at(host, declared_name(declaration, i)));
    for (uint32_t i = number + 1; i < declaration->next; i = host->declarations.items[i].next)
        if (!loss || (host->fates[number].is_scope && needs_no_object(&host->unit, &host->declarations.items[i])))
            want(walk, i);
    TRY(reach_range(walk, declaration, declaration->first, loss ? declaration->body : declaration->open));
    return reach_range(walk, declaration, declaration->close, declaration->end);
}

/* Whether the declaration stays even if nothing names it: it is for the device, or the compiler can use it implicitly,
 * as it does an operator or a specialisation. */
static bool is_a_root(const host_code *host, const declaration *declaration, const fate *fate)
{
    const entity *entity = entity_at(host, declaration->name), *owner = entity_at(host, declaration->owner);
    if (fate->is_marked || fate->is_needed || declaration->kind >= DECLARATION_STATEMENT)
        return true;
    if (!entity || (owner && owner->is_class))
        return false;
    return declaration->words & (HAS_DEVICE | HAS_OPERATOR) || (entity->is_kernel && !fate->has_host_body) ||
           (declaration->words & HAS_ARGUMENTS &&
            (!entity->has_primary || host->fills_a_library || declaration->owner != NOWHERE)) ||
           (declaration->kind == DECLARATION_FUNCTION &&
            unit_is_among(&host->unit, declaration->name, " begin end get swap "));
}

/* Leaves out each variable that host code may change. A kernel would see its first value, and never what the host gives
 * it. */
static kiln_status lose_host_variables(host_code *host)
{
    for (uint32_t at = 0; at < host->unit.tokens.count; at++) {
        const declaration *holder = &host->declarations.items[host->holders[at]];
        if (entity_at(host, at))
            entity_at(host, at)->now.mentions++;
        if (unit_at(&host->unit, at)->kind != TOKEN_NAME || at == holder->name || !fates_lose_token(host, at))
            continue;
        entity *entity;
        TRY(enter(&entity, host, at));
        entity->now.is_named_by_host = true;
    }
    for (uint32_t i = 0; i < host->declarations.count; i++) {
        const declaration *variable = &host->declarations.items[i];
        host->loses_a_function |= variable->kind == DECLARATION_FUNCTION && fates_lose_token(host, variable->end - 1);
        for (size_t k = 0; k <= variable->others.count; k++) {
            const entity *entity = entity_at(host, declared_name(variable, k));
            if (!declares_mutable(variable, declared_name(variable, k)))
                continue;
            bool is_idle = variable->kind == DECLARATION_CLASS && variable->others.count == 1 && k == 1 &&
                           entity->now.mentions == 1 && variable->name < variable->open;
            if (!entity->now.is_named_by_host && !is_idle)
                continue;
            bool is_unnamed_class = variable->kind == DECLARATION_CLASS && variable->name > variable->close;
            if (!is_mutable_variable(variable) && !is_unnamed_class)
                host->fates[i].loses_objects = true;
            else if (is_unnamed_class || entity->now.is_evaluated || entity->members.count > 0)
                host->fates[i].loss = LOSS_WHOLE;
        }
    }
    return KILN_OK;
}

/* A template that asks whether a class has some member would quietly get another answer if the member were left out. So
 * it stays, and the compiler refuses it if it must. */
static void keep_probed_members(host_code *host)
{
    for (uint32_t i = 0; i < host->declarations.count; i++) {
        const declaration *member = &host->declarations.items[i];
        fate *fate = &host->fates[i];
        if (member->parent == NOWHERE || member->name == NOWHERE || !fate->is_wanted || fate->loss != LOSS_WHOLE ||
            !entity_at(host, member->name) || !entity_at(host, member->name)->now.is_probed)
            continue;
        fate->loss = LOSS_NONE;
        fate->is_needed = true;
    }
}

kiln_status host_code_leave_out(source *device, host_code *host, strings instances)
{
    ARENA(scratch);
    uint32_t count = (uint32_t)host->declarations.count;
    for (size_t i = 0; i < host->entities.capacity; i++) {
        entity *entity = host->entities.entries[i].value;
        if (entity)
            memset(&entity->now, 0, sizeof entity->now);
    }
    for (uint32_t i = 0; i < count; i++)
        host->fates[i].is_wanted = host->fates[i].loses_objects = false;
    fates_judge(host);

    walk walk = {host};
    NEED(walk.waiting = NEW(&scratch, uint32_t, count + 1));
    for (uint32_t i = 0; i < count; i = host->declarations.items[i].next)
        if (is_a_root(host, &host->declarations.items[i], &host->fates[i]))
            want(&walk, i);
    for (size_t i = 0; i < instances.count; i++) {
        lexer rest = lexer_of_phrase(bytes_of(instances.items[i]));
        for (token word; (word = lexer_next(&rest)).kind != TOKEN_END;)
            reach(&walk, table_find(&host->entities, word.text));
    }
    while (walk.count > 0)
        TRY(reach_from(&walk, walk.waiting[--walk.count]));
    keep_probed_members(host);
    TRY(lose_host_variables(host));
    host->has_left_out = true;
    return fates_rewrite(device, host);
}

bool host_code_device_names(const host_code *host, bytes name)
{
    const entity *entity = table_find(&host->entities, name);
    return entity && entity->now.is_reached;
}

bool host_code_may_have_used(const host_code *host, bytes name)
{
    const entity *entity = table_find(&host->entities, name);
    return entity && entity_declaration_count(entity) > 0;
}

bool host_code_owns_variable(const host_code *host, bytes name)
{
    const entity *entity = table_find(&host->entities, name);
    for (size_t i = 0; entity && entity->now.is_named_by_host && i < entity_declaration_count(entity); i++) {
        const declaration *declaration = &host->declarations.items[entity_declaration(entity, i)];
        for (size_t k = 0; k <= declaration->others.count; k++)
            if (entity_at(host, declared_name(declaration, k)) == entity &&
                declares_mutable(declaration, declared_name(declaration, k)))
                return true;
    }
    return false;
}

bool host_code_surrounds(const host_code *host, const unit_event *event)
{
    if (event->position >= host->unit.tokens.count)
        return false;
    const declaration *holder = &host->declarations.items[host->holders[event->position]];
    return holder->first < event->position || holder->parent != NOWHERE;
}

bool host_code_hides(const host_code *host, const unit_event *event)
{
    return host_code_surrounds(host, event) && fates_lose_token(host, event->position - 1) &&
           fates_lose_token(host, event->position);
}
