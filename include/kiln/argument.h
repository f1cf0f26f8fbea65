/* Arguments that carry their type, and the C macros that make them. */
#ifndef KILN_ARGUMENT_H
#define KILN_ARGUMENT_H

#include <kiln/type.h>

/* One argument. A number is converted to the parameter's type, and refused if it is a fraction for an
 * integer or does not fit. A KILN_U64, as a CUdeviceptr is, serves for any pointer. A struct passes by size. */
typedef struct kiln_arg {
    kiln_type type;
    kiln_type element; /* what a KILN_POINTER points to; KILN_I64 from kiln_integers; else KILN_UNKNOWN */
    size_t size;       /* of the value */
    const void *value; /* read during the call only */
    const char *name;  /* NULL for the next in order. Only a template takes them in any order */
} kiln_arg;

#define KILN_MAX_ARGUMENTS 256

/* The argument for a contract's `list`: `count` integers, which must last until the call. With NULL for `items` it is
 * left out, and with NULL for `name` it is the next in order. */
KILN_API kiln_arg kiln_integers(const char *name, const int64_t *items, size_t count);
#define KILN_INTEGERS(items, count) kiln_integers(NULL, items, count)

#ifndef __cplusplus

/* A device buffer with its shape, which Kiln then checks: KILN_ARRAY(matrix, rows, cols). */
#define KILN_ARRAY(pointer, ...) KILN_DEVICE_(pointer, KILN_POINTEE_(pointer), __VA_ARGS__)

/* Host arrays, copied to the device before the launch, back after it, or both: KILN_IN(values, n).
 * The launch then waits for its result. */
#define KILN_IN(pointer, ...) KILN_HOST_(pointer, KILN_HOST_IN, __VA_ARGS__)
#define KILN_OUT(pointer, ...) KILN_HOST_(pointer, KILN_HOST_OUT, __VA_ARGS__)
#define KILN_INOUT(pointer, ...) KILN_HOST_(pointer, KILN_HOST_INOUT, __VA_ARGS__)

/* One kiln_arg from any C expression, evaluated once. It lives until the end of the enclosing block. A kiln_arg stays
 * as it is, so KILN_NAMED may stand among the arguments of KILN_RUN and the like. */
#define KILN_ARG(x) \
    __builtin_choose_expr(__builtin_types_compatible_p(KILN_DECAY_(x), kiln_arg), (x), KILN_NAMED(NULL, x))
#define KILN_NAMED(name, x)                                                                                           \
    (__extension__(kiln_arg){KILN_TYPE_OF_(x), KILN_ELEMENT_OF_(x), sizeof(KILN_DECAY_(x)), (KILN_DECAY_(x)[1]){(x)}, \
                             (name)})

/* Up to 32 expressions, as the two arguments `args, count` of a function. */
#define KILN_ARGS(...) \
    (const kiln_arg[]){KILN_JOIN_(KILN_EACH_, KILN_COUNT_(__VA_ARGS__))(__VA_ARGS__)}, KILN_COUNT_(__VA_ARGS__)

/* Names that end in an underscore are not part of the interface. */
/* clang-format off */
/* NOLINTBEGIN(bugprone-macro-parentheses): type names cannot be put in parentheses */
#define KILN_ARRAY_(pointer, type, size, place, ...) \
    ((kiln_array){(void *)(uintptr_t)(pointer), (type), (size), (place), false, KILN_COUNT_(__VA_ARGS__), \
                  {KILN_JOIN_(KILN_EXTENTS_, KILN_COUNT_(__VA_ARGS__))(__VA_ARGS__)}})
/* For a pointer to structs, the shape counts those. Otherwise it counts whatever the kernel's parameter points to. */
#define KILN_DEVICE_(pointer, element, ...) \
    KILN_ARRAY_(pointer, KILN_IS_RECORD_(element) ? KILN_STRUCT : KILN_ELEMENT_OF_(pointer), \
        KILN_IS_RECORD_(element) * sizeof(element), KILN_ON_DEVICE, __VA_ARGS__)
