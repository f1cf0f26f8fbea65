#include "base/arena.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Under a sanitizer, and where allocation failures are tested, each allocation must be the C library's own. */
#ifdef KILN_EXACT_ALLOCATIONS
enum { BLOCK_BYTES = 0, ALIGNMENT = 1 };
#else
enum { BLOCK_BYTES = 4000, ALIGNMENT = _Alignof(max_align_t) };
#endif

typedef struct arena_block {
    struct arena_block *previous;
    _Alignas(max_align_t) char data[];
} arena_block;

typedef struct arena_cleanup {
    struct arena_cleanup *previous;
    void (*release)(void *);
    void *resource;
} arena_cleanup;

arena arena_move(arena *from)
{
    arena moved = *from;
    *from = (arena){0};
    return moved;
}

void arena_free(arena *arena)
{
    struct arena owned = arena_move(arena);
    for (arena_cleanup *cleanup = owned.cleanups; cleanup; cleanup = cleanup->previous) {
        error_hold();
        cleanup->release(cleanup->resource);
        error_release();
    }
    while (owned.blocks) {
        arena_block *block = owned.blocks;
        owned.blocks = block->previous;
        free(block);
    }
}

static char *add_block(arena *arena, size_t size)
{
    arena_block *block = calloc(1, sizeof *block + size);
    if (!block)
        return NULL;
    block->previous = arena->blocks;
    arena->blocks = block;
    return block->data;
}

void *arena_alloc(arena *arena, size_t count, size_t size)
{
    size_t total;
    if (__builtin_mul_overflow(count, size, &total) || total > PTRDIFF_MAX / 2)
        return NULL;
    total = (MAX(total, 1) + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    if (total > arena->left) {
        if (total > BLOCK_BYTES / 4)
            return add_block(arena, total);
        /* Most arenas hold little, and clearing a whole block would be most of their cost. */
        size_t room = arena->next ? BLOCK_BYTES : BLOCK_BYTES / 4;
        char *fresh = add_block(arena, room);
        if (!fresh)
            return NULL;
        arena->next = fresh;
        arena->left = room;
    }
    void *memory = arena->next;
    arena->next += total;
    arena->left -= total;
    return memory;
}

void *arena_copy(arena *arena, const void *data, size_t size)
{
    void *copy = arena_alloc(arena, size + 1, 1);
    return copy && size > 0 ? memcpy(copy, data, size) : copy;
}

char *arena_string(arena *arena, const char *string)
{
    return arena_copy(arena, string, strlen(string));
}

char *arena_format(arena *arena, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    char *string = length < 0 ? NULL : NEW(arena, char, (size_t)length + 1);
    if (!string)
        return NULL;
    va_start(arguments, format);
    vsnprintf(string, (size_t)length + 1, format, arguments);
    va_end(arguments);
    return string;
}

bool arena_defer(arena *arena, void (*release)(void *), void *resource)
{
    arena_cleanup *cleanup = NEW(arena, arena_cleanup, 1);
    if (!cleanup) {
        release(resource);
        return false;
    }
    *cleanup = (arena_cleanup){arena->cleanups, release, resource};
    arena->cleanups = cleanup;
    return true;
}

static void release_nested(void *nested)
{
    arena_free(nested);
}

bool arena_nest(arena *owner, arena *other)
{
    return arena_defer(owner, release_nested, other);
}

bool arena_adopt(arena *owner, arena *from)
{
    arena *adopted = NEW(from, arena, 1);
    if (!adopted) {
        arena_free(from);
        return false;
    }
    *adopted = arena_move(from);
    return arena_nest(owner, adopted);
}

bool arena_grow(arena *arena, void *items, size_t count, size_t *capacity, size_t size)
{
    if (count < *capacity)
        return true;
    size_t larger = MAX(count * 2, 8);
    void *old, *grown = arena_alloc(arena, larger, size);
    if (!grown)
        return false;
    memcpy(&old, items, sizeof old);
    if (count > 0)
        memcpy(grown, old, count * size);
    memcpy(items, &grown, sizeof grown);
    *capacity = larger;
    return true;
}
