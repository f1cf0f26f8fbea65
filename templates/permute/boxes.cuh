// Any permutation, of elements of any size and alignment. A block loads the rows of a box, each a line of the values,
// and scatters them into shared memory in the result's order; it then stores each run of the result as aligned vectors.
// A unit's place is the sum of its row's and that of its position in the line, so a block divides only to make a table
// of each, and a thread keeps to the same positions in every row. box_shape.cuh has the terms, and
// box_tables.cuh, box_load.cuh and box_store.cuh have the three steps.
#pragma once

// clang-format off
#pragma kiln kernel permute_boxes(out result, in values, digit_extents, digit_reciprocals, digit_reads, digit_writes, \
                                  digit_runs, digit_ends, counts, split_axis, cut_axis, lead_axis, layout, tables)
// With more gaps, most threads would have nothing to do. A smaller job is done before a box has made its tables.
#pragma kiln when dense_bytes >= 64 && moved_bytes >= 16384

// It comes first for matrices that transpose's own sections serve badly:
// - Those whose period in transpose_small is too long to be whole sectors, which is over 1024 words. Bytes that cannot
//   be flipped here stay there while its threads use each place several times.
// - Batches of 1- or 2-byte matrices from 3 KiB, where that section ends, to the 16 KiB that would fill a tile.
// - Batches that lie between the rows of their matrices, where a short side leaves transpose_skewed's tiles part empty.
// - Rows of bytes that leave over a third of two tiles of transpose_skewed empty, if either side is whole vectors.
#pragma kiln value area = rows * cols
#pragma kiln value is_packed_batch = batches > 1 && matrix_stride == area && result_stride == area
#pragma kiln value has_long_period = SIZE <= 4 && area * 8 / gcd(area, 8) > 1024 && \
                                     (SIZE > 1 || rows % 4 == 0 || area > 1024)
#pragma kiln value is_slow_batch = area * SIZE < 3072 ? has_long_period : SIZE <= 2 && area * SIZE <= 16384
#pragma kiln value is_slow_row = SIZE == 1 && rows > cols && cols > 128 && 3 * cols < 2 * 256 && \
                                 (rows % 16 == 0 || cols % 16 == 0)
#pragma kiln value is_interleaved = batches > 1 && matrix_stride < matrix_pitch && \
                                    min(rows, cols) < (SIZE == 1 ? 96 : 64)
#pragma kiln prefer is_matrix && (is_packed_batch && is_slow_batch || is_interleaved || is_slow_row)

// A unit is what stays together: a whole pixel, or the largest part of a cell that one instruction can move. Every unit
// starts on a multiple of GRAIN bytes in the result.
#pragma kiln value aligned_part = gcd(16, cell, aligned_to, gcd(value_steps), gcd(result_steps))
#pragma kiln let UNIT = cell == 3 ? 3 : max(gcd(cell, 4), aligned_part) else gcd(sizeof(T), 4)
#pragma kiln let GRAIN = gcd(UNIT, alignment(result), gcd(result_steps)) else 1
#pragma kiln let FAR = is_far else 1
#pragma kiln require cell == UNIT || len(extents) < 16 /* a list holds no more */

#pragma kiln tune TILE_BYTES = 32768, 16384, 24576, 49152 default UNIT == 3 || UNIT >= 8 ? 24576 : 32768
#pragma kiln tune BLOCK_ROWS = 8, 16
#pragma kiln tune LINE_BYTES = 256, 128, 512 default UNIT == 1 || cell == 2 ? 128 : 256
#pragma kiln require TILE_BYTES >= threads * 64 && TILE_BYTES <= threads * 192
#include "box_shape.cuh"

// A thread loads PER_LOAD neighbours of a line at once, or GATHERS single ones from a line with gaps. With FLIP, it
// makes words of the small units of four rows in registers.
#pragma kiln let GATHERS = !is_line_dense else 0
// Loads wider than a unit would crowd the banks where the line has more than a cell within one run.
#pragma kiln value widest_load = len([k for k in line if k > 0 && k < run_axes]) > 0 ? UNIT : \
                                 gcd(load_alignment, width * UNIT, 16)
#pragma kiln tune PER_LOAD = 1, 2, 4, 8 default GATHERS ? 1 : UNIT < 4 ? per_word : max(widest_load / UNIT, 1)
#pragma kiln tune FLIP = 0, 1 default UNIT < 4 && PER_LOAD > 1 && are_rows_neighbours
#pragma kiln let MISALIGNED = load_alignment % gcd(PER_LOAD * UNIT, 16) != 0 else 1
// Bytes that are stored alone leave registers for a fifth block on each multiprocessor.
#pragma kiln let RESIDENT_THREADS = min(UNIT == 1 && !FLIP ? 1280 : 1024, device.max_threads_per_multiprocessor) \
                                    else 1024