/* What it points to; a char for a pointer to void, or an address that is an integer. It is never evaluated. */
#define KILN_POINTEE_(x) (*__extension__ _Generic((x), void *: "", const void *: "", volatile void *: "", \
    default: __builtin_choose_expr(__builtin_classify_type(x) == __builtin_classify_type(""), (x), "")))
/* With `float image[20][37]`, KILN_IN(image, 20, 37) would copy 740 whole rows. The bit-field of negative width refuses
 * that, since C99 has no _Static_assert. */
#define KILN_HOST_(pointer, place, ...) \
    KILN_ARRAY_(pointer, KILN_IS_RECORD_(*(pointer)) ? KILN_STRUCT : KILN_ELEMENT_OF_(pointer), \
        sizeof *(pointer) + 0 * sizeof(struct { int for_several_extents_pass_the_first_element : \
        KILN_COUNT_(__VA_ARGS__) == 1 || __builtin_types_compatible_p(__typeof__(*(pointer)), KILN_DECAY_(*(pointer))) \
        ? 1 : -1; }), place, __VA_ARGS__)
#define KILN_DECAY_(x) __typeof__(((void)0, (x)))
#define KILN_IS_RECORD_(x) (__builtin_classify_type(x) == __builtin_classify_type(*(kiln_dim *)0))
#ifdef __FLT16_MANT_DIG__
#define KILN_HALF_(X) X(_Float16, KILN_F16)
#else
#define KILN_HALF_(X)
#endif
#define KILN_NUMBERS_(X) KILN_HALF_(X) \
    X(bool, KILN_BOOL) X(char, (char)-1 < 0 ? KILN_I8 : KILN_U8) X(signed char, KILN_I8) X(unsigned char, KILN_U8) \
    X(short, KILN_I16) X(unsigned short, KILN_U16) X(int, KILN_I32) X(unsigned, KILN_U32) \
    X(long, KILN_I64) X(unsigned long, KILN_U64) X(long long, KILN_I64) X(unsigned long long, KILN_U64) \
    X(float, KILN_F32) X(double, KILN_F64)
#define KILN_VALUE_CASE_(type, tag) type: (tag),
#define KILN_POINTER_CASE_(type, tag) type *: (tag), const type *: (tag),
#define KILN_TYPE_OF_(x) \
    (__extension__ _Generic((x), KILN_NUMBERS_(KILN_VALUE_CASE_) kiln_array: KILN_SHAPED, kiln_view: KILN_SHAPED, \
        default: __builtin_classify_type(x) == __builtin_classify_type("") ? KILN_POINTER : KILN_STRUCT))
#define KILN_ELEMENT_OF_(x) (__extension__ _Generic((x), KILN_NUMBERS_(KILN_POINTER_CASE_) default: KILN_UNKNOWN))
/* NOLINTEND(bugprone-macro-parentheses) */
#define KILN_JOIN_(a, b) KILN_PASTE_(a, b)
#define KILN_PASTE_(a, b) a##b
#define KILN_COUNT_(...) KILN_33RD_(__VA_ARGS__, 32, 31, 30, 29, 28, 27, 26, 25, 24, 23, 22, 21, 20, 19, 18, 17, \
    16, 15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0)
#define KILN_33RD_(a1, a2, a3, a4, a5, a6, a7, a8, a9, a10, a11, a12, a13, a14, a15, a16, a17, a18, a19, a20, \
    a21, a22, a23, a24, a25, a26, a27, a28, a29, a30, a31, a32, n, ...) n
