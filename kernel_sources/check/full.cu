// The runtime of the full check. It finds races and bad meetings itself. Of a value that is unwritten, from an absent
// lane or a NaN, it only notes that there was one: whether that matters is for a replay to say.
#include "barriers.cuh"
#include "linger.cuh"
#include "mbarriers.cuh"
#include "parking.cuh"
#include "pieces.cuh"
#include "short_cuts.cuh"

ENTRY_POINT uint32_t kiln_guard_track_group(guard_table *table, guard_warp *warp, uint32_t site, uint32_t tag,
                                            uint64_t address, uint64_t base, uint32_t size, uint32_t how,
                                            uint32_t misses, uint32_t first, uint32_t count)
{
    return settle_group({table, site, tag, address, base, size, how}, misses, first, count,
                        [=](uint64_t address, uint32_t misses) {
                            return kiln_guard_track(table, warp, site, tag, address, base, size, how, misses, 0, 0);
                        });
}

ENTRY_POINT uint32_t kiln_guard_track_box(guard_table *table, guard_warp *warp, uint32_t site, uint64_t map,
                                          uint32_t how, uint32_t misses, uint64_t shifts, int32_t x, int32_t y,
                                          int32_t z, int32_t v, int32_t w)
{
    return settle_box({table, site, 0, map, 0, 0, how}, {x, y, z, v, w}, shifts,
                      [=](uint32_t tag, uint64_t address, uint32_t size) {
                          return kiln_guard_track(table, warp, site, tag, address, 0, size, how, misses, 0, 0);
                      });
}

// As kiln_guard_track, for a plain load or store in a __shared__ variable that begins at `start`. `warp_offset` is the
// warp's in shared memory, or 0 if it is not there or the access failed its quick test. Lanes that leave the short cut
// together stay together: all go the long way if one must.
ENTRY_POINT uint32_t kiln_guard_read_shared(guard_table *table, guard_warp *warp, uint32_t warp_offset, uint32_t site,
                                            uint32_t tag, uint32_t offset, uint32_t start, uint32_t size, uint32_t how,
                                            uint32_t misses)
{
    bool is_plain = warp_offset && read_plainly({warp_offset, offset, size}, site, offset);
    return __all_sync(__activemask(), is_plain) ||
           kiln_guard_track(table, warp, site, tag, (uint64_t)in_shared<char>(offset), (uint64_t)in_shared<char>(start),
                            size, how, misses, 0, 0);
}

ENTRY_POINT uint32_t kiln_guard_write_shared(guard_table *table, guard_warp *warp, uint32_t warp_offset, uint32_t site,
                                             uint32_t tag, uint32_t offset, uint32_t start, uint32_t size, uint32_t how,
                                             uint32_t misses, uint64_t low, uint64_t high)
{
    bool is_plain = warp_offset && write_plainly({warp_offset, offset, size}, site, {low, high}, how & GUARD_MODIFIES);
    return __all_sync(__activemask(), is_plain) ||
           kiln_guard_track(table, warp, site, tag, (uint64_t)in_shared<char>(offset), (uint64_t)in_shared<char>(start),
                            size, how, misses, low, high);
}

// Follows an untracked load of one or two bytes from shared memory that gave the poison. Real data often has that
// value too, so the cell decides.
ENTRY_POINT void kiln_guard_doubt(guard_table *table, guard_warp *warp, uint64_t address)
{
    const guard_region &shared = table->shadow.shared;
    uint32_t offset = warp ? shared_offset(address) - warp->shared_start : UINT32_MAX, i = offset >> shared.shift;
    if (offset < shared.span.end && !live(at<uint64_t>(warp->cells + shared.writes)[i]) &&
        !(shared.updates && live(at<uint64_t>(warp->cells + shared.updates)[2 * i])))
        table->read_blank = 1;
}

// Copies a region to its backup. A region may span several allocations, which the driver cannot copy at once.
extern "C" __global__ void kiln_guard_save(const guard_region *region, uint8_t *backup)
{
    guard_span span = region->span;
    uint64_t step = (uint64_t)gridDim.x * blockDim.x * 16;
#pragma unroll 1
    for (uint64_t from = (span.start / 16 + blockIdx.x * blockDim.x + threadIdx.x) * 16; from < span.end;
         from += step) {
        bool is_whole = from >= span.start && from + 16 <= span.end;
        if (is_whole)
            *(uint4 *)&backup[from - span.start] = *at<uint4>(from);
#pragma unroll 1
        for (uint64_t byte = max(from, span.start); !is_whole && byte < min(from + 16, span.end); byte++)
            backup[byte - span.start] = *at<uint8_t>(byte);
    }
}
