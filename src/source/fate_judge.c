/* Which declarations only the host could compile, as far as their tokens show. */
#include "source/condition.h"
#include "source/fate.h"
#include "source/host_names.h"

static bool is_after_std(const unit *unit, uint32_t at)
{
    return unit_is(unit, at - 1, "::") && unit_is(unit, at - 2, "std") && !unit_is(unit, at - 4, "cuda");
}

static bool is_the_users(const entity *entity)
{
    return entity && entity_declaration_count(entity) > 0;
}

/* Without `std::`, a word such as `string` may be a variable's name. */
static bool is_of_the_host_std(const host_code *host, uint32_t at)
{
    const unit *unit = &host->unit;
    if (is_after_std(unit, at))
        return host_has_in_std(unit_at(unit, at)->text) && !(host->fills_std && is_the_users(entity_at(host, at)));
    if (unit_is(unit, at - 1, "::"))
        return unit_is(unit, at - 2, "thrust") &&
               unit_is_among(unit, at, " host_vector device_vector universal_vector ");
    const entity *entity = entity_at(host, at);
    if (entity && entity->imports > 0 && entity->imports == entity->declarers.count)
        return host_has_in_std(unit_at(unit, at)->text);
    if (!host->uses_std)
        return false;
    return unit_is_among(unit, at, " cout cerr endl ostream istream ofstream ifstream stringstream chrono ") ||
           (unit_is(unit, at, "vector") && unit_marks(unit, at + 1, "<")) ||
           (unit_is(unit, at, "string") && (unit_names(unit, at + 1) || unit_marks(unit, at + 1, "&")));
}

static bool stands_as_a_type(const unit *unit, uint32_t at)
{
    return unit_names(unit, at + 1) || unit_is(unit, at + 1, "::") ||
           (unit_marks(unit, at + 1, "*&<") && !unit_marks(unit, at - 1, "*&=+-/[")) ||
           (unit_marks(unit, at + 1, ",){") && (unit_marks(unit, at - 1, "(,:") || unit_is(unit, at - 1, "public")));
}

static bool is_lost_type(const entity *entity)
{
    return entity->types > 0 && entity->now.lost_types == entity->types;
}

static bool is_unusable_type(const entity *entity)
{
    return entity->types > 0 && entity->now.lost_types + entity->now.hollow_types == entity->types;
}

/* The first token in the range that only the host could compile, or NOWHERE. Inside a template, the names of the user's
 * host types are ignored, since a template parameter may have the same name. */
static uint32_t find_host_token(const host_code *host, const fate *fate, uint32_t first, uint32_t end, bool is_code)
{
    const unit *unit = &host->unit;
    for (uint32_t at = first; at < end; at++) {
        const unit_token *token = unit_at(unit, at);
        if (unit_launches(unit, at))
            return at;
        if (!unit_names(unit, at) || follows_an_object(unit, at))
            continue;
        const entity *entity = entity_at(host, at);
        bool is_users = is_the_users(entity);
        if ((is_after_std(unit, at) || !is_users) && is_of_the_host_std(host, at))
            return at;
        bool names_a_scope = is_users && entity->now.is_scope && unit_is(unit, at + 1, "::");
        if (is_users && !names_a_scope && !fate->in_template && stands_as_a_type(unit, at) &&
            (is_code && !unit_marks(unit, at + 1, "*&") ? is_unusable_type(entity) : is_lost_type(entity)))
            return at;
        if (is_users || (unit_is(unit, at - 1, "::") && unit_names(unit, at - 2) && !is_after_std(unit, at)))
            continue;
        if (unit_marks(unit, at + 1, "(")
                ? is_code && host_has_function(token->text) &&
                      !(unit_names(unit, at - 1) && !unit_is_among(unit, at - 1, " return else "))
                : host_has_type(token->text) && stands_as_a_type(unit, at))
            return at;
        if (is_code && unit_is_among(unit, at, " throw try typeid "))
            return at;
    }
    return NOWHERE;
}

static bool is_type_parameter(const host_code *host, const declaration *member, uint32_t name)
{
    const unit *unit = &host->unit;
    while (member->parent != NOWHERE) {
        member = &host->declarations.items[member->parent];
        uint32_t end = unit_is(unit, member->first, "template") ? unit_skip_arguments(unit, member->first + 1) : 0;
        for (uint32_t at = member->first; at < end; at++)
            if (unit_is_among(unit, at - 1, " class typename ") &&
                bytes_equal(unit_at(unit, at)->text, unit_at(unit, name)->text))
                return true;
    }
    return false;
}

