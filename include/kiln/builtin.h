/* The built-in kernels, each behind one call that specialises, caches and queues it on `stream`.
 *
 * Buffers are in device memory, in C order, and aligned to their element at least. An output that overlaps another
 * buffer is refused, and so are sizes whose product overflows. A call with an empty result launches nothing. */
#ifndef KILN_BUILTIN_H
#define KILN_BUILTIN_H

#include <kiln/device.h>

/* matrix[rows][cols] into result[cols][rows], for any type from KILN_BOOL to KILN_C128. Bits are moved unchanged. */
KILN_API kiln_status kiln_transpose(kiln_context *context, kiln_stream stream, kiln_type type, void *result,
                                    const void *matrix, int64_t rows, int64_t cols);

/* Pitches and strides count elements, and 0 means that there is no gap. The result's gaps are left as they are. */
typedef struct kiln_transpose_desc {
    size_t size;
    kiln_type type;
    size_t element_size; /* in place of `type`: elements of any size, at any alignment */
    void *result;
    const void *matrix;
    int64_t rows, cols;                   /* of `matrix` */
    int64_t matrix_pitch, result_pitch;   /* from one row to the next */
    int64_t batches;                      /* how many matrices; 0 means 1 */
    int64_t matrix_stride, result_stride; /* from one matrix to the next */
} kiln_transpose_desc;
#define KILN_TRANSPOSE_DESC(...) KILN_DESC_(kiln_transpose_desc, __VA_ARGS__)

KILN_API kiln_status kiln_transpose_with(kiln_context *context, kiln_stream stream, const kiln_transpose_desc *desc);

/* Copies values[shape[0]]...[shape[rank - 1]] with its axes reordered, as numpy.transpose does: axis i of `result` is
 * axis axes[i] of `values`. A negative axis counts from the last, and NULL reverses the axes. `rank` is at most 16.
 * Bits are moved unchanged. */
KILN_API kiln_status kiln_permute(kiln_context *context, kiln_stream stream, kiln_type type, void *result,
                                  const void *values, int rank, const int64_t *shape, const int64_t *axes);

/* Strides count elements, and NULL means C order with no gaps. The result's gaps are left as they are. */
typedef struct kiln_permute_desc {
    size_t size;
    kiln_type type;
    size_t element_size; /* in place of `type`: elements of any size, at any alignment */
    void *result;
    const void *values;
    int rank;
    const int64_t *shape; /* of `values` */
    const int64_t *axes;
    const int64_t *value_strides;  /* along the axes of `values`; 0 repeats an element */
    const int64_t *result_strides; /* along the axes of `result` */
} kiln_permute_desc;
#define KILN_PERMUTE_DESC(...) KILN_DESC_(kiln_permute_desc, __VA_ARGS__)

KILN_API kiln_status kiln_permute_with(kiln_context *context, kiln_stream stream, const kiln_permute_desc *desc);

/* result[i] = start + i * step for i below n, in any integer or real floating type. Integers are exact, and wrap. */
KILN_API kiln_status kiln_iota(kiln_context *context, kiln_stream stream, kiln_type type, void *result, int64_t n,
                               int64_t start, int64_t step);

/* The same for a floating type: each element is fma(i, step, start) in double, rounded to the nearest of the type. */
KILN_API kiln_status kiln_iota_real(kiln_context *context, kiln_stream stream, kiln_type type, void *result, int64_t n,
                                    double start, double step);

/* The minimum along one axis of values[shape[0]]...[shape[rank - 1]]; `result` has the other axes. A negative axis
 * counts from the last. The type is any integer or real floating type, and a NaN wins, as in NumPy. */
KILN_API kiln_status kiln_findmin(kiln_context *context, kiln_stream stream, kiln_type type, void *result,
                                  const void *values, int rank, const int64_t *shape, int axis);

