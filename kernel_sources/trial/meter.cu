// The tuner's own kernels. The library carries meter.ptx, which is generated from this file, so that a machine with no
// compiler can still tune among bundled variants: cmake --build build --target device_ptx
#include "../../src/trial/meter_layout.h"

#define KERNEL extern "C" __global__ void

// Each thread of the grid takes every so-manyth index.
#define FOR_EACH(index, first, end)                                                            \
    for (uint64_t index = first + blockIdx.x * METER_BLOCK_THREADS + threadIdx.x; index < end; \
         index += gridDim.x * METER_BLOCK_THREADS)

static __device__ uint64_t nanoseconds_now()
{
    uint64_t now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
}

// Keeps the stream busy, so that the host queues what follows before the GPU reaches it.
KERNEL hold(uint64_t nanoseconds)
{
    for (uint64_t end = nanoseconds_now() + nanoseconds; nanoseconds_now() < end;)
        continue;
}

static __device__ uint64_t load(uint64_t address, uint32_t width)
{
    return width == 1   ? *(uint8_t *)address
           : width == 2 ? *(uint16_t *)address
           : width == 4 ? *(uint32_t *)address
                        : *(uint64_t *)address;
}

static __device__ double value_of(uint64_t bits, uint32_t format)
{
    if (format == FORMAT_DOUBLE)
        return __longlong_as_double(bits);
    float value = __uint_as_float(format == FORMAT_BFLOAT ? bits << 16 : bits);
    if (format == FORMAT_HALF)
        asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"((uint16_t)bits));
    return value;
}

enum closeness { CLOSE, OUTLIER, DIFFERENT };

static __device__ closeness compare_reals(double got, double wanted, const tolerance &allowed)
{
    if (isnan(got) && isnan(wanted))
        return CLOSE;
    double excess = fabs(got - wanted) - allowed.relative * fabs(wanted);
    return excess <= allowed.absolute ? CLOSE : excess <= allowed.outlier_absolute ? OUTLIER : DIFFERENT;
}

// Small integers look like subnormal reals, and negative ones like NaNs, so those must be equal.
static __device__ closeness compare_guessed(uint64_t got, uint64_t wanted, uint32_t format, const tolerance &allowed)
{
    double a = value_of(got, format), b = value_of(wanted, format);
    double smallest = format == FORMAT_DOUBLE ? 0x1p-1022 : 0x1p-126;
    bool are_reals = (a == 0 || fabs(a) >= smallest) && (b == 0 || fabs(b) >= smallest) && allowed.relative > 0;
    return got == wanted ? CLOSE : are_reals ? compare_reals(a, b, allowed) : DIFFERENT;
}

static __device__ closeness compare_numbers(uint64_t got, uint64_t wanted, const meter_comparison &how)
{
    if (got == wanted)
        return CLOSE;
    // A blank is a NaN too, but it is no answer.
    if (how.format == FORMAT_EXACT || got == how.blank)
        return DIFFERENT;
    if (how.format != FORMAT_UNTYPED)
        return compare_reals(value_of(got, how.format), value_of(wanted, how.format), how.allowed);
    int as_floats = max(compare_guessed((uint32_t)got, (uint32_t)wanted, FORMAT_FLOAT, how.allowed),
                        compare_guessed(got >> 32, wanted >> 32, FORMAT_FLOAT, how.allowed));
    return (closeness)min(as_floats, compare_guessed(got, wanted, FORMAT_DOUBLE, how.as_double));
}

static __device__ void count_number(tally &own, uint64_t at, const meter_comparison &how)
{
    uint64_t got = load(how.got + at, how.width);
    if (!how.wanted && got == how.blank) {
        own.blanks++;
        return;
    }
    own.nans += !how.wanted && how.format != FORMAT_EXACT && isnan(value_of(got, how.format));
    closeness found = compare_numbers(got, how.wanted ? load(how.wanted + at, how.width) : how.constant, how);
    if (found == DIFFERENT) {
        own.differing++;
        own.first = min(own.first, at);
        own.last = at;
    } else if (found == OUTLIER) {
        own.outliers++;
        own.first_outlier = min(own.first_outlier, at);
    }
}

static __device__ void add(uint64_t *total, uint64_t part)
{
    if (part)
        atomicAdd((unsigned long long *)total, part);
}

// Equal chunks are passed over whole, so a right result is read at the speed of memory.
KERNEL compare(meter_comparison how, tally *total)
{
    tally own = {0, 0, 0, 0, UINT64_MAX, 0, UINT64_MAX};
    FOR_EACH(chunk, how.begin / METER_CHUNK, (how.end + METER_CHUNK - 1) / METER_CHUNK)
    {
        if (how.wanted) {
            ulonglong2 got = ((ulonglong2 *)how.got)[chunk], wanted = ((ulonglong2 *)how.wanted)[chunk];
            if (got.x == wanted.x && got.y == wanted.y)
                continue;
        }
#pragma unroll 1
        for (uint64_t at = max(chunk * METER_CHUNK, how.begin); at < min((chunk + 1) * METER_CHUNK, how.end);
             at += how.width)
            count_number(own, at, how);
    }
    add(&total->nans, own.nans);
    add(&total->blanks, own.blanks);
    add(&total->outliers, own.outliers);
    add(&total->differing, own.differing);
    if (own.outliers)
        atomicMin((unsigned long long *)&total->first_outlier, own.first_outlier);
    if (own.differing) {
        atomicMin((unsigned long long *)&total->first, own.first);
        atomicMax((unsigned long long *)&total->last, own.last);
    }
}

