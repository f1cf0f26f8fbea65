/* What the handlers share, and those that the decoder names. */
#pragma once

#include "emulator/machine.h"

handler integer_add, bitwise_xor, shared_variable_address, branch, leave_function, pass_argument, take_result, trap,
    no_effect, store, update, wait_for_warpgroup;

/* NULL where the emulator has none. */
handler *special_register_named(bytes name);
handler *system_call_named(const char *name);

/* Lets go whatever was waiting only for lanes of this warp that have now exited. */
void release_waiters(warp *warp);

/* For an instruction that all 32 lanes run as one. True if they are running it now. Otherwise those that are there
 * wait, and the handler is called again once all have come. It is a fault if some never can. */
bool warp_converge(warp *warp, const operation *op);

/* Integers. */

static inline uint32_t type_bits(ptx_type type)
{
    return 8u * ptx_types[type].size;
}

static inline uint64_t low_bits(uint64_t count)
{
    return count >= 64 ? UINT64_MAX : ((uint64_t)1 << count) - 1;
}

/* Widens values of one type to 64 bits, and orders them, with no branch. */
typedef struct integer_type {
    uint64_t mask, sign, bias;
    uint32_t bits;
} integer_type;

static inline integer_type integer_type_sized(uint32_t bits, bool is_signed)
{
    return (integer_type){low_bits(bits), (uint64_t)is_signed << ((bits - 1) & 63), (uint64_t)is_signed << 63, bits};
}

static inline integer_type integer_type_of(ptx_type type)
{
    return integer_type_sized(type_bits(type), ptx_types[type].class == 's');
}

static inline uint64_t widen(integer_type type, uint64_t bits)
{
    return ((bits & type.mask) ^ type.sign) - type.sign;
}

static inline bool is_less(integer_type type, uint64_t a, uint64_t b)
{
    return (a ^ type.bias) < (b ^ type.bias);
}

/* Defines a handler that gives each lane `result`, which may be worked out for lanes that are not enabled too.
 * It sees the inputs as they are (x, y, z, w), and widened from the operation's last type (a, b, c). */
#define LANEWISE(name, ...)                                                                                    \
    void name(warp *warp, const operation *op)                                                                 \
    {                                                                                                          \
        const integer_type type = integer_type_of(op->source_type);                                            \
        const uint64_t *xs = input(warp, op, 1), *ys = input(warp, op, 2);                                     \
        const uint64_t *zs = input(warp, op, 3), *ws = input(warp, op, 4);                                     \
        lanes results;                                                                                         \
        for (uint32_t lane = 0; lane < LANES; lane++) {                                                        \
            __attribute__((unused)) const uint64_t x = xs[lane], y = ys[lane], z = zs[lane], w = ws[lane],     \
                                                   a = widen(type, x), b = widen(type, y), c = widen(type, z); \
            results.of[lane] = (uint64_t)(__VA_ARGS__);                                                        \
        }                                                                                                      \
        commit(warp, output(warp, op, 0), &results);                                                           \
    }                                                                                                          \
    _Static_assert(true, "a semicolon follows")

/* What an atomic, a warp's reduction or a combined comparison makes of two widened integers. */
uint64_t reduce_integers(reduction reduction, integer_type type, uint64_t a, uint64_t b);

/* Memory. */

/* The host's address of `size` bytes that a lane names in `space`. Any other access is a fault. */
char *locate(warp *warp, const operation *op, uint32_t lane, ptx_space space, uint64_t address, uint64_t size,
             bool writing);

void check_alignment(warp *warp, const operation *op, uint32_t lane, uint64_t address, uint64_t size);

/* The shared or generic address of the same place in another block of the cluster. */
uint64_t address_in_block(const warp *warp, uint64_t address, uint32_t rank);

/* Where a swizzle of rows of 16 << `bits` bytes puts a shared address: it flips bits 4 and up by bits 7 and up. */
static inline uint64_t swizzled(uint64_t address, uint32_t bits)
{
    return address ^ (address >> 7 & low_bits(bits)) << 4;
}

/* Does at `place` what an atomic of the operation's reduction does, on an element of `type`. */
void reduce_in_memory(const operation *op, ptx_type type, char *place, uint64_t value);

/* Writes one lane's asynchronous copy to the shared memory at `to`, and tells the mbarrier. A multicast does both in
 * each block of the mask `ranks`. */
void deliver(warp *warp, const operation *op, uint32_t lane, uint64_t to, bytes data, uint64_t mbarrier,
             uint64_t ranks);

#define MBARRIER_BYTES "mbarrier::complete_tx::bytes "
#define SHARED "shared|shared::cta|shared::cluster"
#define SCOPES "cta|cluster|gpu|sys"
#define PREFETCH "[L2::64B|L2::128B|L2::256B]"

/* The address in the operation's slot `index`, which is its address number `which`. */
static inline uint64_t address_in(const warp *warp, const operation *op, uint32_t lane, int index, int which)
{
    return (input(warp, op, index)[lane] + op->addresses[which].offset) & op->addresses[which].mask;
}