#define KILN_EXTENTS_1(x) (int64_t)(x)
#define KILN_EXTENTS_2(x, ...) (int64_t)(x), KILN_EXTENTS_1(__VA_ARGS__)
#define KILN_EXTENTS_3(x, ...) (int64_t)(x), KILN_EXTENTS_2(__VA_ARGS__)
#define KILN_EXTENTS_4(x, ...) (int64_t)(x), KILN_EXTENTS_3(__VA_ARGS__)
#define KILN_EXTENTS_5(x, ...) (int64_t)(x), KILN_EXTENTS_4(__VA_ARGS__)
#define KILN_EXTENTS_6(x, ...) (int64_t)(x), KILN_EXTENTS_5(__VA_ARGS__)
#define KILN_EXTENTS_7(x, ...) (int64_t)(x), KILN_EXTENTS_6(__VA_ARGS__)
#define KILN_EXTENTS_8(x, ...) (int64_t)(x), KILN_EXTENTS_7(__VA_ARGS__)
#define KILN_EACH_1(x) KILN_ARG(x)
#define KILN_EACH_2(x, ...) KILN_ARG(x), KILN_EACH_1(__VA_ARGS__)
#define KILN_EACH_3(x, ...) KILN_ARG(x), KILN_EACH_2(__VA_ARGS__)
#define KILN_EACH_4(x, ...) KILN_ARG(x), KILN_EACH_3(__VA_ARGS__)
#define KILN_EACH_5(x, ...) KILN_ARG(x), KILN_EACH_4(__VA_ARGS__)
#define KILN_EACH_6(x, ...) KILN_ARG(x), KILN_EACH_5(__VA_ARGS__)
#define KILN_EACH_7(x, ...) KILN_ARG(x), KILN_EACH_6(__VA_ARGS__)
#define KILN_EACH_8(x, ...) KILN_ARG(x), KILN_EACH_7(__VA_ARGS__)
#define KILN_EACH_9(x, ...) KILN_ARG(x), KILN_EACH_8(__VA_ARGS__)
#define KILN_EACH_10(x, ...) KILN_ARG(x), KILN_EACH_9(__VA_ARGS__)
#define KILN_EACH_11(x, ...) KILN_ARG(x), KILN_EACH_10(__VA_ARGS__)
#define KILN_EACH_12(x, ...) KILN_ARG(x), KILN_EACH_11(__VA_ARGS__)
#define KILN_EACH_13(x, ...) KILN_ARG(x), KILN_EACH_12(__VA_ARGS__)
#define KILN_EACH_14(x, ...) KILN_ARG(x), KILN_EACH_13(__VA_ARGS__)
#define KILN_EACH_15(x, ...) KILN_ARG(x), KILN_EACH_14(__VA_ARGS__)
#define KILN_EACH_16(x, ...) KILN_ARG(x), KILN_EACH_15(__VA_ARGS__)
#define KILN_EACH_17(x, ...) KILN_ARG(x), KILN_EACH_16(__VA_ARGS__)
#define KILN_EACH_18(x, ...) KILN_ARG(x), KILN_EACH_17(__VA_ARGS__)
#define KILN_EACH_19(x, ...) KILN_ARG(x), KILN_EACH_18(__VA_ARGS__)
#define KILN_EACH_20(x, ...) KILN_ARG(x), KILN_EACH_19(__VA_ARGS__)
#define KILN_EACH_21(x, ...) KILN_ARG(x), KILN_EACH_20(__VA_ARGS__)
#define KILN_EACH_22(x, ...) KILN_ARG(x), KILN_EACH_21(__VA_ARGS__)
#define KILN_EACH_23(x, ...) KILN_ARG(x), KILN_EACH_22(__VA_ARGS__)
#define KILN_EACH_24(x, ...) KILN_ARG(x), KILN_EACH_23(__VA_ARGS__)
#define KILN_EACH_25(x, ...) KILN_ARG(x), KILN_EACH_24(__VA_ARGS__)
#define KILN_EACH_26(x, ...) KILN_ARG(x), KILN_EACH_25(__VA_ARGS__)
#define KILN_EACH_27(x, ...) KILN_ARG(x), KILN_EACH_26(__VA_ARGS__)
#define KILN_EACH_28(x, ...) KILN_ARG(x), KILN_EACH_27(__VA_ARGS__)
#define KILN_EACH_29(x, ...) KILN_ARG(x), KILN_EACH_28(__VA_ARGS__)
#define KILN_EACH_30(x, ...) KILN_ARG(x), KILN_EACH_29(__VA_ARGS__)
#define KILN_EACH_31(x, ...) KILN_ARG(x), KILN_EACH_30(__VA_ARGS__)
#define KILN_EACH_32(x, ...) KILN_ARG(x), KILN_EACH_31(__VA_ARGS__)
/* clang-format on */

#endif
#endif
