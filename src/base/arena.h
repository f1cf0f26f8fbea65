/* The one way to clean up: an arena owns memory and resources, and releases them all at once. */
#pragma once

#include "base/error.h"
#include <stdbool.h>
#include <stdint.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define ORDER(a, b) (((a) > (b)) - ((a) < (b))) /* as qsort wants it */

/* Zero is an empty arena, and it may be moved by assignment. One thread uses it at a time. */
typedef struct arena {
    struct arena_block *blocks;
    struct arena_cleanup *cleanups;
    char *next;
    size_t left;
} arena;

/* Declares an arena that is freed when its scope ends. */
#define ARENA(name) __attribute__((cleanup(arena_free))) struct arena name = {0}

/* Runs the deferred calls, newest first, then frees the memory. The arena may itself live in that memory.
 * It keeps the thread's diagnostic, so cleaning up after a failure never hides that failure. */
void arena_free(arena *arena);

/* Returns all that `from` holds, and leaves it empty. An object is built in a scoped arena, and takes it over this way
 * once it is whole. */
arena arena_move(arena *from);

/* Zeroed memory, aligned for any type; NULL only where memory ran out. */
#define NEW(arena, type, count) ((type *)arena_alloc(arena, count, sizeof(type)))
void *arena_alloc(arena *arena, size_t count, size_t size);

/* Copies that end with a NUL beyond their size. */
void *arena_copy(arena *arena, const void *data, size_t size);
char *arena_string(arena *arena, const char *string);
PRINTF(2) char *arena_format(arena *arena, const char *format, ...);

/* Has the arena call `release(resource)`. If it cannot, it releases the resource now and returns false. */
MUST_USE bool arena_defer(arena *arena, void (*release)(void *), void *resource);

/* Has `owner` free `other`, with all that it holds by then. `other` lasts as long as `owner`. Fails as arena_defer. */
MUST_USE bool arena_nest(arena *owner, arena *other);

/* Has `owner` free all that `from` holds, leaving that empty. If it cannot, it frees it now and returns false. */
MUST_USE bool arena_adopt(arena *owner, arena *from);

/* A growing array in an arena; zero is empty. Growing moves the items. `NEED(PUSH(arena, &list, item));` */
#define LIST(type)                                                    \
    struct {                                                          \
        type *items; /* NOLINT(bugprone-macro-parentheses): a type */ \
        size_t count, capacity;                                       \
    }
#define PUSH(arena, list, ...)                                                                                  \
    (arena_grow(arena, &(list)->items, (list)->count, &(list)->capacity, sizeof(__typeof__(*(list)->items))) && \
     ((list)->items[(list)->count] = (__VA_ARGS__), ++(list)->count))

/* Makes room for one more item. `items` is the address of the list's pointer. */
MUST_USE bool arena_grow(arena *arena, void *items, size_t count, size_t *capacity, size_t size);
