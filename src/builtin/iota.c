#include "base/type.h"
#include "builtin/builtin.h"
#include <kiln/builtin.h>

static kiln_status get_template(kiln_template **tpl, kiln_context *context, kiln_type type)
{
    if (!type_is_number(type) || type == KILN_BOOL)
        return FAIL(KILN_ERROR_INVALID_ARGUMENT, "iota cannot count in `%s`. Give a type from KILN_I8 to KILN_F64",
                    kiln_type_name(type));
    builtin_key key = {.name = "iota", .parameters = type};
    *tpl = builtin_find(context, key);
    if (*tpl)
        return KILN_OK;
    ARENA(arena);
    const char *define;
    NEED(define = arena_format(&arena, "T=%s", kiln_type_name(type)));
    return builtin_add(tpl, context, key, KILN_LIST(define));
}

kiln_status kiln_iota(kiln_context *context, kiln_stream stream, kiln_type type, void *result, int64_t n, int64_t start,
                      int64_t step)
{
    GIVEN(context);
    kiln_template *tpl;
    TRY(get_template(&tpl, context, type));
    if (type_is_floating(type))
        return KILN_RUN(tpl, stream, result, n, (double)start, (double)step);
    /* Passes only the low bytes of `start`, as the element's type, so that it wraps as every later element does. */
    kiln_arg wrapped = {.type = type, .size = kiln_type_size(type), .value = &start};
    const kiln_arg args[] = {KILN_ARG(result), KILN_ARG(n), wrapped, KILN_ARG(step)};
    return kiln_template_run(tpl, stream, args, COUNT(args));
}

kiln_status kiln_iota_real(kiln_context *context, kiln_stream stream, kiln_type type, void *result, int64_t n,
                           double start, double step)
{
    GIVEN(context);
    if (!type_is_floating(type))
        return FAIL(KILN_ERROR_INVALID_ARGUMENT, "`%s` is not a real floating type. For integers, call kiln_iota",
                    kiln_type_name(type));
    kiln_template *tpl;
    TRY(get_template(&tpl, context, type));
    return KILN_RUN(tpl, stream, result, n, start, step);
}
