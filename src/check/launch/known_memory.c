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

/* Scans all of `reached`, and adds to it what that finds. If `*why_open` is set already, it only adds. */
static kiln_status follow_pointers(const char **why_open, reachable *search, check_run *run)
{
    bool has_pointers, scans = !*why_open;
    for (size_t i = 0, added = 0, left = MOST_SEARCHED_BYTES;; i++) {
        for (; added < search->found.count; added++) {
            allocation found = search->found.items[added];
            NEED(PUSH(run->arena, &run->reached, (guard_span){found.start, found.start + found.size}));
        }
        if (i == run->reached.count || !scans)
            return KILN_OK;
        guard_span span = run->reached.items[i];
        size_t size = span.end - span.start;
        if (size > left)
            *why_open = "its buffers are too large to search for pointers";
        if (size > left || size == 0)
            continue;
        left -= size;
        kiln_status status = reachable_scan_memory(&has_pointers, search, run->stream, (const void *)span.start, size);
        if (status != KILN_ERROR_BUFFER_TOO_SMALL && status != KILN_ERROR_DRIVER)
            TRY(status);
        else
            *why_open = "one of its buffers cannot be searched for pointers";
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

kiln_status check_find_known(const char **why_open, check_run *run)
{
    static const char unlisted[] =
        "it or its module can reach memory that the driver does not list (malloc's, a grid barrier's or a parameter's)";
    TRY(check_find_heap(run));
    reachable search = {run->context, run->arena, {run->heap.span.start, run->heap.span.end - run->heap.span.start}};
    *why_open = run->guarded->traits & TRAIT_HIDDEN_MEMORY ? unlisted : NULL;
    TRY(add_roots(&search, run));
    TRY(follow_pointers(why_open, &search, run));
    if (search.has_heap_pointers)
        *why_open = unlisted;
    if (search.has_host_pointers)
        *why_open = "some of its data points to the host's memory, which this GPU can reach";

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
    return *why_open ? open_up(run) : KILN_OK;
}
