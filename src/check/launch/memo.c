#include "check/launch/run.h"

static kiln_status create_memo(void **memo, arena *arena, kiln_context *context)
{
    (void)context;
    NEED(*memo = NEW(arena, check_memo, 1));
    return KILN_OK;
}

kiln_status check_get_memo(check_memo **memo, kiln_context *context)
{
    static const context_part part = {create_memo};
    return context_get_part((void **)memo, context, &part);
}
