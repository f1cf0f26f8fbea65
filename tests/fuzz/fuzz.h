/* What the fuzz targets share. Besides not crashing, a reader must refuse with a diagnostic. */
#pragma once

#include "store/seal.h"
#include <stdio.h>
#include <stdlib.h>

/* Defines the target. `input` has a NUL beyond it, as a file that was read has. */
#define FUZZ(input, arena)                                             \
    static void fuzz(bytes, struct arena *);                           \
    int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);      \
    int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)       \
    {                                                                  \
        ARENA(memory);                                                 \
        error_restore(KILN_OK, "");                                    \
        fuzz((bytes){arena_copy(&memory, data, size), size}, &memory); \
        return 0;                                                      \
    }                                                                  \
    /* NOLINTNEXTLINE(bugprone-macro-parentheses): declarations */     \
    static void fuzz(bytes input, struct arena *arena)

#define require(condition) ((condition) ? (void)0 : fuzz_fail(#condition))
static inline _Noreturn void fuzz_fail(const char *condition)
{
    fprintf(stderr, "does not hold: %s\n%s\n", condition, kiln_last_error());
    abort();
}

static inline bool accepted(kiln_status status)
{
    require(status == KILN_OK || (status != KILN_ERROR_OUT_OF_MEMORY && *kiln_last_error()));
    return status == KILN_OK;
}

/* The input with its checksum put right, which no fuzzer would do by chance. */
static inline bytes resealed(arena *arena, bytes input, seal seal)
{
    builder out = {.arena = arena};
    size_t frame = MIN(input.size, SEAL_BYTES);
    seal_begin(&out);
    builder_add(&out, input.data + frame, input.size - frame);
    require(seal_finish(&input, &out, seal) == KILN_OK);
    return input;
}
