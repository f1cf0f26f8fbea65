/* Loads, stores, atomics and addresses. */
#include "emulator/instructions/real.h"

/* A shared address names another block of the cluster with that block's rank, plus one, above these bits. */
enum { RANK_SHIFT = 24 };

enum { MOST_PARTS = 4 }; /* of a vector */

/* The memory around an address. */
typedef struct extent {
    uint64_t start, size;
    char *host;
    size_t lane_stride;
    bool read_only;
} extent;

static uint64_t window_of(ptx_space space)
{
    return space == PTX_SHARED ? SHARED_WINDOW : space == PTX_LOCAL ? LOCAL_WINDOW : 0;
}

static ptx_space space_of(uint64_t generic)
{
    if (generic - SHARED_WINDOW < WINDOW_SIZE)
        return PTX_SHARED;
    if (generic - LOCAL_WINDOW < WINDOW_SIZE)
        return PTX_LOCAL;
    return generic - PARAMETER_WINDOW < WINDOW_SIZE ? PTX_PARAM : PTX_GLOBAL;
}

static extent shared_extent(const warp *warp, uint64_t address)
{
    uint64_t tag = address >> RANK_SHIFT;
    if (tag > warp->grid->blocks_per_cluster)
        return (extent){0};
    const block *block = tag ? &warp->block->cluster->blocks[tag - 1] : warp->block;
    uint64_t start = warp->grid->request.program->uses_reserved_shared ? RESERVED_SCRATCH : SHARED_RESERVED;
    return (extent){(tag << RANK_SHIFT) + start, SHARED_RESERVED + warp->grid->shared_bytes - start,
                    block->shared + start};
}

static extent extent_around(const warp *warp, ptx_space space, uint64_t address)
{
    const grid_request *request = &warp->grid->request;
    if (space == PTX_GENERIC) {
        space = space_of(address);
        extent found = extent_around(warp, space, address - window_of(space));
        found.start += window_of(space);
        return found;
    }
    if (space == PTX_SHARED)
        return shared_extent(warp, address);
    if (space == PTX_LOCAL)
        return (extent){0, warp->frame->stack_end, warp->stacks, warp->stack_capacity};
    if (space_of(address) == PTX_PARAM)
        return (extent){PARAMETER_WINDOW, request->kernel->parameter_bytes, request->parameters, .read_only = true};
    const region *region = heap_find(address);
    if (!region || (is_device_address(address) && region->device != request->device))
        return (extent){0};
    return (extent){region->address, region->size, region->host, .read_only = region->kind == REGION_CONSTANT};
}

static inline bool holds(extent extent, uint64_t address, uint64_t size)
{
    return address - extent.start < extent.size && size <= extent.size - (address - extent.start);
}

static extent checked_extent(warp *warp, const operation *op, uint32_t lane, ptx_space space, uint64_t address,
                             uint64_t size, bool writing)
{
    extent found = extent_around(warp, space, address);
    if (holds(found, address, size) && !(writing && found.read_only))
        return found;
    ptx_space actual = space == PTX_GENERIC ? space_of(address) : space;
    const char *reason = holds(found, address, size) ? "is read-only"
                         : actual == PTX_SHARED      ? "is outside the block's shared memory"
                         : actual == PTX_LOCAL       ? "is outside the thread's local memory"
                                                     : "is outside every allocation of this device";
    warp_fault(warp, op, lane, CUDA_ERROR_ILLEGAL_ADDRESS, "a %s of %llu byte%s at 0x%llx %s",
               writing ? "write" : "read", (unsigned long long)size, plural((long long)size),
               (unsigned long long)address, reason);
}

char *locate(warp *warp, const operation *op, uint32_t lane, ptx_space space, uint64_t address, uint64_t size,
             bool writing)
{
    extent found = checked_extent(warp, op, lane, space, address, size, writing);
    return found.host + lane * found.lane_stride + (address - found.start);
}

void check_alignment(warp *warp, const operation *op, uint32_t lane, uint64_t address, uint64_t size)
{
    if (address & (size - 1))
        warp_fault(warp, op, lane, CUDA_ERROR_MISALIGNED_ADDRESS, "0x%llx is not aligned for an access of %d bytes",
                   (unsigned long long)address, (int)size);
}

/* Where each enabled lane's access lands. Neighbouring lanes mostly share an extent. */
static void locate_lanes(char *places[LANES], warp *warp, const operation *op, int index, bool writing)
{
    const uint64_t *bases = input(warp, op, index);
    uint64_t size = (uint64_t)op->width * ptx_types[op->type].size;
    extent found = {0};
    EACH_LANE (lane, warp->enabled) {
        uint64_t address = (bases[lane] + op->addresses[0].offset) & op->addresses[0].mask;
        check_alignment(warp, op, lane, address, size);
        if (!holds(found, address, size))
            found = checked_extent(warp, op, lane, op->space, address, size, writing);
        places[lane] = found.host + lane * found.lane_stride + (address - found.start);
    }
}

