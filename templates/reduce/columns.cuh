// Few rows that are not short. Each thread walks down one vector of columns.
// clang-format off
#pragma kiln kernel reduce_columns(result, in values, other, index, scratch partial[partials], has_rest, outer, \
                                   length, inner, by_vectors)
#pragma kiln when suits_columns || is_free && row_bytes >= 32 && length <= 512
#pragma kiln prefer suits_columns
#pragma kiln tune THREADS = 128, 256
// Shifting small elements takes long, and rows that are loaded past the last are shifted too.
#pragma kiln tune LOADS = 2, 4, 8 \
                  default length <= 2 || period > 1 && SIZE <= 2 && IS_EXTREME ? 2 : period == 1 && length > 96 ? 8 : 4
#pragma kiln require LOADS < 8 || period == 1
#pragma kiln let ALIGNED = period == 1 && min(input_alignment, alignment(result)) >= 16 else 0
// Where results are as large as elements, a thread's columns are one aligned vector of the result.
#pragma kiln let STORES_VECTORS = sizeof(result) == SIZE && !INDEXED && !has_rest else 0
#pragma kiln value most_skew = ALIGNED || !STORES_VECTORS ? 0 : 16 - gcd(alignment(result), row_bytes, 16)
#pragma kiln value vectors = ceil_div(row_bytes + most_skew, 16)
#pragma kiln value by_vectors = [vectors, reciprocal_scale / vectors]
#pragma kiln value parts = 1
#pragma kiln value near_rows = 1
#pragma kiln early when outer * vectors >= 1536 * sms || length <= few_steps
#pragma kiln block THREADS
#pragma kiln grid ceil_div(outer * vectors, THREADS)
#pragma kiln shared STORES_VECTORS ? 0 : THREADS * 16 / SIZE * column_bytes
// clang-format on
#ifdef KILN_KERNEL_reduce_columns
#include "rest.cuh"
#include "scan.cuh"

#if STORES_VECTORS
// Stores the columns from `low` up to `high`.
__device__ inline void store_vector(Result *to, const VectorColumns &columns, int low, int high)
{
#if IS_PLAIN && IS_EXTREME
    Vector vector = kiln::bit_cast<Vector>(columns);
#else
    Vector vector;
#pragma unroll
    for (int w = 0; w < S::VECTOR_WORDS; w++)
        vector.word[w] =
            S::pack([&](int i) { return kiln::bit_cast<Element>(result_of(columns.at(w * PER_WORD + i))); });
#endif
    if (ALIGNED || high - low == PER_VECTOR)
        *reinterpret_cast<Vector *>(to) = vector;
    else
#pragma unroll
        for (int i = 0; i < PER_VECTOR; i++)
            if (((1 << high) - (1 << low)) >> i & 1)
                reinterpret_cast<Element *>(to)[i] = S::unpack(vector.word[i / PER_WORD], i % PER_WORD);
}
#endif

__global__ void __launch_bounds__(THREADS)
    reduce_columns(Result *result, const T *values, const T *other, long long *index, Partial *partial, bool has_rest,
                   Index outer, int length, Index inner, Divisor vectors)
{
    Unsigned thread = Unsigned(blockIdx.x) * THREADS + threadIdx.x;
    Index column = vectors.take_from(thread) * PER_VECTOR, slab = thread;
    if (STORES_VECTORS && !ALIGNED)
        column -= S::phase(result + slab * inner, PER_VECTOR);
    int count = slab < outer ? min(inner - column, Index(PER_VECTOR)) : 0;
    kiln::await_earlier_grids();
    VectorColumns columns;
    if (count > 0)
        columns = scan<LOADS>({values, other, outer * length * inner}, slab * length * inner + column, length,
                              [&](int row) { return row * inner; });
#if STORES_VECTORS
    if (count > 0)
        store_vector(result + (slab * inner + column), columns, max(-column, Index(0)), count);
#else
    extern __shared__ Vector shared[];
    put_through(reinterpret_cast<VectorColumns *>(shared) + threadIdx.x / WARP * WARP,
                {result, index, partial, has_rest}, columns, slab * inner + column, count);
#endif
}
#endif
