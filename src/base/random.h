/* Seeded random numbers (SplitMix64), the same on every machine. The state is the seed. */
#pragma once

#include <stdint.h>

static inline uint64_t random_next(uint64_t *state)
{
    uint64_t mixed = *state += 0x9E3779B97F4A7C15u;
    mixed = (mixed ^ (mixed >> 30)) * 0xBF58476D1CE4E5B9u;
    mixed = (mixed ^ (mixed >> 27)) * 0x94D049BB133111EBu;
    return mixed ^ (mixed >> 31);
}

/* From 0 to `bound` - 1. */
static inline uint64_t random_below(uint64_t *state, uint64_t bound)
{
    return (uint64_t)(__extension__(unsigned __int128) random_next(state) * bound >> 64);
}

/* In [0, 1). */
static inline double random_unit(uint64_t *state)
{
    return (double)(random_next(state) >> 11) * 0x1p-53;
}
