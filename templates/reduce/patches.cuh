// Many rows. A *team* of threads covers a *patch* of a slab, with a thread for each aligned vector, and moves it down
// the slab `steps` times. A patch has a multiple of `period` rows, so each thread sees the same columns at every step,
// wherever the rows start. The team then combines the patch's rows in shared memory.
//
// Short rows are *folded*: the patch is one piece of memory. Long ones are cut into `bands`, and each row of a patch is
// a *slice* of `lanes` threads. Where that leaves too few teams, `parts` of them share the slab's rows.
//
// Where a row is made of small slabs of the last reduced axis, the *near* one, and a band can hold them whole, the team
// reduces those too. That leaves the second pass less to read, or nothing.
// clang-format off
#pragma kiln kernel reduce_patches(result, in values, other, index, scratch partial[partials], has_rest, outer, \
                                   length, inner, rows, is_folded, lanes, width, by_bands, by_parts, steps, \
                                   near_rows, near_pitch, result_inner, result_width)
#pragma kiln when suits_patches || is_free && length >= period
#pragma kiln prefer suits_patches
// A thread usually takes STEPS steps, LOADS at a time, and a slice has at least LANES threads if the `period` allows.
#pragma kiln tune STEPS = 32, 16, 64
#pragma kiln tune LANES = 32, 16
#pragma kiln tune LOADS = 8, 4, 6 default steps > 4 && steps <= 6 || steps > 8 && steps <= 12 ? 6 : 8
#pragma kiln require is_free || STEPS == 32 && LANES == 32
#pragma kiln require LOADS != 6 || steps <= 12 /* no round may straddle a fresh start of LongColumns */
#pragma kiln let THREADS = 256
#pragma kiln let ALIGNED = input_alignment >= 16 else 0

// A team's columns take at most 32 KiB of shared memory.
#pragma kiln value thread_bytes = 16 / SIZE * column_bytes
#pragma kiln value most_threads = min(THREADS, 32768 / thread_bytes)
// A small job takes fewer steps, so that it has threads for every multiprocessor.
#pragma kiln value usual_steps = max(4, min(STEPS, outer * slab_bytes / 16 / (512 * sms)))
#pragma kiln value wanted_periods = ceil_div(length, usual_steps * period)

// A row or patch that may start within a vector takes one thread more.
#pragma kiln value period_vectors = period * row_bytes / 16
#pragma kiln value is_folded = row_bytes <= 1024 && period_vectors < most_threads
#pragma kiln value is_ragged = (is_folded ? slab_bytes : row_bytes) % 16 != 0 && (outer > 1 || !is_folded)
#pragma kiln value folded_periods = min(max(wanted_periods, ceil_div(8, period_vectors)), \
                                        (most_threads - is_ragged) / period_vectors)
#pragma kiln value sliced_periods = min(wanted_periods, ceil_div(most_threads / LANES, period))
#pragma kiln value rows = period * (is_folded ? folded_periods : sliced_periods)
#pragma kiln value vectors = is_folded ? rows * row_bytes / 16 : ceil_div(row_bytes, 16)
#pragma kiln value slices = is_folded ? 1 : rows
#pragma kiln value most_band = most_threads / slices - is_ragged

// The fewest vectors that are whole near slabs.
#pragma kiln value near_vectors = reduced[-1] * kept[-1] * SIZE / gcd(reduced[-1] * kept[-1] * SIZE, 16)
#pragma kiln value takes_near = longest + 1 < len(reduced) && !INDEXED && min(near_vectors, vectors) <= most_band
#pragma kiln value near_rows = takes_near ? reduced[-1] : 1
#pragma kiln value near_pitch = takes_near ? kept[-1] : 1
// Bands of aligned rows start on lines, or at least on sectors, unless they must hold whole near slabs instead.
#pragma kiln value line_grain = period == 1 && !is_folded ? min(8, ceil_pow2(most_band + 1) / 8) : 1
#pragma kiln value common_grain = line_grain * near_vectors / gcd(line_grain, near_vectors)
#pragma kiln value grain = !takes_near ? line_grain : vectors <= most_band ? 1 : \
                           2 * common_grain <= most_band ? common_grain : near_vectors
