// The contract's lines that every section of `findmin` and `reduce` shares.
//
// In memory, kept and reduced axes take turns: values[kept[0]][reduced[0]][kept[1]] ... [kept[n]]. A section's first
// pass reduces the `longest` of them alone. It sees values[outer][length][inner]: `outer` *slabs* of `length` rows of
// `inner` columns. It may leave each column in several `parts`. If it reduces the last reduced axis too, `near_rows` is
// that one's length, and otherwise 1. The parts, and any other reduced axes, are for rest.cuh.
//
// The template defines the names above, and:
//
//     other             a second input, or 0
//     input_alignment   that of the inputs
//     IS_PLAIN          whether this is the sum, minimum or maximum of the elements themselves
//     column_bytes      what the Columns of columns_so_far.cuh take for each column
//     suits_layers      whether layers.cuh takes the call, which reduces several axes in one pass
//
// Memory sets the speed, so every section keeps several aligned 16-byte *vectors* in flight for each thread, and spends
// few instructions on each. The sizes at which one section gives way to another were measured on an H200.
// clang-format off
#pragma kiln let SIZE = sizeof(T)
#pragma kiln let WIDE = max(outer * length * inner, outputs) > 1 << 30 else 1
#pragma kiln let INDEXED = IS_EXTREME && given(index) else IS_EXTREME
#pragma kiln let MAY_LACK_INDEX = INDEXED && !given(index) else IS_EXTREME /* only in a generic variant */
#pragma kiln let IS_ONE_PASS = !has_rest else 0
#pragma kiln option "--fmad=false"
#pragma kiln check input_alignment >= SIZE "a buffer is not aligned to its elements of {SIZE} bytes"
#pragma kiln check alignment(result) >= sizeof(result) \
    "a buffer is not aligned to its elements of {sizeof(result)} bytes"
#pragma kiln check alignment(index) >= 8 "`index` is not aligned to its elements of 8 bytes"

#pragma kiln value reciprocal_scale = 0x7FFFFFFFFFFFFFFF /* see kiln::divide */
#pragma kiln value outputs = product(kept)
#pragma kiln value has_rest = parts > 1 || len(reduced) - (near_rows > 1) > 1 && length > 0
#pragma kiln value partials = has_rest ? outer * parts * inner / near_rows : 0
#pragma kiln value row_bytes = max(inner, 1) * sizeof(T)
#pragma kiln value slab_bytes = length * row_bytes
#pragma kiln value most_total_bytes = MAY_LACK_INDEX ? 24 : INDEXED ? 16 : max(column_bytes, 4)
// The rows that a Partial of operator.cuh can hold.
#pragma kiln value is_half = T == "__half" || T == "__nv_bfloat16"
#pragma kiln value most_in_part = IS_EXTREME || IS_PLAIN && (SIZE != 2 || is_half) ? 1 << 23 : 1 << 16
// Rows that are a `period` apart start at the same place in a vector.
#pragma kiln value period = 16 / gcd(row_bytes, 16)

// The order of the additions decides how a sum rounds. So unless it `is_free`, that order follows from the shape alone:
// only one section's `when` holds, and nothing that a `tune`, a buffer's alignment or the GPU decides may change it.
#pragma kiln value is_free = IS_EXTREME
#pragma kiln value sms = IS_EXTREME ? device.multiprocessors : 132

// Blocks that start early crowd onto the multiprocessors that are free first. So a grid that does not fill the GPU
// starts early only if its threads take few steps.
#pragma kiln value few_steps = 32

// Which section suits the shape. A thread of reduce_slabs adds a whole column one after another, so that must be short.
// Its threads would share banks where slabs are a multiple of 16 bytes apart, and waste most of each word on one column
// of small elements.
#pragma kiln value divides_vector = 16 % row_bytes == 0
#pragma kiln value is_by_longest = length > 0 && !suits_layers
#pragma kiln value is_tiny = is_by_longest && slab_bytes <= (inner == 1 ? 64 : 32) && \
                             (inner != 1 || length < 32 || slab_bytes % 16 != 0)
#pragma kiln value longest_walk = !IS_PLAIN || SIZE > 2 && !IS_EXTREME ? 32 : \
                                  has_many_columns && (SIZE == 1 || IS_EXTREME) ? 180 : 128
#pragma kiln value fits_slabs = is_by_longest && row_bytes < 256 && slab_bytes <= 4096 && length <= longest_walk
#pragma kiln value has_wide_slabs = !divides_vector && (row_bytes < 128 || period > 1)
#pragma kiln value has_narrow_slabs = divides_vector && (given(index) ? SIZE >= 4 && slab_bytes % 32 != 0 : \
                                      slab_bytes % 16 != 0 && (SIZE == 1 ? inner > 1 : SIZE >= 4 && length < 32))
// reduce_runs shuffles and stores each column alone, which is most of its work where they are many or short.
#pragma kiln value has_many_columns = divides_vector && inner > 1 && \
                                      (given(index) || SIZE == 1 || inner >= 8 || length < 16)
#pragma kiln value suits_slabs = fits_slabs && (has_wide_slabs || has_narrow_slabs || has_many_columns || \
                                                slab_bytes < 32) || is_tiny && !given(index)
// A long slab of several small columns is combined sooner in shared memory than among a warp's lanes.
#pragma kiln value has_few_columns = inner == 2 || SIZE == 2 && !given(index)
#pragma kiln value suits_runs = !suits_slabs && is_by_longest && divides_vector && \
                                (inner == 1 || SIZE >= 4 || slab_bytes <= 8192 && has_few_columns)
// A thread for each vector of columns needs no combining. That pays where a patch would take only a few steps, or where
// aligned columns fill the GPU.
#pragma kiln value fills_gpu = period == 1 && outer * row_bytes >= 16 * 768 * sms && row_bytes >= 512
#pragma kiln value suits_columns = !suits_layers && !suits_slabs && !suits_runs && \
                                   (length <= max(16, 6 * period) || fills_gpu && length > 96 && length <= 384)
#pragma kiln value suits_patches = !suits_layers && !suits_slabs && !suits_runs && !suits_columns
// clang-format on