/* Whether the type may be `bool` behind its aliases. It may if there are too many to follow. */
static bool may_be_bool(const host_code *host, uint32_t at, int *steps)
{
    const entity *entity = entity_at(host, at);
    for (size_t i = 0; entity && entity->types > 0 && i < entity_declaration_count(entity); i++) {
        uint32_t number = entity_declaration(entity, i);
        const declaration *alias = &host->declarations.items[number];
        if (--*steps < 0)
            return true;
        if (alias->kind != DECLARATION_ALIAS || alias->close > 0 || !defines_a_type(&host->unit, alias))
            continue;
        for (uint32_t word = alias->first; word < alias->end; word++)
            if (word != alias->name && (is_type_parameter(host, alias, word) || may_be_bool(host, word, steps)))
                return true;
    }
    return unit_is(&host->unit, at, "bool");
}

/* The size in pointers of the standard library's class at `at`; 0 for any other, or where macros change its layout. */
static int std_size_at(const host_code *host, uint32_t at)
{
    const macro *abi = table_find(&host->unit.macros.by_name, bytes_of("_GLIBCXX_USE_CXX11_ABI"));
    tokens value = abi && abi->definitions.count > 0 ? abi->definitions.items[abi->chosen].body : (tokens){0};
    if (!is_of_the_host_std(host, at) ||
        condition_is_defined(&host->unit.macros, bytes_of("_GLIBCXX_DEBUG")) == TRUTH_TRUE)
        return 0;
    if (unit_is(&host->unit, at, "string") && value.count > 0 && token_is(value.items[0], "0"))
        return 1;
    return host_std_size(unit_at(&host->unit, at)->text);
}

/* The size, in pointers, of a data member of a host type; 0 if that is not known, as for a `vector<bool>` or a
 * `unique_ptr` with a deleter. */
static int filler_for(const host_code *host, const declaration *member, fate *fate)
{
    enum { MOST_ALIASES = 64 };
    const unit *unit = &host->unit;
    uint32_t name = member->name, type = member->first + unit_is_among(unit, member->first, " const mutable ");
    if (member->others.count > 0 || !unit_marks(unit, name + 1, ";={)") ||
        unit_is_among(unit, type, " alignas __align__ __attribute__ "))
        return 0;
    if (unit_marks(unit, name - 1, "*&"))
        return !unit_is(unit, name - 2, "::");
    if (type + 1 == name)
        return host_handle_size(unit_at(unit, type)->text) + std_size_at(host, type);
    type += unit_is(unit, type, "std") ? 2 : 0;
    uint32_t after = unit_marks(unit, type + 1, "<") ? unit_skip_arguments(unit, type + 1) : type + 1;
    bool is_vector = unit_is(unit, type, "vector");
    int steps = MOST_ALIASES;
    fate->element = is_vector && after == type + 4 && is_type_parameter(host, member, type + 2) ? type + 2 : 0;
    for (uint32_t at = type; at < after; at = unit_skip(unit, at))
        if (unit_marks(unit, at, ",") ||
            (is_vector && !fate->element && at + 2 == after && may_be_bool(host, at, &steps)))
            return 0;
    return after == name ? std_size_at(host, type) : 0;
}

static loss judge_function(host_code *host, const declaration *function, fate *fate)
{
    const unit *unit = &host->unit;
    bool is_plain = !(function->words & (HAS_DEVICE | HAS_CONSTEXPR));
    uint32_t in_body = is_plain ? find_host_token(host, fate, function->body, function->end, true) : NOWHERE;
    bool is_main = unit_is(unit, function->name, "main") && function->parent == NOWHERE && function->owner == NOWHERE;
    bool is_declared_so = is_main || (function->words & (HAS_HOST | HAS_DEVICE)) == HAS_HOST;
    fate->has_host_body = in_body != NOWHERE || (is_declared_so && is_plain);
    host->is_certain |= (is_declared_so && !unit_at(unit, function->name)->is_doubtful) ||
                        (in_body != NOWHERE && !fate->in_template && !unit_at(unit, in_body)->is_doubtful);

    if (is_main || find_host_token(host, fate, function->first, function->body, false) != NOWHERE)
        return LOSS_WHOLE;
    return fate->has_host_body && function->body < function->end ? LOSS_BODY : LOSS_NONE;
}

