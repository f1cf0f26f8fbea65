#include "builtin/mover.h"

#include "base/type.h"
#include "builtin/builtin.h"

enum { MAX_ELEMENT_SIZE = 4096 };

static kiln_status check_element(const char *name, kiln_type type, size_t size)
{
    bool has_type = type >= KILN_BOOL && type <= KILN_C128;
    if (!has_type && (size == 0 || (type != KILN_UNKNOWN && type != KILN_STRUCT)))
        return FAIL(KILN_ERROR_INVALID_ARGUMENT,
                    "%s cannot move elements of `%s`. Give a type from KILN_BOOL to KILN_C128, or element_size", name,
                    kiln_type_name(type));
    if (has_type && size != 0 && size != kiln_type_size(type))
        return FAIL(KILN_ERROR_INVALID_ARGUMENT, "element_size is %zu, and `%s` has %zu. Give only one of the two",
                    size, kiln_type_name(type), kiln_type_size(type));
    if (size > MAX_ELEMENT_SIZE)
        return FAIL(KILN_ERROR_LIMIT, "element_size is %zu, and the limit is %d", size, MAX_ELEMENT_SIZE);
    return KILN_OK;
}

/* Elements with no type are moved as a number of the same size, if there is one, to share its variants and records. */
static kiln_type type_of_size(size_t size)
{
    static const kiln_type types[] = {[1] = KILN_U8, [2] = KILN_U16, [4] = KILN_U32, [8] = KILN_U64, [16] = KILN_C128};
    return size < COUNT(types) ? types[size] : KILN_UNKNOWN;
}

kiln_status builtin_get_mover(kiln_template **tpl, kiln_context *context, const char *name, kiln_type type, size_t size)
{
    TRY(check_element(name, type, size));
    if (kiln_type_size(type) == 0)
        type = type_of_size(size);
    builtin_key key = {.name = name, .parameters = type ? type : size << 8};
    *tpl = builtin_find(context, key);
    if (*tpl)
        return KILN_OK;
    ARENA(arena);
    const char *define;
    NEED(define =
             type ? arena_format(&arena, "T=%s", kiln_type_name(type)) : arena_format(&arena, "T=Bytes<%zu>", size));
    return builtin_add(tpl, context, key, KILN_LIST(define));
}
