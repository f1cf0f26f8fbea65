/* The memory that an untraced address may be in. */
#include "check/launch/run.h"

#include "runtime/reachable.h"
#include <stdlib.h>

enum { ALLOCATION_ALIGNMENT = 256 };
#define HIGHEST_POINTER ((uint64_t)1 << 57)

bool check_may_hold_pointers(const kiln_parameter *parameter)
{
    return parameter->type != KILN_POINTER || type_may_hold_pointers(parameter->element);
}

/* Puts the buffers and variables that may hold pointers in `reached`, and scans the other arguments. */
static kiln_status add_roots(reachable *search, check_run *run)
{
    bool has_pointers;
    for (const check_buffer *buffer = run->buffers.items; buffer < run->buffers.items + run->buffers.count; buffer++)
        if (check_may_hold_pointers(&run->info->parameters[buffer->parameter]) && buffer->span.end < HIGHEST_POINTER)
            NEED(PUSH(run->arena, &run->reached, buffer->span));
    for (size_t i = 0; i < run->info->parameter_count; i++)
        if (run->info->parameters[i].type != KILN_POINTER)
            TRY(reachable_scan(&has_pointers, search, (bytes){run->values[i], run->info->parameters[i].size}));
    for (const check_buffer *buffer = run->buffers.items; buffer < run->buffers.items + run->buffers.count; buffer++)
        search->has_heap_pointers |=
            buffer->basis == BASIS_NUMBER && buffer->pointer - search->heap.start < search->heap.size;
    for (size_t tag = 0; tag < run->map.origins.count; tag++) {
        const guard_origin *origin = &run->map.origins.items[tag];
        CUdeviceptr address;
        size_t size;
        if ((origin->space == PTX_GLOBAL || origin->space == PTX_CONST) &&
            kernel_locate_variable(&address, &size, run->launch->kernel, origin->symbol))
            NEED(PUSH(run->arena, &run->reached, (guard_span){address, address + size}));
    }
    return KILN_OK;
}

/* A buffer may span two allocations, which the driver cannot copy at once. */
static kiln_status scan_span(reachable *search, check_run *run, guard_span span)
{
    bool has_pointers;
    for (uint64_t at = span.start, end; at < span.end; at = end) {
        end = check_find_allocation(run->context, at).end;
        end = end ? MIN(end, span.end) : span.end;
        kiln_status status = reachable_scan_memory(&has_pointers, search, run->stream, (const void *)at, end - at);
        if (status != KILN_ERROR_BUFFER_TOO_SMALL && status != KILN_ERROR_DRIVER)
            TRY(status);
        else
            run->why_open = "one of its buffers cannot be searched for pointers";
    }
    return KILN_OK;
}

/* The quick check spends little on the search. It spends nothing where that would serve only tensor maps that are
 * likely to be arguments. */
static uint64_t count_searchable_bytes(const check_run *run)
{
    enum { OF_QUICK_CHECK = 16 << 20 };
    if (run->is_behind)
        return 0;
    if (run->map.level != CHECK_BOUNDS)
        return UINT64_MAX;
    return (run->guarded->traits & (TRAIT_PARAMETERS | TRAIT_UNTRACED | TRAIT_FREES)) == TRAIT_PARAMETERS
               ? 0
               : OF_QUICK_CHECK;
}

static bool can_afford(uint64_t *left, check_run *run, guard_span span)
{
    bool can = span.end - span.start <= *left;
    if (can)
        *left -= span.end - span.start;
    else
        run->why_open = run->is_behind ? "its buffers cannot be searched for pointers while its stream is held up"
                                       : "its buffers are too large for the quick check to search for pointers";
    return can;
}