// SplitMix64's finaliser.
static __device__ uint64_t mix(uint64_t bits)
{
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
    return bits ^ bits >> 31;
}

// Adds to `total` a sum that changes with any bit of the chunks, and with their order.
KERNEL checksum(const ulonglong2 *chunks, uint64_t count, uint64_t *total)
{
    uint64_t own = 0;
#pragma unroll 4
    FOR_EACH(i, 0, count)
    {
        ulonglong2 chunk = chunks[i];
        own += mix(mix(chunk.x + i) + chunk.y);
    }
    add(total, own);
}

// `table` is sorted by its starts.
KERNEL translate(uint64_t *words, uint64_t count, const translation *table, uint64_t entries)
{
    FOR_EACH(i, 0, count)
    {
        uint64_t word = words[i], after = 0;
        for (uint64_t end = entries; after < end;) {
            uint64_t middle = (after + end) / 2;
            if (table[middle].start <= word)
                after = middle + 1;
            else
                end = middle;
        }
        if (after > 0 && word - table[after - 1].start <= table[after - 1].size)
            words[i] = word - table[after - 1].start + table[after - 1].to;
    }
}

// Fills reals of that format with values from 0.5 to 1. Each seed gives other values.
KERNEL randomise(void *reals, uint64_t count, uint32_t format, uint32_t seed)
{
    FOR_EACH(i, 0, count)
    {
        uint64_t bits = mix(i + (seed + 1) * count);
        if (format == FORMAT_DOUBLE)
            ((uint64_t *)reals)[i] = 0x3FE0000000000000 | bits >> 12;
        else if (format == FORMAT_FLOAT)
            ((uint32_t *)reals)[i] = 0x3F000000 | bits >> 41;
        else
            ((uint16_t *)reals)[i] = format == FORMAT_HALF ? 0x3800 | bits >> 54 : 0x3F00 | bits >> 57;
    }
}

// Gives the first half of the integers the value `low`, and the rest one more.
KERNEL fill_step(uint8_t *integers, uint64_t count, uint32_t width, uint64_t low)
{
    FOR_EACH(i, 0, count)
    {
#pragma unroll 1
        for (uint32_t byte = 0; byte < width; byte++)
            integers[i * width + byte] = (low + (i >= count / 2)) >> 8 * byte;
    }
}

// The top words of a float 1 and of a double 1, and of about 1e-6 and 1e6 as floats. Pointers and counts lie below.
constexpr uint32_t FLOAT_ONE = 0x3F800000, DOUBLE_ONE = 0x3FF00000, LEAST_REAL = 0x35800000, MOST_REAL = 0x49800000;

// Counts the runs among the words from offset `begin` to `end`, and changes them. Blanks lie between allocations.
KERNEL change_runs(uint4 *chunks, uint64_t begin, uint64_t end, uint32_t blank, run_change how, uint64_t *total)
{
    uint64_t runs = 0;
    FOR_EACH(i, begin / METER_CHUNK, (end + METER_CHUNK - 1) / METER_CHUNK)
    {
        uint4 chunk = chunks[i];
        uint32_t words[] = {chunk.x, chunk.y, chunk.z, chunk.w}, present = 0, zeros = 0, ones = 0;
        for (int k = 0; k < 4; k++) {
            uint64_t at = i * METER_CHUNK + 4 * k;
            present |= (at >= begin && at + 4 <= end && words[k] != blank) << k;
            zeros |= (words[k] == 0) << k;
            ones |= (words[k] == FLOAT_ONE || words[k] == DOUBLE_ONE) << k;
        }
        uint32_t magnitude = chunk.y & INT32_MAX;
        bool repeats = chunk.x == chunk.z && chunk.y == chunk.w && magnitude >= LEAST_REAL && magnitude <= MOST_REAL;
        if (!present || (present & ~(zeros | ones) && !repeats))
            continue;
        runs++;
        for (int k = 0; k < 4; k++) {
            uint32_t *word = (uint32_t *)&chunks[i] + k;
            if (present >> k & 1 && how == RUNS_TO_REALS)
                *word = 0x3F803F80 | (mix(4 * i + k) & 0x007F007F);
            if (present >> k & 1 && how == RUNS_TO_INTEGERS && !(present & ~zeros))
                *word = k % 2 == 0;
        }
    }
    add(total, runs);
}