#pragma kiln let PADS = len(crowded) > 0 else 1
#pragma kiln require GATHERS || is_line_dense
#pragma kiln require GATHERS ? PER_LOAD == 1 : PER_LOAD * UNIT % 4 == 0 && PER_LOAD * UNIT <= 16
#pragma kiln require PER_LOAD == 1 || UNIT < 4 && PER_LOAD == per_word || width % PER_LOAD == 0 && !MISALIGNED
#pragma kiln require !FLIP || UNIT < 4 && PER_LOAD > 1 && are_rows_neighbours
#pragma kiln value lanes = ceil_div(width, PER_LOAD)
#pragma kiln require width <= threads
#pragma kiln require boxes < divisible_below && (is_split_cut || whole_rows * cut_length < divisible_below)

// Aligned lines share no sectors with their neighbours. LOOK_AHEAD has L2 fetch the 256 bytes around each load, which
// helps where such a line has only a few steps of its last axis.
#pragma kiln value is_line_aligned = load_alignment == 32 && width * UNIT >= 256
#pragma kiln tune BAND = 8, 1 default is_line_aligned && len(line) == 1 ? 1 : 8
#pragma kiln tune LOOK_AHEAD = 0, 1 default is_line_aligned && len(line) > 1
#pragma kiln require !LOOK_AHEAD || BAND > 1

// The kernel's arguments. Each list is one of the structs in box_tables.cuh.
#pragma kiln value digits = line + row_axes + range(is_split_cut ? cut_end : whole, cut_end) + outer_axes
#pragma kiln value digit_extents = line_lengths + [lengths[k] for k in digits[len(line):]]
#pragma kiln value digit_reciprocals = [reciprocal_scale / n for n in digit_extents]
#pragma kiln value digit_reads = [reads[k] for k in digits]
#pragma kiln value digit_writes = [writes[k] for k in digits]
#pragma kiln value digit_runs = [line[i] < run_axes ? 0 : product(run_counts[:i]) for i in range(len(line))]
#pragma kiln value inner_digits = len(digits) - len(outer_axes)
#pragma kiln value digit_ends = [len(line), inner_digits, min(inner_digits, 15), len(digits)]
// With a halo, only the last chunk's runs end within a sector.
#pragma kiln value last_slots = 2 * ceil_div(chunk * slice + (are_runs_aligned ? 0 : 31), 32)
#pragma kiln value slots = halo ? 2 * ceil_div(chunk * slice, 32) : last_slots
#pragma kiln value radices = [band, chunks, bands, piece_rows, lanes, slots, last_slots]
#pragma kiln value counts = [i % 2 ? reciprocal_scale / radices[i / 2] : radices[i / 2] \
                            for i in range(2 * len(radices))]
#pragma kiln value split_axis = [piece, split_span - piece, reads[split], writes[split]]
#pragma kiln value cut_axis = [chunk, cut_length - span, is_split_cut ? reads[split] : 0, slice, cut_length, halo, \
                               is_split_cut ? 0 : whole_rows, is_split_cut ? 0 : slice]
#pragma kiln value lead_axis = [lead_piece, lead_length - lead_piece, sum([reads[k] for k in lead]), \
                                sum([writes[k] for k in lead]), lead_steps, before_split]
// A misaligned load takes a word more, and the last lane's may be part empty.
#pragma kiln value reach = line_bytes + (lanes * PER_LOAD - width) * UNIT + (MISALIGNED ? 4 : 0)
#pragma kiln value turns = line[0] < run_axes && writes[line[0]] % 4 == 0
#pragma kiln value quads = ceil_div(box_rows, 4)

// Shared memory, as in Tables. The last window of the last run reads up to two vectors past its end.
#pragma kiln value offset_bytes = FAR ? 8 : 4
#pragma kiln value runs_at = round_up(runs * pitch + runs / PER_LOAD * bank_word + 32, 16)
#pragma kiln value row_places_at = runs_at + runs * (FAR ? 32 : 16)
#pragma kiln value row_loads_at = row_places_at + quads * 4 * 4
#pragma kiln value row_reads_at = row_loads_at + quads * 4 * offset_bytes
#pragma kiln value line_reads_at = row_reads_at + quads * 4 * offset_bytes
#pragma kiln value line_places_at = line_reads_at + width * offset_bytes
#pragma kiln value run_sectors_at = line_places_at + width * 4
#pragma kiln value tables = [runs_at, run_sectors_at, row_places_at, row_loads_at, row_reads_at, line_reads_at, \
                            line_places_at]
#pragma kiln value layout = [width, box_rows, quads, threads / lanes, runs, pitch, period, (1 << 32) / period + 1, \
                             turns, reach, value_bytes]