/* Scans all of `reached`, and the heap if that leads there, and adds to `reached` what they point into. */
static kiln_status follow_pointers(reachable *search, check_run *run)
{
    uint64_t left = count_searchable_bytes(run);
    bool may_scan_heap = run->heap.is_exact;
    CUdeviceptr shadow; /* a number may happen to point there */
    TRY(check_find_kept(&shadow, run->context));
    for (size_t next = 0, added = 0;;) {
        if (added < search->found.count) {
            allocation found = search->found.items[added++];
            if (found.start != shadow)
                NEED(PUSH(run->arena, &run->reached, (guard_span){found.start, found.start + found.size}));
        } else if (next < run->reached.count) {
            guard_span span = run->reached.items[next++];
            if (can_afford(&left, run, span))
                TRY(scan_span(search, run, span));
        } else if (may_scan_heap && search->has_heap_pointers) {
            may_scan_heap = false;
            if (can_afford(&left, run, run->heap.span))
                TRY(reachable_scan_heap(search, run->stream));
        } else {
            return KILN_OK;
        }
    }
}

static int by_start(const void *a, const void *b)
{
    uint64_t left = ((const guard_span *)a)->start, right = ((const guard_span *)b)->start;
    return ORDER(left, right);
}

static void merge_known(check_run *run)
{
    guard_span *spans = run->known.items;
    size_t count = 0;
    if (run->known.count > 1)
        qsort(spans, run->known.count, sizeof *spans, by_start);
    for (size_t i = 0; i < run->known.count; i++) {
        if (count > 0 && spans[i].start <= spans[count - 1].end)
            spans[count - 1].end = MAX(spans[count - 1].end, spans[i].end);
        else if (spans[i].end)
            spans[count++] = spans[i];
    }
    run->known.count = count;
}

/* Allows every address but those of the null page and of the padding after each allocation. */
static kiln_status open_up(check_run *run)
{
    uint64_t from = GUARD_NULL_PAGE_END;
    for (guard_span *span = run->known.items; span < run->known.items + run->known.count; span++) {
        span->start = MIN(span->start, from);
        from = (span->end + ALLOCATION_ALIGNMENT - 1) / ALLOCATION_ALIGNMENT * ALLOCATION_ALIGNMENT;
    }
    NEED(PUSH(run->arena, &run->known, (guard_span){from, HIGHEST_POINTER}));
    return KILN_OK;
}

kiln_status check_find_known(check_run *run)
{
    TRY(check_find_heap(run));
    reachable search = {run->context, run->arena, {run->heap.span.start, run->heap.span.end - run->heap.span.start}};
    TRY(add_roots(&search, run));
    TRY(follow_pointers(&search, run));
    bool knows_ends = run->heap.is_exact || run->heap.is_emulated;
    if (!knows_ends && (run->guarded->traits & TRAIT_HEAP))
        run->why_open = "it is not known where malloc's heap ends";
    if (!run->heap.is_exact && search.has_heap_pointers)
        run->why_open = "some of its data points into malloc's heap, which cannot be searched for pointers here";
    if (search.has_host_pointers)
        run->why_open = "some of its data points to the host's memory, which this GPU can reach";

    allocation_list own;
    TRY(memory_list(&own, run->arena, run->context));
    for (size_t i = 0; i < own.count; i++)
        NEED(PUSH(run->arena, &run->known, (guard_span){own.items[i].start, own.items[i].start + own.items[i].size}));
    for (size_t i = 0; i < run->buffers.count; i++)
        NEED(PUSH(run->arena, &run->known, run->buffers.items[i].allocation));
    for (size_t i = 0; i < run->reached.count; i++)
        NEED(PUSH(run->arena, &run->known, run->reached.items[i]));
    merge_known(run);
    for (size_t i = 0; i < run->known.count && (run->guarded->traits & TRAIT_FREES); i++)
        if (run->known.items[i].end < HIGHEST_POINTER)
            NEED(PUSH(run->arena, &run->allocations, run->known.items[i]));
    if (run->why_open)
        return open_up(run);
    if (run->heap.span.end < HIGHEST_POINTER) /* a full one may be anywhere */
        NEED(PUSH(run->arena, &run->known, run->heap.span));
    merge_known(run);
    return KILN_OK;
}