/* Calls `function` with its last argument as a constant, so that a memcpy of that size is one move. */
#define WITH_CONSTANT_SIZE(size, function, ...) \
    ((size) == 4   ? function(__VA_ARGS__, 4)   \
     : (size) == 8 ? function(__VA_ARGS__, 8)   \
     : (size) == 2 ? function(__VA_ARGS__, 2)   \
                   : function(__VA_ARGS__, 1))

ALWAYS_INLINE void load_parts(warp *warp, const operation *op, char *const *places, size_t size)
{
    integer_type type = integer_type_of(op->type);
    for (size_t part = 0; part < op->width; part++) {
        uint64_t *values = output(warp, op, (int)part);
        EACH_LANE (lane, warp->enabled) {
            uint64_t bits = 0;
            memcpy(&bits, places[lane] + part * size, size);
            values[lane] = widen(type, bits);
        }
    }
}

ALWAYS_INLINE void store_parts(warp *warp, const operation *op, char *const *places, size_t size)
{
    for (size_t part = 0; part < op->width; part++) {
        const uint64_t *values = input(warp, op, 1 + (int)part);
        EACH_LANE (lane, warp->enabled)
            memcpy(places[lane] + part * size, &values[lane], size);
    }
}

static void load(warp *warp, const operation *op)
{
    char *places[LANES];
    locate_lanes(places, warp, op, op->width, false);
    WITH_CONSTANT_SIZE(ptx_types[op->type].size, load_parts, warp, op, places);
    warp->polled |= (op->flags & POLLS) != 0;
}

void store(warp *warp, const operation *op)
{
    char *places[LANES];
    locate_lanes(places, warp, op, 0, true);
    WITH_CONSTANT_SIZE(ptx_types[op->type].size, store_parts, warp, op, places);
}

static uint64_t reduce_reals(const operation *op, uint32_t flags, uint64_t x, uint64_t y)
{
    ptx_type type = element_of(op->type);
    return real_write(type, flags, real_read(type, flags, x) + real_read(type, flags, y));
}

/* An atomic add in global memory passes on a NaN operand unchanged. */
static uint64_t add_doubles(uint64_t old, uint64_t value, bool shared)
{
    double a = real_read(PTX_F64, 0, old), b = real_read(PTX_F64, 0, value);
    if (!shared && (isnan(a) || isnan(b)))
        return isnan(b) ? value : old;
    return real_write(PTX_F64, 0, isnan(a + b) ? first_nan(a, b, 0) : a + b);
}

/* The new value of an atomic's target. Float sums flush subnormals to zero in global memory, but not in shared
 * memory. */
static uint64_t updated(const operation *op, uint64_t address, uint64_t old, uint64_t value, uint64_t swap)
{
    integer_type type = integer_type_of(op->type);
    if (op->reduction == REDUCE_NONE)
        return widen(type, old) == widen(type, value) ? swap : old;
    if (ptx_types[op->type].class != 'f')
        return reduce_integers(op->reduction, type, widen(type, old), widen(type, value));
    bool shared = op->space == PTX_SHARED || space_of(address) == PTX_SHARED;
    if (op->type == PTX_F64)
        return add_doubles(old, value, shared);
    uint64_t upper = is_pair(op->type) ? reduce_reals(op, 0, old >> 16, value >> 16) : 0;
    return upper << 16 | reduce_reals(op, op->type == PTX_F32 && !shared ? FLUSH : 0, old, value);
}

void reduce_in_memory(const operation *op, ptx_type type, char *place, uint64_t value)
{
    uint64_t old = 0;
    memcpy(&old, place, ptx_types[type].size);
    uint64_t fresh =
        updated(&(operation){.type = type, .space = op->space, .reduction = op->reduction}, 0, old, value, 0);
    memcpy(place, &fresh, ptx_types[type].size);
}

/* atom and red. One that names no reduction is a compare-and-swap. */
void update(warp *warp, const operation *op)
{
    char *places[LANES];
    int at = op->output_count;
    size_t size = ptx_types[op->type].size;
    locate_lanes(places, warp, op, at, true);
    EACH_LANE (lane, warp->enabled) {
        uint64_t address = address_in(warp, op, lane, at, 0), old[MOST_PARTS] = {0};
        if (op->space == PTX_GENERIC && space_of(address) == PTX_LOCAL)
            warp_fault(warp, op, lane, CUDA_ERROR_INVALID_ADDRESS_SPACE, "an atomic's address is in local memory");
        for (int part = 0; part < op->width; part++) {
            char *place = places[lane] + (size_t)part * size;
            memcpy(&old[part], place, size);
            uint64_t fresh =
                updated(op, address, old[part], input(warp, op, at + 1 + part)[lane], input(warp, op, at + 2)[lane]);
            memcpy(place, &fresh, size);
        }
        for (int part = 0; part < at; part++)
            output(warp, op, part)[lane] = old[part];
    }
    warp->polled |= at > 0;
}

