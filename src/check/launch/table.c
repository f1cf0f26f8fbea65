/* The guard_table of one launch, and the marks that show which elements of its outputs were written. */
#include "check/launch/run.h"

#include "runtime/memory.h"

enum { COARSEST_MARK = 1 << 20 };

/* The address of a scratch buffer's history, which has a byte for each of its own, set once some pass has written
 * that; 0 for any other buffer. */
static CUdeviceptr history_of(const check_buffer *buffer)
{
    return buffer->bounds->history && buffer->bounds->size > 0 ? buffer->pointer + buffer->bounds->history : 0;
}

/* One mark for each element; for each part of one, where its size or the buffer's address is no multiple of that. */
static kiln_status list_outputs(check_run *run)
{
    if (run->map.level == CHECK_REPLAY || (run->guarded->traits & TRAIT_HIDDEN_WRITES))
        return KILN_OK;
    for (const check_buffer *buffer = run->buffers.items; buffer < run->buffers.items + run->buffers.count; buffer++) {
        if (!buffer->must_fill && !history_of(buffer))
            continue;
        int shift =
            buffer->must_fill ? __builtin_ctzll(MAX(buffer->element_size, 1) | buffer->pointer | COARSEST_MARK) : 0;
        size_t first = (buffer->span.start >> shift) / GUARD_MARK_WORD * GUARD_MARK_WORD,
               last = (buffer->span.end - 1) >> shift;
        NEED(PUSH(run->arena, &run->outputs,
                  (check_output){
                      buffer, {-first, (uint64_t)shift}, .marks_size = round_up(last + 1 - first, GUARD_MARK_WORD)}));
    }
    return KILN_OK;
}

/* Bounds. */

static guard_nan_test nan_test_of(kiln_type type)
{
    return type == KILN_F16    ? (guard_nan_test)GUARD_NAN_F16
           : type == KILN_BF16 ? (guard_nan_test)GUARD_NAN_BF16
           : type == KILN_F32  ? (guard_nan_test)GUARD_NAN_F32
           : type == KILN_F64  ? (guard_nan_test)GUARD_NAN_F64
                               : (guard_nan_test){0};
}

static uint32_t flags_of(const check_run *run, const check_buffer *buffer)
{
    const buffer_bounds *given = buffer->bounds;
    const kiln_parameter *parameter = &run->info->parameters[buffer->parameter];
    bool is_fresh = (given->must_fill || given->is_blank) && !(run->guarded->traits & TRAIT_HIDDEN_WRITES);
    bool is_of_numbers =
        parameter->type == KILN_POINTER && parameter->element != KILN_STRUCT && kiln_type_size(parameter->element) > 0;
    return (buffer->basis == BASIS_NUMBER ? GUARD_UNTRACED : 0) | (given->is_input ? GUARD_INPUT : 0) |
           (is_fresh && run->has_cells ? GUARD_FRESH : 0) | (given->is_scratch ? GUARD_SCRATCH : 0) |
           (is_of_numbers ? 0 : GUARD_RECORDS);
}

static void find_cells(guard_bounds *bounds, const check_run *run, CUdeviceptr address)
{
    const check_region *region = check_find_region(run, address);
    if (!region)
        return;
    bounds->region = run->device + run->regions_offset + (size_t)(region - run->regions.items) * sizeof(guard_region);
}

/* Any argument may alias an output. Writes stay quick where they all fall in one output, or in none. */
static void find_marks(guard_bounds *bounds, const check_run *run)
{
    guard_span span = bounds->allowed;
    for (const check_output *output = run->outputs.items; output < run->outputs.items + run->outputs.count; output++) {
        guard_span other = output->buffer->span;
        if (span.end <= other.start || other.end <= span.start)
            continue;
        if (bounds->marks.base || span.start < other.start || span.end > other.end)
            bounds->quick_writes = (guard_span){0};
        bounds->marks = output->marks;
    }
}

static guard_bounds bound_buffer(const check_run *run, const check_buffer *buffer)
{
    const buffer_bounds *given = buffer->bounds;
    guard_span span = buffer->span;
    guard_bounds bounds = {span, span, span, .flags = flags_of(run, buffer)};
    bounds.nan_test = nan_test_of(run->info->parameters[buffer->parameter].element);
    bounds.history = buffer->must_fill ? 0 : given->history;
    find_marks(&bounds, run);
    if (given->pitch > given->row) {
        bounds.row = given->row;
        bounds.pitch = given->pitch;
        bounds.inverse = UINT64_MAX / given->pitch;
    }
    find_cells(&bounds, run, span.start);
    if (bounds.pitch || given->is_input)
        bounds.quick_writes = (guard_span){0};
    if (run->map.level == CHECK_FULL && (bounds.pitch || bounds.region || (bounds.flags & GUARD_FRESH)))
        bounds.quick_reads = (guard_span){0};
    return bounds;
}

