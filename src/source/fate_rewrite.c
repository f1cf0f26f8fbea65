/* What is written in place of each declaration that does not stay whole. */
#include "source/fate.h"

bool fates_lose_token(const host_code *host, uint32_t at)
{
    const declaration *declaration = &host->declarations.items[host->holders[at]];
    const fate *fate = &host->fates[host->holders[at]];
    /* A #pragma pack holds for the rest of the source, unless it is in a body that the compiler reads later. */
    bool is_read_later = declaration->kind == DECLARATION_FUNCTION && at >= declaration->body &&
                         (declaration->parent != NOWHERE || fate->in_template);
    if (unit_at(&host->unit, at)->is_packing && !is_read_later)
        return false;
    if (!fate->is_wanted || fate->loss == LOSS_WHOLE)
        return true;
    if (fate->loses_objects && ((at > declaration->close && at + 1 < declaration->end) ||
                                (at < declaration->open && unit_is_among(&host->unit, at, " static extern inline "))))
        return true;
    if (fate->is_scope)
        return at != declaration->name && at < declaration->open;
    return fate->loss == LOSS_BODY && at >= declaration->body &&
           (declaration->kind != DECLARATION_CLASS || at <= declaration->close);
}

static bool is_constructor(const host_code *host, const declaration *function)
{
    const unit *unit = &host->unit;
    uint32_t owner = function->parent != NOWHERE ? host->declarations.items[function->parent].name : function->owner;
    return function->kind == DECLARATION_FUNCTION && owner != NOWHERE && !unit_marks(unit, function->name - 1, "~") &&
           bytes_equal(unit_at(unit, owner)->text, unit_at(unit, function->name)->text);
}

/* Writes a member of the same size as one of a host type. A `vector<bool>` is larger than other vectors, so for a
 * `vector<T>` in a template, overloads let the compiler choose the size. */
static void write_filler(builder *out, const host_code *host, const fate *fate, const char *mark)
{
    builder_format(out, "struct %s { ", mark);
    if (fate->element)
        builder_format(out,
                       "static char (&room(bool *))[5]; static char (&room(...))[%d]; "
                       "void *words[sizeof room((%.*s *)0)]; ",
                       fate->filler, BYTES_ARGS(unit_at(&host->unit, fate->element)->text));
    else
        builder_format(out, "void *words[%d]; ", fate->filler);
    builder_format(out, "%s(); %s(const %s &); ~%s(); } %s_filler;", mark, mark, mark, mark, mark);
}

/* Writes a stand-in for a lost member that shapes its class's layout: a data member, a virtual function, or a
 * constructor. A derived class may reuse the padding of a base only if that has a constructor. */
static void write_lost_member(builder *out, const host_code *host, const declaration *member, const char *mark)
{
    bytes name = unit_at(&host->unit, member->name)->text;
    const fate *fate = &host->fates[member - host->declarations.items];
    int filler = fate->filler;
    bool is_pointer = filler == 1 && !unit_marks(&host->unit, member->name - 1, ">") &&
                      !unit_is(&host->unit, member->name - 1, "string");
    if (is_pointer && unit_marks(&host->unit, member->name - 1, "&"))
        builder_format(out, "struct %s &%s_filler;", mark, mark);
    else if (is_pointer)
        builder_format(out, "struct %s *%.*s%s;", mark, BYTES_ARGS(name), member->body < member->end ? " = 0" : "");
    else if (filler > 0)
        write_filler(out, host, fate, mark);
    else if (member->kind == DECLARATION_FUNCTION && member->words & HAS_VIRTUAL)
        builder_format(out, "virtual void %s() {}", mark);
    else if (is_constructor(host, member))
        builder_format(out, "%.*s(struct %s *);", BYTES_ARGS(name), mark);
}

bool deduces_its_result(const host_code *host, const declaration *function)
{
    bool has_auto = false;
    for (uint32_t at = function->first; at < function->body; at = unit_skip(&host->unit, at)) {
        has_auto |= unit_is(&host->unit, at, "auto") ||
                    (unit_is(&host->unit, at, "decltype") && unit_is(&host->unit, at + 2, "auto"));
        has_auto &= !(unit_marks(&host->unit, at, ">") && unit_marks(&host->unit, at - 1, "-"));
    }
    return has_auto;
}

/* The new body calls an undefined function, which the assembler refuses only if a kernel reaches it. A virtual function
 * traps instead, since its table would always reach it. */
static void write_lost_body(builder *out, const host_code *host, const declaration *declaration, const char *mark)
{
    if (declaration->kind == DECLARATION_CLASS)
        builder_string(out, declaration->name < declaration->open ? " " : mark);
    else if (is_constructor(host, declaration) || deduces_its_result(host, declaration))
        builder_string(out, ";");
    else if (declaration->words & HAS_VIRTUAL ||
             (declaration->owner != NOWHERE && entity_at(host, declaration->name)->is_virtual))
        builder_string(out, "{ for (;;) __trap(); }");
    else
        builder_format(out, "{ void %s(); for (;;) %s(); }", mark, mark);
}

static kiln_status replace(const char **instead, arena *arena, const host_code *host, const declaration *declaration)
{
    const unit *unit = &host->unit;
    const fate *fate = &host->fates[declaration - host->declarations.items];
    if (!fate->is_wanted)
        return KILN_OK;
    bool is_hosts = (declaration->words & (HAS_HOST | HAS_DEVICE)) == HAS_HOST && !fate->is_needed;
    for (uint32_t at = declaration->first; at < declaration->body && (is_hosts || fate->is_folded); at++)
        if (!instead[at] && unit_is(unit, at, is_hosts ? "__host__" : "const")) {
            instead[at] = is_hosts ? "" : "constexpr";
            if (!is_hosts)
                break;
        }
    if (fate->is_scope)
        instead[declaration->first] = "namespace";
    if (!fate->loss || fate->is_scope)
        return KILN_OK;
    if (fate->loss == LOSS_BODY && declaration->parent == NOWHERE && is_constructor(host, declaration)) {
        for (uint32_t at = declaration->first; at < declaration->body; at++)
            instead[at] = "";
        return KILN_OK;
    }

    uint32_t at = fate->loss == LOSS_BODY ? declaration->body : declaration->end - 1;
    span span = unit_at(unit, declaration->end - 1)->span;
    builder out = {.arena = arena};
    const char *mark;
    NEED(mark = arena_format(arena, HOST_CODE_MARK "%u_%u_", span.file, span.start));
    if (fate->loss == LOSS_BODY)
        write_lost_body(&out, host, declaration, mark);
    else if (declaration->parent != NOWHERE)
        write_lost_member(&out, host, declaration, mark);
    bytes text;
    TRY(builder_finish(&out, &text));
    instead[at] = text.data;
    return KILN_OK;
}

kiln_status fates_rewrite(source *device, const host_code *host)
{
    ARENA(scratch);
    const char **instead;
    NEED(instead = NEW(&scratch, const char *, host->unit.tokens.count + 1));
    for (uint32_t at = 0; at < host->unit.tokens.count; at++)
        instead[at] = fates_lose_token(host, at) ? "" : NULL;
    for (size_t i = 0; i < host->declarations.count; i++)
        TRY(replace(instead, &scratch, host, &host->declarations.items[i]));
    return unit_rewrite(device, host->arena, &host->unit, instead);
}
