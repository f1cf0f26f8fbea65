#include "support/test.h"

#include "base/type.h"
#include <math.h>

TEST(every_half_and_bfloat_survives_a_trip_through_double)
{
    for (uint32_t bits = 0; bits <= UINT16_MAX; bits++) {
        double half = half_to_double((uint16_t)bits), bfloat = bfloat_to_double((uint16_t)bits);
        assert_int_equal(half_from_double(half), isnan(half) ? 0x7FFF : bits);
        assert_int_equal(bfloat_from_double(bfloat), isnan(bfloat) ? 0x7FFF : bits);
        float widened;
        memcpy(&widened, &(uint32_t){bits << 16}, sizeof widened);
        assert_true(isnan(widened) ? isnan(bfloat) : widened == bfloat);
    }
}

TEST(halves_round_to_nearest_with_ties_to_even)
{
    assert_int_equal(half_from_double(2049), half_from_double(2048));
    assert_int_equal(half_from_double(2051), half_from_double(2052));
    assert_int_equal(half_from_double(65519), 0x7BFF);
    assert_int_equal(half_from_double(65520), 0x7C00);
    assert_int_equal(half_from_double(0x1p-25), 0);
    assert_int_equal(half_from_double(0x1.1p-25), 1);
}

TEST(setting_an_integer_truncates_and_saturates)
{
    int8_t small;
    uint64_t wide;
    kiln_number_set(KILN_I8, &small, -3.9);
    assert_int_equal(small, -3);
    kiln_number_set(KILN_I8, &small, 1e9);
    assert_int_equal(small, 127);
    kiln_number_set(KILN_U64, &wide, INFINITY);
    assert_true(wide == UINT64_MAX);
    kiln_number_set(KILN_U64, &wide, -1);
    assert_true(wide == 0);
}

TEST(types_are_found_by_the_names_of_cuda_and_of_numpy)
{
    for (kiln_type type = KILN_BOOL; type <= KILN_C128; type++)
        assert_int_equal(kiln_type_from_name(kiln_type_name(type)), type);
    assert_int_equal(kiln_type_from_name("std::uint16_t"), KILN_U16);
    assert_int_equal(kiln_type_from_name("float64"), KILN_F64);
    assert_int_equal(kiln_type_from_name("particle"), KILN_UNKNOWN);
}

TEST(a_shape_overflows_unless_it_is_empty)
{
    int64_t size;
    assert_false(shape_bytes(&size, (int64_t[]){1ll << 40, 1ll << 22}, 2, 2));
    assert_true(shape_bytes(&size, (int64_t[]){1ll << 40, 1ll << 40, 0}, 3, 2));
    assert_int_equal(size, 0);
}
