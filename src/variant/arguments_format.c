/* A call's arguments as bytes, for a worker. */
#include "runtime/view.h"
#include "variant/call.h"

/* What a stored buffer has in place of KILN_SHAPED where its strides follow its shape. */
enum { STORED_VIEW = 0x100 };

static void put_buffer(builder *out, const kiln_arg *arg)
{
    const kiln_array *array = argument_array(arg);
    CUdeviceptr address = argument_address(arg);
    CUdeviceptr offset = array && array->place != KILN_ON_DEVICE ? 0 : address % CONTRACT_MAX_ALIGNMENT;
    const kiln_view *view = argument_view(arg);
    put_u32(out, view ? STORED_VIEW : array ? KILN_SHAPED : KILN_POINTER);
    put_u32(out, array ? array->type : arg->element);
    put_u64(out, address ? CONTRACT_MAX_ALIGNMENT + offset : 0);
    if (!array)
        return;
    put_u64(out, array->element_size);
    put_u32(out, (uint32_t)array->rank);
    for (int axis = 0; axis < array->rank; axis++)
        put_u64(out, (uint64_t)array->shape[axis]);
    for (int axis = 0; view && axis < array->rank; axis++)
        put_u64(out, (uint64_t)view->strides[axis]);
}

void arguments_put(builder *out, const contract *contract, arguments given)
{
    put_u32(out, (uint32_t)contract->operands.count);
    for (size_t i = 0; i < contract->operands.count; i++) {
        const kiln_arg *arg = arguments_at(given, i);
        bool is_array = contract->operands.items[i]->shape != NULL;
        put_u32(out, arg ? 1 + is_array : 0);
        if (arg && is_array) {
            put_buffer(out, arg);
        } else if (arg) {
            put_u32(out, arg->type);
            put_u32(out, arg->element);
            put_bytes(out, (bytes){arg->value, kiln_type_size(arg->type) ? kiln_type_size(arg->type) : arg->size});
        }
    }
}

static kiln_status get_buffer(kiln_arg *arg, arena *arena, reader *in)
{
    kiln_view *view;
    NEED(view = NEW(arena, kiln_view, 1));
    kiln_array *array = &view->array;
    uint32_t form = get_u32(in);
    array->type = get_u32(in);
    array->data = (void *)(uintptr_t)get_u64(in);
    *arg = (kiln_arg){KILN_POINTER, array->type, sizeof array->data, &array->data};
    if (form != KILN_SHAPED && form != STORED_VIEW)
        return KILN_OK;
    *arg = (kiln_arg){KILN_SHAPED, KILN_UNKNOWN, form == STORED_VIEW ? sizeof *view : sizeof *array, array};
    array->element_size = get_u64(in);
    array->rank = (int)get_u32(in);
    in->failed |= array->rank > KILN_MAX_RANK;
    for (int axis = 0; axis < array->rank && !in->failed; axis++)
        array->shape[axis] = (int64_t)get_u64(in);
    for (int axis = 0; form == STORED_VIEW && axis < array->rank && !in->failed; axis++)
        view->strides[axis] = (int64_t)get_u64(in);
    return KILN_OK;
}

static kiln_status get_scalar(kiln_arg *arg, arena *arena, reader *in)
{
    arg->type = get_u32(in);
    arg->element = get_u32(in);
    bytes value = get_bytes(in);
    in->failed |= arg->type >= KILN_SHAPED || value.size < kiln_type_size(arg->type);
    arg->size = value.size;
    NEED(arg->value = arena_copy(arena, value.data, value.size));
    return KILN_OK;
}

kiln_status arguments_get(arguments *given, arena *arena, reader *in)
{
    size_t count = get_count(in, sizeof(uint32_t));
    kiln_arg *items;
    NEED(items = NEW(arena, kiln_arg, count));
    for (size_t i = 0; i < count; i++) {
        uint32_t form = get_u32(in);
        if (form)
            TRY(form == 1 ? get_scalar(&items[i], arena, in) : get_buffer(&items[i], arena, in));
    }
    *given = (arguments){items, count};
    return in->failed ? FAIL(KILN_ERROR_BAD_FORMAT, "stored arguments are damaged") : KILN_OK;
}