static guard_bounds bound_variable(const check_run *run, const guard_origin *origin)
{
    guard_span span = {0, origin->size ? origin->size : run->launch->shared_bytes};
    guard_bounds bounds = {span, span, span, .flags = GUARD_RECORDS};
    CUdeviceptr address;
    size_t size;
    if (run->regions.count > 0 && origin->space == PTX_GLOBAL &&
        kernel_locate_variable(&address, &size, run->launch->kernel, origin->symbol))
        find_cells(&bounds, run, address);
    if (run->map.level == CHECK_FULL && (bounds.region || origin->space == PTX_SHARED))
        bounds.quick_reads = (guard_span){0};
    return bounds;
}

static guard_bounds bound_origin(const check_run *run, size_t tag)
{
    const guard_origin *origin = &run->map.origins.items[tag];
    if (run->by_tag[tag])
        return bound_buffer(run, run->by_tag[tag]);
    if (origin->space == PTX_PARAM || origin->space == PTX_GENERIC)
        return (guard_bounds){.flags = GUARD_UNTRACED | GUARD_RECORDS};
    return bound_variable(run, origin);
}

/* The table. */

/* Its parts that are copied from the host, in order. The faults, departures, freed blocks and marks follow, and are
 * cleared. */
typedef struct table_plan {
    size_t known, allocations, tensors, handles, offsets, manners, departures, freed, size;
} table_plan;

static table_plan plan_table(check_run *run)
{
    table_plan plan = {0};
    place_part(&plan.size, sizeof(guard_table) + run->map.origins.count * sizeof(guard_bounds));
    run->outputs_offset = place_part(&plan.size, run->outputs.count * sizeof(guard_output));
    run->regions_offset = place_part(&plan.size, run->regions.count * sizeof(guard_region));
    plan.known = place_part(&plan.size, run->known.count * sizeof(guard_span));
    plan.tensors = place_part(&plan.size, run->tensors.count * sizeof(guard_tensor));
    plan.allocations = place_part(&plan.size, run->allocations.count * sizeof(guard_span));
    plan.handles = place_part(&plan.size, run->handles.count * sizeof(guard_handle));
    plan.offsets = place_part(&plan.size, run->map.offsets.count * sizeof(int32_t));
    plan.manners = place_part(&plan.size, run->map.sites.count);
    run->faults_offset = place_part(&plan.size, run->map.sites.count * sizeof(guard_fault));
    const unsigned *grid = run->launch->grid;
    if (run->guarded->traits & TRAIT_CLUSTER_MEMORY)
        plan.departures = place_part(&plan.size, sizeof(guard_departures) * grid[0] * grid[1] * grid[2]);
    /* A function that is defined elsewhere could allocate a block again unseen. */
    if ((run->guarded->traits & (TRAIT_FREES | TRAIT_HIDDEN_WRITES)) == TRAIT_FREES)
        plan.freed = place_part(&plan.size, sizeof(uint64_t) << GUARD_FREED_BITS);
    for (check_output *output = run->outputs.items; output < run->outputs.items + run->outputs.count; output++)
        output->marks_offset = place_part(&plan.size, output->marks_size);
    return plan;
}

static void *part_of(const check_run *run, size_t offset)
{
    return (char *)run->table + offset;
}

static void copy_part(const check_run *run, size_t offset, const void *items, size_t size)
{
    if (size > 0)
        memcpy(part_of(run, offset), items, size);
}
#define COPY_LIST(run, offset, list) copy_part(run, offset, (list).items, (list).count * sizeof *(list).items)

static uint32_t shared_limit(const check_run *run)
{
    size_t own = (size_t)run->static_shared + run->launch->shared_bytes;
    return (uint32_t)own + (run->context->device.compute_capability >= 80 ? RESERVED_SHARED : 0);
}

static void fill_table(const check_run *run, table_plan plan)
{
    guard_table *table = run->table;
    *table = (guard_table){.faults = run->device + run->faults_offset,
                           .known = run->device + plan.known,
                           .outputs = run->device + run->outputs_offset,
                           .offsets = run->device + plan.offsets,
                           .tensors = run->device + plan.tensors,
                           .departures = plan.departures ? run->device + plan.departures : 0,
                           .stack_bytes = run->stack_bytes ? run->stack_bytes : UINT64_MAX,
                           .allocations = run->device + plan.allocations,
                           .handles = run->device + plan.handles,
                           .freed = plan.freed ? run->device + plan.freed : 0,
                           .heap = run->heap,
                           .known_count = (uint32_t)run->known.count,
                           .output_count = (uint32_t)run->outputs.count,
                           .tensor_count = (uint32_t)run->tensors.count,
                           .allocation_count = (uint32_t)run->allocations.count,
                           .handle_count = (uint32_t)run->handles.count,
                           .knows_tensor_maps = check_knows_tensor_maps(run),
                           .shared_limit = shared_limit(run),
                           .shadow = run->shadow};
    table->shadow.regions = run->device + run->regions_offset;
    table->shadow.manners = run->device + plan.manners;
    table->shadow.dynamic_bytes = run->launch->shared_bytes;
    for (size_t tag = 0; tag < run->map.origins.count; tag++)
        ((guard_bounds *)(table + 1))[tag] = bound_origin(run, tag);
    for (size_t i = 0; i < run->outputs.count; i++)
        ((guard_output *)part_of(run, run->outputs_offset))[i] =
            (guard_output){run->outputs.items[i].buffer->span, run->outputs.items[i].marks};
    for (size_t i = 0; i < run->regions.count; i++)
        ((guard_region *)part_of(run, run->regions_offset))[i] = run->regions.items[i].device;
    COPY_LIST(run, plan.known, run->known);
    COPY_LIST(run, plan.allocations, run->allocations);
    COPY_LIST(run, plan.tensors, run->tensors);
    COPY_LIST(run, plan.handles, run->handles);
    COPY_LIST(run, plan.offsets, run->map.offsets);
    for (size_t i = 0; i < run->map.sites.count; i++) {
        const guard_site *site = &run->map.sites.items[i];
        ((uint8_t *)part_of(run, plan.manners))[i] =
            (uint8_t)(site->manner | (site->access > KILN_ACCESS_READ ? GUARD_MANNER_WRITES : 0) |
                      (site->is_observed ? GUARD_MANNER_OBSERVED : 0));
    }
}

