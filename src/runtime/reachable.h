/* The allocations that some data points into. The driver lists none, so they are found as a conservative garbage
 * collector would: by asking it about every aligned word that could be a pointer. Needs ENTER. */
#pragma once

#include "base/table.h"
#include "runtime/memory.h"

/* The caller sets `context`, `arena` and perhaps `heap`, and leaves the rest zero. */
typedef struct reachable {
    kiln_context *context;
    arena *arena;
    allocation heap; /* that of a kernel's malloc, which the driver does not know */
    bool has_heap_pointers;
    allocation_list found;  /* each once, in the order of finding */
    bool has_host_pointers; /* a word points to ordinary host memory, and this device can use that */

    table starts;           /* the start of each allocation in `found` */
    size_t misses;          /* words that pointed into none */
    allocation latest;      /* the last allocation that a word pointed into */
    allocation_list mapped; /* the process's address space, in order */
} reachable;

/* Adds to `found` what the words of host memory point into. `*has_pointers` is set if any does, and else left alone. */
kiln_status reachable_scan(bool *has_pointers, reachable *reached, bytes words);

/* The same for memory of any kind, as the stream's earlier work leaves it. */
kiln_status reachable_scan_memory(bool *has_pointers, reachable *reached, CUstream stream, const void *memory,
                                  size_t size);

/* The same for `heap`, all of which must be mapped. */
kiln_status reachable_scan_heap(reachable *reached, CUstream stream);

/* Whether elements of that type could be or contain a pointer, as bytes, structs and 64-bit integers can. */
bool type_may_hold_pointers(kiln_type type);
