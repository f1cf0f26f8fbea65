/* Which #ifs bear on the device's code. This is liveness analysis, backwards over the unit's events. A conditional
 * matters if it holds a token that stays, or changes a live macro. A macro is live if it is used where tokens stay, or
 * asked about by a conditional that matters. */
#include "source/fate.h"

/* Whether the token stays for the device. The braces of a namespace do not count, since alone they change nothing. */
static bool token_matters(const host_code *host, uint32_t at)
{
    bool is_frame = host->declarations.items[host->holders[at]].kind == DECLARATION_FRAME;
    return !fates_lose_token(host, at) && (!is_frame || unit_at(&host->unit, at)->is_packing);
}

/* Whether any token from one use of a macro stays. If the macro expanded to nothing, the next token decides. */
static bool use_matters(const host_code *host, uint32_t first)
{
    const unit *unit = &host->unit;
    for (uint32_t at = first; at < unit->tokens.count; at++) {
        if (memcmp(&unit_at(unit, at)->span, &unit_at(unit, first)->span, sizeof(span)) != 0)
            break;
        if (token_matters(host, at))
            return true;
    }
    return false;
}

kiln_status host_code_list_queries(unit_queries *queries, arena *arena, const host_code *host)
{
    ARENA(scratch);
    table live = {0};
    LIST(bool) outer = {0}; /* `matters`, for each conditional round this one */
    bool matters = false;   /* the innermost conditional, from here to its end */
    uint32_t at = (uint32_t)host->unit.tokens.count;
    *queries = (unit_queries){0};
    for (size_t i = host->unit.events.count; i-- > 0;) {
        const unit_event *event = &host->unit.events.items[i];
        while (at > event->position)
            matters |= token_matters(host, --at);
        bool is_live_query = event->kind == EVENT_QUERY && event->is_doubtful && matters;
        if (is_live_query)
            NEED(PUSH(arena, queries, event));
        if (is_live_query ||
            (event->kind == EVENT_USE && !table_find(&live, event->name) && use_matters(host, event->position)))
            NEED(table_put(&live, &scratch, event->name, &live));
        if (event->kind == EVENT_DEFINE)
            matters |= table_find(&live, event->name) != NULL;
        if (event->kind == EVENT_IF && outer.count > 0)
            matters |= outer.items[--outer.count];
        if (event->kind == EVENT_ENDIF) {
            NEED(PUSH(&scratch, &outer, matters));
            matters = false;
        }
    }
    return KILN_OK;
}