#pragma kiln value band = round_up(ceil_div(vectors, ceil_div(vectors, most_band / grain * grain)), grain)
#pragma kiln value bands = ceil_div(vectors, band)
#pragma kiln value width = min(band * 16 / SIZE, inner)
#pragma kiln value result_inner = inner / near_rows
#pragma kiln value result_width = width / near_rows
#pragma kiln value lanes = band + (is_ragged || !ALIGNED)
#pragma kiln value teams = max(1, most_threads / (lanes * slices))

// One part saves the second pass, which is worth a longer walk. Otherwise short parts share the work out best. But if
// they would leave the second pass much to read, there are only as many as fill whole waves of blocks.
#pragma kiln value all_steps = ceil_div(length, rows)
#pragma kiln value least_parts = ceil_div(all_steps, min(is_free ? 1024 : 256, most_in_part / (rows * near_rows)))
#pragma kiln value is_whole = all_steps <= 160 && outer * bands * band * slices >= 256 * sms
#pragma kiln value short_parts = ceil_div(all_steps, usual_steps)
#pragma kiln value wave_parts = 4 * sms * max(1, most_threads / ((band + is_ragged) * slices)) / (outer * bands)
#pragma kiln value fills_waves = wave_parts >= 4 && outer * short_parts * result_inner > 1 << 18
#pragma kiln value many_parts = fills_waves ? min(round_up(least_parts, wave_parts), short_parts) : short_parts
#pragma kiln value parts = max(least_parts, is_whole ? 1 : many_parts)
#pragma kiln value steps = ceil_div(all_steps, parts)
#pragma kiln value by_bands = [bands, reciprocal_scale / bands]
#pragma kiln value by_parts = [parts, reciprocal_scale / parts]
// Shared memory holds each thread's columns, and then what the first round of combine_rows leaves.
#pragma kiln value blocks = ceil_div(outer * parts * bands, teams)
#pragma kiln early when blocks >= 4 * sms - sms / 4 || steps <= few_steps
#pragma kiln block lanes * slices, teams
#pragma kiln grid blocks
#pragma kiln shared teams * (lanes * slices * thread_bytes + \
                             (rows > 16 || near_rows > 1 ? ceil_div(rows, 16) * width * most_total_bytes : 0))
// clang-format on
#ifdef KILN_KERNEL_reduce_patches
#include "columns_so_far.cuh"
#include "rest.cuh"

enum : unsigned { MOST_IN_TURN = 16 }; // rows that one thread combines in a round

// Takes the vectors at `at` and every `stride` elements after it, `steps` in all, but nothing from `end` on.
__device__ inline VectorColumns scan(const Inputs &inputs, Index at, long long stride, int steps, Index end)
{
    int whole = steps, in_tail = 0;
    if (at + (steps - 1) * stride + PER_VECTOR > end) {
        whole = at + PER_VECTOR > end ? 0 : Unsigned(end - PER_VECTOR - at) / Unsigned(stride) + 1;
        in_tail = max(end - at - whole * stride, 0ll);
    }
    LongColumns columns;
    bool has_head = !ALIGNED && at < 0 && whole > 0;
    if (has_head)
        columns.take({inputs.load_anywhere(at)}, 0);
#pragma unroll 1
    for (int step = 0; step < whole; step += LOADS) {
        VectorStrip strips[LOADS];
#pragma unroll
        for (int n = 0; n < LOADS; n++)
            strips[n] = inputs.load(at + Unsigned(step + n) * Unsigned(stride),
                                    step + n < whole && !(has_head && step + n == 0));
        keep_loads_together();
        columns.take(strips, step);
    }
    if (in_tail > 0)
        columns.take({cut(inputs.load_edge(at + whole * stride), 0, in_tail)}, whole);
    return columns.total();
}