/* A scratch buffer's marks start as a copy of its history, and are copied back only at the end, since a replay needs
 * the history as it was. */
static kiln_status copy_history(const check_run *run, const check_output *output, bool to_marks)
{
    CUdeviceptr history = history_of(output->buffer), marks = output->marks.base + output->buffer->pointer;
    DRIVER(run->context, cuMemcpyAsync, to_marks ? marks : history, to_marks ? history : marks,
           output->buffer->bounds->size, run->stream);
    return KILN_OK;
}

kiln_status check_upload_table(check_run *run)
{
    TRY(list_outputs(run));
    table_plan plan = plan_table(run);
    NEED(run->table = arena_alloc(run->arena, 1, run->faults_offset));
    TRY(scratch_alloc(&run->device, run->arena, run->context, run->stream, plan.size));
    for (check_output *output = run->outputs.items; output < run->outputs.items + run->outputs.count; output++)
        output->marks.base += run->device + output->marks_offset;
    fill_table(run, plan);
    DRIVER(run->context, cuMemcpyAsync, run->device, (CUdeviceptr)run->table, run->faults_offset, run->stream);
    if (plan.size > run->faults_offset)
        DRIVER(run->context, cuMemsetD8Async, run->table->faults, 0, plan.size - run->faults_offset, run->stream);
    for (const check_output *output = run->outputs.items; output < run->outputs.items + run->outputs.count; output++)
        if (!output->buffer->must_fill)
            TRY(copy_history(run, output, true));
    return KILN_OK;
}

/* Marks. */

kiln_status check_queue_counters(const check_run *run)
{
    for (size_t i = 0; i < run->outputs.count; i++) {
        const check_output *output = &run->outputs.items[i];
        CUdeviceptr marks = run->device + output->marks_offset;
        CUdeviceptr total = run->table->outputs + i * sizeof(guard_output) + offsetof(guard_output, clear_bits);
        uint64_t words = output->marks_size / GUARD_MARK_WORD;
        if (output->buffer->must_fill)
            TRY(check_queue_helper(run, GUARD_COUNTER, words, (void *[]){&marks, &words, &total}));
    }
    return KILN_OK;
}

/* The marks come to the host only if more are clear than those that pad them to whole words. */
kiln_status check_collect_unwritten(check_run *run)
{
    const guard_output *counted = part_of(run, run->outputs_offset);
    for (size_t i = 0; i < run->outputs.count; i++) {
        ARENA(scratch);
        const check_output *output = &run->outputs.items[i];
        guard_span span = output->buffer->span;
        size_t used = ((span.end - 1) >> output->marks.shift) + 1 - (span.start >> output->marks.shift);
        if (!output->buffer->must_fill || counted[i].clear_bits == (output->marks_size - used) * 8)
            continue;
        unsigned char *marks = NEW(&scratch, unsigned char, output->marks_size);
        TRY(check_download(marks, run, run->device + output->marks_offset, output->marks_size));
        TRY(check_report_unwritten(run, output, marks));
    }
    return KILN_OK;
}

/* A buffer that has no marks of its own may have been written anywhere. */
kiln_status check_keep_history(const check_run *run)
{
    for (const check_buffer *buffer = run->buffers.items; buffer < run->buffers.items + run->buffers.count; buffer++) {
        const check_output *marked = NULL;
        for (size_t i = 0; i < run->outputs.count && !buffer->must_fill; i++)
            marked = run->outputs.items[i].buffer == buffer ? &run->outputs.items[i] : marked;
        if (marked)
            TRY(copy_history(run, marked, false));
        else if (history_of(buffer))
            DRIVER(run->context, cuMemsetD8Async, history_of(buffer), 0xFF, buffer->bounds->size, run->stream);
    }
    return KILN_OK;
}
