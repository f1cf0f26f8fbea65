/* Asynchronous copies, which here finish at once, and the barriers in shared memory that count them. */
#include "emulator/instructions/instructions.h"

typedef struct memory_barrier {
    __extension__ uint64_t phase : 1, expected : 20, pending : 20, transfer_bytes : 23;
} memory_barrier;

static char *locate_aligned(warp *warp, const operation *op, uint32_t lane, int index, ptx_space space, uint64_t size,
                            uint64_t alignment, bool writing)
{
    int which = MIN(index - op->output_count, (int)COUNT(op->addresses) - 1);
    uint64_t address = address_in(warp, op, lane, index, which);
    check_alignment(warp, op, lane, address, alignment);
    return locate(warp, op, lane, space, address, size, writing);
}

/* Its fourth operand is how many bytes to read, or a predicate that says to read none. Zeros fill the rest. */
static void copy(warp *warp, const operation *op)
{
    bool hinted = ptx_has_modifier(op->origin, "L2::cache_hint"), limited = op->slot_count - hinted > 3;
    const ptx_operand *limit = &op->origin->operands[limited ? 3 : 2];
    bool by_predicate = limit->kind == PTX_REGISTER && limit->variable->type == PTX_PRED;
    EACH_LANE (lane, warp->enabled) {
        uint64_t size = input(warp, op, 2)[lane], given = input(warp, op, 3)[lane];
        uint64_t read = !limited ? size : by_predicate ? (given & 1 ? 0 : size) : MIN((uint32_t)given, size);
        char *to = locate_aligned(warp, op, lane, 0, PTX_SHARED, size, size, true);
        if (read > 0)
            memcpy(to, locate_aligned(warp, op, lane, 1, PTX_GLOBAL, read, size, false), read);
        memset(to + read, 0, size - read);
    }
}

static memory_barrier *barrier_at(warp *warp, const operation *op, uint32_t lane, int index, ptx_space space)
{
    size_t size = sizeof(memory_barrier);
    return (memory_barrier *)locate_aligned(warp, op, lane, index, space, size, size, true);
}

static void count_down(memory_barrier *barrier, uint64_t arrivals, uint64_t bytes_due)
{
    barrier->pending = (barrier->pending - arrivals) & 0xFFFFF;
    barrier->transfer_bytes = (barrier->transfer_bytes + bytes_due) & 0x7FFFFF;
    if (barrier->pending == 0 && barrier->transfer_bytes == 0) {
        barrier->phase = !barrier->phase;
        barrier->pending = barrier->expected;
    }
}

static void complete_bytes(warp *warp, const operation *op, uint32_t lane, uint64_t address, uint64_t size)
{
    check_alignment(warp, op, lane, address, sizeof(memory_barrier));
    count_down((memory_barrier *)locate(warp, op, lane, op->space, address, sizeof(memory_barrier), true), 0, -size);
}

void deliver(warp *warp, const operation *op, uint32_t lane, uint64_t to, bytes data, uint64_t mbarrier, uint64_t ranks)
{
    bool multicasts = ptx_has_modifier(op->origin, "multicast::cluster");
    EACH_LANE (rank, multicasts ? (uint16_t)ranks : 1) {
        uint64_t place = multicasts ? address_in_block(warp, to, rank) : to;
        if (data.size > 0)
            memmove(locate(warp, op, lane, PTX_SHARED, place, data.size, true), data.data, data.size);
        complete_bytes(warp, op, lane, multicasts ? address_in_block(warp, mbarrier, rank) : mbarrier, data.size);
    }
}

/* The mode is the space that it reads; the operation's space is the one that it writes. */
static void copy_bulk(warp *warp, const operation *op)
{
    EACH_LANE (lane, warp->enabled) {
        uint64_t size = (uint32_t)input(warp, op, 2)[lane], to = address_in(warp, op, lane, 0, 0);
        check_alignment(warp, op, lane, size, 16);
        check_alignment(warp, op, lane, size > 0 ? to : 0, 16);
        bytes data = {size > 0 ? locate_aligned(warp, op, lane, 1, (ptx_space)op->mode, size, 16, false) : "", size};
        if (op->space == PTX_SHARED)
            deliver(warp, op, lane, to, data, address_in(warp, op, lane, 3, 2), input(warp, op, 4)[lane]);
        else if (size > 0)
            memmove(locate(warp, op, lane, op->space, to, size, true), data.data, size);
    }
}

/* st.async and red.async. */
static void store_and_signal(warp *warp, const operation *op)
{
    (op->reduction ? update : store)(warp, op);
    EACH_LANE (lane, warp->enabled)
        complete_bytes(warp, op, lane, address_in(warp, op, lane, 1 + op->width, 1),
                       (uint64_t)op->width * ptx_types[op->type].size);
}