// The team combines `rows` rows of get(row, column) into fewer, which it gives to put(row * width + column, total).
// Returns how many those are.
template <class Get, class Put>
__device__ __forceinline__ unsigned combine_rows(unsigned rows, unsigned width, Get get, Put put)
{
    constexpr unsigned AT_ONCE = 4;
    unsigned fewer = (rows + MOST_IN_TURN - 1) / MOST_IN_TURN;
#pragma unroll 1
    for (unsigned item = threadIdx.x; item < fewer * width; item += blockDim.x) {
        unsigned row = fewer > 1 ? divide_small(item, width) : 0, column = item - row * width;
        Partial total = identity<Partial>();
#pragma unroll 1
        for (; row + (AT_ONCE - 1) * fewer < rows; row += AT_ONCE * fewer)
            total = combine(total, tree<AT_ONCE>([&](int n) { return get(row + n * fewer, column); }));
#pragma unroll 1
        for (; row < rows; row += fewer)
            total = combine(total, get(row, column));
        put(item, total, fewer == 1);
    }
    return fewer;
}

__global__ void __launch_bounds__(ALIGNED ? THREADS : THREADS + 32, (sizeof(LongColumns) > 128 ? 512 : 1024) / THREADS)
    reduce_patches(Result *result, const T *values, const T *other, long long *index, Partial *partial, bool has_rest,
                   Index outer, Index length, Index inner, unsigned rows, bool is_folded, unsigned lanes,
                   unsigned band_width, Divisor bands, Divisor parts, int steps, unsigned near_rows,
                   unsigned near_pitch, Index result_inner, unsigned result_width)
{
    Unsigned team = Unsigned(blockIdx.x) * blockDim.y + threadIdx.y;
    Index band = bands.take_from(team), left = band * band_width;
    Index first_output = team * result_inner + band * result_width;
    Index top = parts.take_from(team) * steps * rows, slab = team;
    Index corner = (min(slab, outer - 1) * length + top) * inner + left;
    unsigned slice = is_folded ? 0 : divide_small(threadIdx.x, lanes), lane = threadIdx.x - slice * lanes;
    unsigned width = slab < outer ? min(Index(band_width), inner - left) : 0;
    Inputs inputs(values, other, outer * length * inner);
    int phase = inputs.phase(corner), column = lane * PER_VECTOR - (phase + slice * unsigned(inner)) % PER_VECTOR;
    bool is_wanted = column < int(is_folded ? rows * width : width) && top + slice < length && width > 0;
    kiln::await_earlier_grids();

    extern __shared__ Vector shared[];
    auto rooms = reinterpret_cast<VectorColumns *>(shared), room = rooms + threadIdx.y * blockDim.x;
    Index end = (slab + 1) * length * inner;
    room[threadIdx.x] = is_wanted ? scan(inputs, corner + slice * inner + column, (long long)rows * inner, steps, end)
                                  : VectorColumns();
    __syncthreads();

    // The rounds take turns to write to a second room and to the first.
    Partial *from = reinterpret_cast<Partial *>(room),
            *to = reinterpret_cast<Partial *>(rooms + blockDim.y * blockDim.x);
    to += threadIdx.y * ((rows + MOST_IN_TURN - 1) / MOST_IN_TURN * band_width);
    auto put = [&](unsigned item, Partial total, bool is_last) {
        if (is_last && near_rows == 1)
            Outputs{result, index, partial, has_rest}.put(first_output + item, total);
        else
            to[item] = total;
    };
    unsigned pitch = is_folded ? width : lanes * PER_VECTOR, drift = is_folded ? 0 : inner;
    auto scanned = [&](unsigned row, unsigned column) {
        Partial total = VectorColumns::at(room, row * pitch + (phase + row * drift) % PER_VECTOR + column);
        return placed(total, [&](Index step) { return top + step * rows + row; });
    };
#pragma unroll 1
    for (unsigned count = combine_rows(rows, width, scanned, put); count > 1 || near_rows > 1;) {
        Partial *written = to;
        to = from, from = written;
        __syncthreads();
        unsigned row_step = width, between_slabs = 0;
        if (count == 1) { // the rows of the near slabs come next
            count = near_rows, near_rows = 1;
            width = divide_small(width, count);
            row_step = near_pitch, between_slabs = (count - 1) * near_pitch;
        }
        auto combined = [&](unsigned row, unsigned column) {
            return from[row * row_step + column + divide_small(column, near_pitch) * between_slabs];
        };
        count = combine_rows(count, width, combined, put);
    }
}
#endif
