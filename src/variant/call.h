/* A caller's arguments, and what the contract makes of them. */
#pragma once

#include "variant/template_source.h"

/* One for each operand, in the contract's order. Those past `count`, or with a NULL value, were left out. To run on
 * other buffers, copy the items and replace some. */
typedef struct arguments {
    const kiln_arg *items;
    size_t count;
} arguments;

/* Puts named arguments in their places, using `room` (CONTRACT_MAX_OPERANDS) if any has to move. */
kiln_status arguments_order(arguments *ordered, kiln_arg *room, const contract *contract, const kiln_arg *args,
                            size_t count);

/* NULL where it was left out. */
static inline const kiln_arg *arguments_at(arguments given, size_t operand)
{
    return operand < given.count && given.items[operand].value ? &given.items[operand] : NULL;
}

/* A buffer's address, on the host if it is a host array; 0 for NULL. */
static inline CUdeviceptr argument_address(const kiln_arg *arg)
{
    CUdeviceptr address = 0;
    if (arg->type == KILN_SHAPED)
        address = (CUdeviceptr)((const kiln_array *)arg->value)->data;
    else if (arg->type == KILN_POINTER || arg->type == KILN_U64)
        memcpy(&address, arg->value, sizeof address);
    return address;
}

/* NULL unless the argument, which may be NULL, is a kiln_array. */
static inline const kiln_array *argument_array(const kiln_arg *arg)
{
    return arg && arg->type == KILN_SHAPED ? arg->value : NULL;
}

/* The widest access that a thread can make, in bytes. */
enum { FULL_ALIGNMENT = 16 };

/* What `alignment()` gives for a buffer: a host array's is that of its copy. */
static inline unsigned argument_alignment(const kiln_arg *arg)
{
    const kiln_array *array = argument_array(arg);
    CUdeviceptr bits = (array && array->place != KILN_ON_DEVICE ? 0 : argument_address(arg)) | CONTRACT_MAX_ALIGNMENT;
    return (unsigned)(bits & -bits);
}

/* Scalars, shapes and alignments with no data, for another process or a later time. Each buffer comes back as a
 * KILN_SHAPED device array or a KILN_POINTER, whose address is good only for its remainder by 256. */
void arguments_put(builder *out, const contract *contract, arguments given);
kiln_status arguments_get(arguments *given, arena *arena, reader *in);

/* Where a buffer's elements are. */
typedef struct layout {
    int rank;
    int64_t shape[KILN_MAX_RANK];   /* with groups spread out; -1 is an unknown extent */
    int64_t strides[KILN_MAX_RANK]; /* in elements; set where `span` is above 0 */
    bool is_strided;                /* they are not those of a dense array */
    int64_t span;                   /* elements from the first to the last, gaps included; -1 if unknown */
    int64_t row, pitch;             /* with gaps, the elements are the first `row` of each `pitch`; else both are 0 */
    int64_t lanes;                  /* how many of the caller's elements make one; 0 where that is not known */
} layout;

typedef struct call_size {
    const char *name;
    int64_t value;
    const symbol *operand; /* the scalar, or the list that it is an item of */
} call_size;

/* All that decides a variant and its launch. It holds no address, so it serves every call like it. */
typedef struct call {
    template_source *tpl_source;
    const contract *contract; /* the template source's, as is the next */
    kiln_context *context;
    scope scope;
    layout *layouts;       /* for each operand */
    LIST(call_size) sizes; /* the scalars that expressions use, and the lists' items, in order: a record's key */
    bool is_empty;         /* no output has an element */
    bool is_partial;       /* some size is not known: it can be compiled for, and not launched */
} call;

/* Works out the sizes, and holds the shapes and the `check` lines to them. With `may_lack`, buffers and scalars may
 * be left out. It compiles only to learn the sizeof of a type that the source defines. */
kiln_status call_bind(call *call, arena *arena, template_source *tpl_source, arguments given, bool may_lack);

/* As call_bind with `may_lack`, for arguments that are named and in any order. */
kiln_status call_bind_sizes(call *call, arena *arena, template_source *tpl_source, const kiln_arg *sizes, size_t count);

/* As call_bind, for a variation of the call `like`. Its buffers come with no shapes, and keep their ranks from
 * `like`. */
kiln_status call_rebind(call *call, arena *arena, const struct call *like, arguments given);

/* "rows=2776 cols=2080". With `unlike`, another call of the template, only the sizes in which they differ. */
kiln_status call_format_sizes(const char **text, arena *arena, const call *call, const struct call *unlike);

/* The sizes as a caller would give them: "rows=2776", "shape=4,5,6". */
kiln_status call_list_assignments(strings *assignments, arena *arena, const call *call);

/* A copy that lasts as long as `arena`. */
kiln_status call_copy(call *copy, arena *arena, const call *call);
