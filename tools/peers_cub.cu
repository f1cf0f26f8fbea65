// CUB's reductions of a whole array, or of each of its rows, for peers.py. Each function is named for a row's kind and
// type.
#include <cub/cub.cuh>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>

struct RowStart {
    int length;

    __host__ __device__ int operator()(int row) const { return row * length; }
};

#define REDUCTION(name, Method, Result, Element)                                                                  \
    extern "C" int name(Result *result, const Element *values, void *scratch, size_t size, int rows, int length)  \
    {                                                                                                             \
        auto starts = thrust::make_transform_iterator(thrust::counting_iterator<int>(0), RowStart{length});       \
        return rows == 1                                                                                          \
                   ? cub::DeviceReduce::Method(scratch, size, values, result, length)                             \
                   : cub::DeviceSegmentedReduce::Method(scratch, size, values, result, rows, starts, starts + 1); \
    }

using Placed = cub::KeyValuePair<int, float>;

REDUCTION(reduce_float32, Sum, float, float)
REDUCTION(findmin_float32, Min, float, float)
REDUCTION(findmin_int32, Min, int, int)
REDUCTION(argmin_float32, ArgMin, Placed, float)