static void initialise(warp *warp, const operation *op)
{
    EACH_LANE (lane, warp->enabled) {
        uint64_t count = input(warp, op, 1)[lane];
        *barrier_at(warp, op, lane, 0, op->space) = (memory_barrier){.expected = count & 0xFFFFF, count & 0xFFFFF};
    }
}

enum { ARRIVES = 1, DROPS = 2, EXPECTS_BYTES = 4, COMPLETES_BYTES = 8 };

/* An arrival returns a token that has the phase in its low bits, and the pending count above. */
static void signal_barrier(warp *warp, const operation *op)
{
    int at = op->output_count;
    EACH_LANE (lane, warp->enabled) {
        memory_barrier *barrier = barrier_at(warp, op, lane, at, op->space);
        uint64_t given = op->slot_count > at + 1 ? (uint32_t)input(warp, op, at + 1)[lane] : 1;
        uint64_t bytes_due = op->mode & EXPECTS_BYTES ? given : op->mode & COMPLETES_BYTES ? -given : 0;
        uint64_t arrivals = !(op->mode & ARRIVES) ? 0 : op->mode & EXPECTS_BYTES ? 1 : given;
        if (at > 0)
            output(warp, op, 0)[lane] = (uint64_t)barrier->pending << 1 | barrier->phase;
        if (op->mode & DROPS)
            barrier->expected = (barrier->expected - arrivals) & 0xFFFFF;
        count_down(barrier, arrivals, bytes_due);
    }
}

static void test_phase(warp *warp, const operation *op)
{
    bool has_passed = false;
    EACH_LANE (lane, warp->enabled) {
        output(warp, op, 0)[lane] = barrier_at(warp, op, lane, 1, op->space)->phase != (input(warp, op, 2)[lane] & 1);
        has_passed |= output(warp, op, 0)[lane];
    }
    warp->grid->is_moving |= has_passed;
    warp->failed_wait = has_passed ? NULL : op;
    warp->is_waiting = !has_passed;
    warp->polled = true;
}

static LANEWISE(pending_count, x >> 1);

#define ORDERED "[release|acquire|relaxed] [cta|cluster] [" SHARED "] b64"
#define BULK "cp async bulk "

const form asynchronous_forms[] = {
    {"cp async ca|cg shared|shared::cta global [L2::cache_hint] " PREFETCH, "mmi?uq", copy},
    {"cp async commit_group|wait_all", "", no_effect},
    {"cp async wait_group", "i", no_effect},
    {"cp async mbarrier arrive [" SHARED "] b64", "m", no_effect},
    {"cp async mbarrier arrive noinc [" SHARED "] b64", "m", signal_barrier, ARRIVES},
    {BULK "shared::cluster|shared::cta global " MBARRIER_BYTES "[L2::cache_hint]", "mmum?q", copy_bulk, PTX_GLOBAL},
    {BULK "shared::cluster global " MBARRIER_BYTES "multicast::cluster [L2::cache_hint]", "mmumh?q", copy_bulk,
     PTX_GLOBAL},
    {BULK "shared::cluster shared::cta mbarrier::complete_tx::bytes", "mmum", copy_bulk, PTX_SHARED},
    {BULK "global shared::cta bulk_group [L2::cache_hint]", "mmu?q", copy_bulk, PTX_SHARED},
    {BULK "commit_group", "", no_effect},
    {BULK "wait_group [read]", "i", no_effect},
    {"st async [weak] [cluster] [shared::cluster] " MBARRIER_BYTES "[v2|v4] b32|b64|u32|u64|s32|s64|f32|f64", "mvm",
     store_and_signal},
    {"red async relaxed cluster [shared::cluster] " MBARRIER_BYTES "add|min|max|inc|dec|and|or|xor b32|u32|s32|u64",
     "mvm", store_and_signal},
    {"mbarrier init [" SHARED "] b64", "mu", initialise},
    {"mbarrier inval [" SHARED "] b64", "m", no_effect},
    {"mbarrier arrive [noComplete] " ORDERED, "Qm?u", signal_barrier, ARRIVES},
    {"mbarrier arrive_drop [noComplete] " ORDERED, "Qm?u", signal_barrier, ARRIVES | DROPS},
    {"mbarrier arrive expect_tx " ORDERED, "Qmu", signal_barrier, ARRIVES | EXPECTS_BYTES},
    {"mbarrier expect_tx " ORDERED, "mu", signal_barrier, EXPECTS_BYTES},
    {"mbarrier complete_tx " ORDERED, "mu", signal_barrier, COMPLETES_BYTES},
    {"mbarrier test_wait|try_wait [parity] " ORDERED, "Pmq?u", test_phase},
    {"mbarrier pending_count b64", "Ut", pending_count},
    {0},
};