static loss judge_tokens(host_code *host, const declaration *declaration, fate *fate)
{
    uint32_t first = declaration->first, end = declaration->end;
    switch (declaration->kind) {
    case DECLARATION_FUNCTION:
        return judge_function(host, declaration, fate);
    case DECLARATION_CLASS:
        if (find_host_token(host, fate, first, declaration->body, false) != NOWHERE)
            return LOSS_WHOLE;
        return find_host_token(host, fate, declaration->body, declaration->open, true) != NOWHERE ? LOSS_BODY
                                                                                                  : LOSS_NONE;
    case DECLARATION_FRAME:
        return LOSS_NONE;
    default:
        return find_host_token(host, fate, first, end, declaration->kind == DECLARATION_VARIABLE) != NOWHERE
                   ? LOSS_WHOLE
                   : LOSS_NONE;
    }
}

/* A member that is defined outside its class cannot stay once the class has lost its body. */
static bool has_lost_its_class(const host_code *host, const declaration *declaration)
{
    const entity *owner = entity_at(host, declaration->owner);
    return owner && is_unusable_type(owner);
}

/* Whether a host class can become a namespace that keeps its nested types. Kernels often take a small struct that is
 * declared inside a large class of the host's. */
static bool may_be_a_scope(const host_code *host, const declaration *type, const fate *fate)
{
    return type->kind == DECLARATION_CLASS && type->parent == NOWHERE && type->owner == NOWHERE && !fate->in_template &&
           type->first < type->name && type->name < type->open && type->close + 2 == type->end &&
           entity_at(host, type->name)->is_named_as_scope;
}

static void judge(host_code *host, uint32_t number)
{
    const declaration *declaration = &host->declarations.items[number];
    fate *fate = &host->fates[number];
    loss loss = fate->is_marked ? LOSS_NONE : judge_tokens(host, declaration, fate);
    host->has_host_code |= loss || fate->has_host_body;
    fate->loss = fate->is_needed ? LOSS_NONE : MAX(loss, fate->blamed);
    if (has_lost_its_class(host, declaration) && !(declaration->words & HAS_GLOBAL))
        fate->loss = LOSS_WHOLE;
    fate->filler = is_data_member(declaration) && fate->loss ? filler_for(host, declaration, fate) : 0;

    for (uint32_t i = number + 1; i < declaration->next; i = host->declarations.items[i].next) {
        const struct declaration *member = &host->declarations.items[i];
        struct fate *members = &host->fates[i];
        judge(host, i);
        /* A class within it may declare a member after its body, or be one that has no name. */
        bool takes_room = is_data_member(member) || member->kind == DECLARATION_STATEMENT ||
                          (member->kind == DECLARATION_CLASS &&
                           (member->others.count > 0 || member->name == NOWHERE || member->name > member->open));
        if (!takes_room || !members->loss || members->filler || unit_is(&host->unit, member->first, "static_assert"))
            continue;
        if (fate->is_needed || fate->is_marked)
            members->loss = LOSS_NONE;
        else
            fate->loss = MAX(fate->loss, LOSS_BODY);
    }

    fate->is_scope = fate->loss == LOSS_BODY && may_be_a_scope(host, declaration, fate);
    for (size_t i = 0; defines_a_type(&host->unit, declaration) && i <= declaration->others.count; i++) {
        entity *entity = entity_at(host, declared_name(declaration, i));
        if (entity) {
            entity->now.is_scope |= fate->is_scope;
            entity->now.lost_types += fate->loss == LOSS_WHOLE || fate->is_scope;
            entity->now.hollow_types += fate->loss == LOSS_BODY && !fate->is_scope;
        }
    }
}

void fates_judge(host_code *host)
{
    for (uint32_t i = 0; i < host->declarations.count; i = host->declarations.items[i].next)
        judge(host, i);
    for (uint32_t i = 0; i < host->declarations.count; i = host->declarations.items[i].next) {
        const declaration *forward = &host->declarations.items[i];
        const entity *entity = entity_at(host, forward->name);
        if (forward->kind == DECLARATION_ALIAS && entity && entity->now.is_scope &&
            !defines_a_type(&host->unit, forward))
            host->fates[i].loss = LOSS_WHOLE;
    }
}