static bool is_in_space(const operation *op, uint64_t generic)
{
    ptx_space space = space_of(generic);
    const region *region = space == PTX_GLOBAL ? heap_find(generic) : NULL;
    if (space == PTX_GLOBAL && heap_is_between_mallocs(generic)) /* a checked launch tells a freed block by this */
        return false;
    if (op->space == PTX_CONST)
        return region && region->kind == REGION_CONSTANT;
    if (op->space == PTX_SHARED && !(op->flags & WHOLE_CLUSTER))
        return space == PTX_SHARED && (uint32_t)generic >> RANK_SHIFT == 0;
    return space == op->space || (op->space == PTX_GLOBAL && space == PTX_PARAM);
}

uint64_t address_in_block(const warp *warp, uint64_t address, uint32_t rank)
{
    uint64_t tag = rank == warp->block->rank ? 0 : MIN(rank, 0xFEu) + 1;
    return (address & ~((uint64_t)0xFF << RANK_SHIFT)) | tag << RANK_SHIFT;
}

static uint32_t rank_of(const warp *warp, uint64_t address)
{
    uint32_t tag = (uint32_t)address >> RANK_SHIFT;
    return tag ? tag - 1 : warp->block->rank;
}

LANEWISE(shared_variable_address, warp->grid->request.kernel->shared_addresses[x] + y);
static LANEWISE(to_generic, window_of(op->space) ? window_of(op->space) + (uint32_t)x : x);
static LANEWISE(from_generic, x - window_of(op->space));
static LANEWISE(test_space, is_in_space(op, x));
static LANEWISE(map_to_block, address_in_block(warp, x, (uint32_t)y));
static LANEWISE(find_block, rank_of(warp, x));

/* Every access takes effect at once and in one order, so a fence orders nothing. It only marks a loop that may be
 * waiting for another thread. */
static void fence(warp *warp, const operation *op)
{
    (void)op;
    warp->polled = true;
}

#define DATA "b8|s8|u8|" BITS "|" INTEGERS "|f32|f64"
#define EVICTION \
    "[L1::evict_normal|L1::evict_unchanged|L1::evict_first|L1::evict_last|L1::no_allocate] [L2::cache_hint]"
#define ATOMIC "[relaxed|acquire|release|acq_rel] [" SCOPES "] [global|" SHARED "] [L2::cache_hint]"
#define UPDATES(operations, types)                              \
    {"atom " ATOMIC " " operations " " types, "Vmv?q", update}, \
    {                                                           \
        "red " ATOMIC " " operations " " types, "mv?q", update  \
    }

const form access_forms[] = {
    {"ld [weak|volatile|relaxed|acquire] [mmio] [" SCOPES "] [global|local|const|param|param::entry|param::func|" SHARED
     "] [ca|cg|cs|lu|cv] [nc] " EVICTION " " PREFETCH " [v2|v4] " DATA,
     "Vm?q", load},
    {"ldu [global] [v2|v4] " DATA, "Vm", load},
    {"st [weak|volatile|relaxed|release] [mmio] [" SCOPES "] [global|local|param|param::func|" SHARED
     "] [wb|cg|cs|wt] " EVICTION " [v2|v4] " DATA,
     "mv?q", store},
    UPDATES("add|min|max", "s32|u32|s64|u64"),
    UPDATES("inc|dec", "u32"),
    UPDATES("and|or|xor", "b32|b64"),
    UPDATES("add", "[v2|v4] f32|f64"),
    UPDATES("add noftz", "[v2|v4] f16|f16x2|bf16|bf16x2"),
    {"atom " ATOMIC " exch b32|b64", "Vmv?q", update},
    {"atom " ATOMIC " cas " BITS, "Vmvv", update},
    {"cvta global|local|const|param|" SHARED " u64", "Tt", to_generic},
    {"cvta to global|local|const|param|" SHARED " u64", "Tt", from_generic},
    {"isspacep global|local|const|param|" SHARED, "Pq", test_space},
    {"mapa [shared::cluster] u32|u64", "Ttu", map_to_block},
    {"getctarank [shared::cluster] u32|u64", "Ut", find_block},
    {"membar cta|gl|sys", "", fence},
    {"fence [sc|acq_rel|acquire|release] [mbarrier_init] " SCOPES, "", fence},
    {"fence proxy alias|async [global|" SHARED "]", "", fence},
    {"prefetch|prefetchu [global|local|const|param] L1|L2|L2::evict_last|L2::evict_normal|tensormap", "m", no_effect},
    {"discard|applypriority [global] L2|L2::evict_normal", "mi", no_effect},
    {"createpolicy fractional L2::evict_last|L2::evict_normal|L2::evict_first|L2::evict_unchanged "
     "[L2::evict_first|L2::evict_unchanged] b64",
     "T?u", no_effect},
    {0},
};