#pragma kiln grid boxes
#pragma kiln shared run_sectors_at + runs * 4
// clang-format on
#ifdef KILN_KERNEL_permute_boxes
enum : unsigned {
    QUAD = 4, // the rows that a thread takes together
    BANK_WORD = UNIT < 4 ? 4 : UNIT,
    LOAD_BYTES = PER_LOAD * UNIT,
    LOAD_WORDS = (LOAD_BYTES + 3) / 4,
    // Misaligned words are shifted out of aligned ones, if all of a row's are misaligned alike.
    SHIFTS = MISALIGNED && !GATHERS && LOAD_BYTES % 4 == 0,
    // What each instruction of a load takes.
    PART_BYTES = MISALIGNED ? (SHIFTS ? 4 : 1) : LOAD_BYTES & -LOAD_BYTES,
    // The last lane's load may pass the line's end.
    IS_RAGGED = UNIT < 4 && PER_LOAD == (UNIT == 2 ? 2 : 4),
    MAY_OVERREAD = SHIFTS || IS_RAGGED,
    // A thread has its share of the box in flight, up to 128 bytes. That is halved for misaligned small units, whose
    // extra words would spill, and where each byte is stored alone, as that code is slow to compile.
    MOST_IN_FLIGHT = UNIT >= 4 ? 128 : (FLIP || UNIT == 2 ? 128 : 64) / (MISALIGNED + 1),
    BYTES_IN_FLIGHT = TILE_BYTES / THREADS < MOST_IN_FLIGHT ? TILE_BYTES / THREADS : MOST_IN_FLIGHT,
    QUADS_AT_ONCE = (BYTES_IN_FLIGHT / QUAD / 4 + LOAD_WORDS - 1) / (LOAD_WORDS + (UNIT >= 4 && MISALIGNED)),
    // The bit of Tables::row_places that leaves a row's whole quad to mend_rows.
    NEAR_AN_END = !MAY_OVERREAD ? 0
                  : SHIFTS      ? 1 << 3
                                : 1 << 30
};

#include "box_load.cuh"
#include "box_store.cuh"

// With no bound on its blocks, the assembler would save registers by holding loads back.
__global__ void __launch_bounds__(THREADS, RESIDENT_THREADS / THREADS)
    permute_boxes(T *result, const T *values, INDEXED List extents, INDEXED List reciprocals, INDEXED List reads,
                  INDEXED List writes, INDEXED List run_steps, DigitEnds ends, Counts counts, Stepped split,
                  CutAxis cut, LeadAxis lead, Layout layout, Tables tables)
{
    unsigned outer = blockIdx.x, lead_step = counts.band.take<divide>(outer), chunk = counts.chunks.take<divide>(outer);
    lead_step += counts.bands.take<divide>(outer) * unsigned(counts.band.count);
    if (lead_step >= unsigned(lead.steps))
        return;
    Digits digits{extents, reciprocals, reads, writes, run_steps, ends};
    Source source(values, layout);
    unsigned result_skew = size_t(result) % SECTOR_BYTES;
    Offset lead_start = lead.pieces.start(lead_step);
    Box box;
    box.repeated = (lead_step * Offset(lead.pieces.length) - lead_start) * unsigned(lead.positions);
    box.owned = chunk * Offset(cut.chunks.length);
    box.cut_start = min(box.owned - min(box.owned, Offset(cut.halo)), Offset(cut.chunks.last_start));
    box.read = source.skew + lead_start * Offset(lead.pieces.read) + box.cut_start * Offset(cut.chunks.read);
    box.write = result_skew + lead_start * Offset(lead.pieces.write) + box.cut_start * Offset(cut.chunks.write);
    digits.each(outer, ends.outer_start, ends.outer,
                [&](Offset further, Offset along, unsigned) { box.read += further, box.write += along; });

    // The first threads list the rows, while the last list the line.
    bool has_rows_to_mend = false;
#pragma unroll 1
    for (unsigned row = threadIdx.x; row < unsigned(layout.quads) * QUAD; row += THREADS)
        has_rows_to_mend |= list_row(row, box, source, digits, counts, split, cut, layout, tables);
    unsigned position = THREADS - 1 - threadIdx.x;
    bool has_ends = position < unsigned(layout.width) && list_position(position, box, digits, cut, layout, tables);
    has_rows_to_mend = __syncthreads_or(has_rows_to_mend);

    kiln::await_earlier_grids();
    if (!source.is_near_an_end(source.safe))
        load_rows(source.origin, tables, layout, counts.lanes);
    if (MAY_OVERREAD && has_rows_to_mend) {
        __syncthreads();
        mend_rows(source, tables, layout);
    }
    has_ends = __syncthreads_or(has_ends);

    uint4 *vectors = whole_address(reinterpret_cast<uint4 *>(reinterpret_cast<char *>(result) - result_skew));
    Radix slots = counts.slots;
    if (chunk + 1 == unsigned(counts.chunks.count))
        slots = counts.last_slots;
    store_vectors(vectors, tables, layout, slots);
    if (GRAIN < VECTOR_BYTES && has_ends)
        store_ends(vectors, tables, layout);
}
#endif