/* The two arguments `rank, shape`, or those two fields of a descriptor: KILN_SHAPE(10, 100, 50). For C only. */
#define KILN_SHAPE(...) (int)(sizeof(const int64_t[]){__VA_ARGS__} / sizeof(int64_t)), ((const int64_t[]){__VA_ARGS__})

/* In place of an axis: one result for the whole array, whose index counts elements in C order. */
#define KILN_ALL_AXES INT32_MIN

typedef struct kiln_findmin_desc {
    size_t size;
    kiln_type type;
    void *result;
    const void *values;
    int rank;
    const int64_t *shape;
    int axis;
    bool maximum;   /* find the maximum instead */
    int64_t *index; /* optional, shaped as `result`: where along the axis the first extreme is */
} kiln_findmin_desc;
#define KILN_FINDMIN_DESC(...) KILN_DESC_(kiln_findmin_desc, __VA_ARGS__)

KILN_API kiln_status kiln_findmin_with(kiln_context *context, kiln_stream stream, const kiln_findmin_desc *desc);

/* The sum of values[shape[0]]...[shape[rank - 1]] over some axes, or another reduction; `result` has the other axes.
 * KILN_SHAPE(0, 2) gives `axis_count, axes`, and `0, NULL` stands for every axis. There may be 16 axes. `op` is "sum"
 * (or NULL), "product", "min" or "max". As in NumPy, a sum or product of integers has 64 bits, and any other result has
 * the elements' type. A floating-point result has the same bits on every run and every GPU. */
KILN_API kiln_status kiln_reduce(kiln_context *context, kiln_stream stream, kiln_type type, void *result,
                                 const void *values, int rank, const int64_t *shape, int axis_count,
                                 const int64_t *axes, const char *op);

typedef struct kiln_reduce_desc {
    size_t size;
    kiln_type type;
    void *result;
    const void *values;
    int rank;
    const int64_t *shape;
    int axis_count;
    const int64_t *axes;
    const char *op;        /* may also be an associative, commutative expression in CUDA C++: "a | b" */
    const char *identity;  /* of such an expression: "0" */
    const char *map;       /* what to reduce in place of each element `x`: "x * x", "x > 0", "x * y" */
    const void *other;     /* the elements `y` of a map, shaped and typed as `values` */
    kiln_type result_type; /* the type to reduce in and to return, in place of NumPy's choice */
    int64_t *index;        /* for "min" and "max": where the first is, counting along the reduced axes in C order */
} kiln_reduce_desc;
#define KILN_REDUCE_DESC(...) KILN_DESC_(kiln_reduce_desc, __VA_ARGS__)

KILN_API kiln_status kiln_reduce_with(kiln_context *context, kiln_stream stream, const kiln_reduce_desc *desc);

/* items[i] + items[j] for every i < j of items[n][width], in the order (0, 1), (0, 2) ... (n - 2, n - 1), into
 * result[n * (n - 1) / 2][width]. Integers wrap. */
KILN_API kiln_status kiln_pair_sum(kiln_context *context, kiln_stream stream, kiln_type type, void *result,
                                   const void *items, int64_t n, int64_t width);

/* The same for `count` pairs from pair number `first`, into result[count][width]. */
KILN_API kiln_status kiln_pair_sum_range(kiln_context *context, kiln_stream stream, kiln_type type, void *result,
                                         const void *items, int64_t n, int64_t width, int64_t first, int64_t count);

/* For each of bodies[n][4], which are x, y, z and w in float or double, the sum of an interaction with every body,
 * itself included, into result[n][4]. The interaction is "sum" (or NULL), "gravity", or an expression in CUDA C++
 * over the bodies `self` and `other`: "{other.x - self.x, other.y - self.y, other.z - self.z, 1}". */
KILN_API kiln_status kiln_all_pairs(kiln_context *context, kiln_stream stream, kiln_type type, void *result,
                                    const void *bodies, int64_t n, const char *interaction, double softening);

#endif
