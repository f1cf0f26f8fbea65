// The kernel of src/runtime/reachable.c, which spares it downloading memory that has few pointers or none.

typedef unsigned long long word;

struct range {
    word start, size;
};

static __device__ bool is_in(const range *ranges, unsigned count, word value)
{
    unsigned low = 0;
    for (unsigned high = count; high - low > 1;) {
        unsigned middle = (low + high) / 2;
        (ranges[middle].start <= value ? low : high) = middle;
    }
    return value - ranges[low].start < ranges[low].size;
}

// `seen` is a set with 2 to the `bits` slots, which are 0 where free. Once it is crowded, a value may seem new again.
static __device__ bool is_new(word *seen, unsigned bits, word value)
{
    const unsigned probes = 8, first = value * 0x9E3779B97F4A7C15 >> (64 - bits);
    for (unsigned i = first; i < first + probes; i++) {
        word *slot = &seen[i % (1u << bits)], held = *(volatile word *)slot;
        held = held ? held : atomicCAS(slot, 0, value);
        if (!held || held == value)
            return !held;
    }
    return true;
}

// Counts in `kept[0]` the new words that are in one of the `ranges`, and puts them after it while there is `room`. The
// ranges are in order and apart.
extern "C" __global__ void kiln_sieve(const word *words, unsigned count, const range *ranges, unsigned range_count,
                                      word *seen, unsigned bits, word *kept, unsigned room)
{
    word lowest = ranges[0].start, end = ranges[range_count - 1].start + ranges[range_count - 1].size;
    for (unsigned i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) {
        word value = words[i];
        if (value < lowest || value >= end || !is_in(ranges, range_count, value) || !is_new(seen, bits, value))
            continue;
        word place = atomicAdd(kept, 1ull);
        if (place >= room)
            return;
        kept[1 + place] = value;
    }
}
