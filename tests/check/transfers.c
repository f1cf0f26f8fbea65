/* Checked launches of st.async, multicasts and bulk copies. Each wrong launch is followed by others, which shows that
 * it neither hung nor lost the context. */
#include "transfers.h"

static kiln_status hand_over(int *out, int shift, int flip, int mode)
{
    return IN_PAIRS(KILN_ON, "hand_over", 2, 32, output(out, 64), shift, flip, mode);
}

TEST(asynchronous_stores_are_tested_in_the_block_that_they_go_to)
{
    int *out = counting(64);
    assert_fails(hand_over(out, 8, 1, RIGHT), KILN_ERROR_OUT_OF_BOUNDS,
                 "wrote 8-byte element 32 of __shared__ `inbox`");
    assert_fails(hand_over(out, 4, 1, RIGHT), KILN_ERROR_MISALIGNED, "8 bytes at byte 4 of __shared__ `inbox`");
    assert_fails(hand_over(out, 0, 3, RIGHT), KILN_ERROR_OUT_OF_BOUNDS, "rank 3, which its cluster does not have");
    assert_fails(hand_over(out, 0, -1, RIGHT), KILN_ERROR_OUT_OF_BOUNDS, "which its cluster does not have");
    assert_fails(hand_over(out, 0, 1, NO_WAIT), KILN_ERROR_DATA_RACE, "that write is an asynchronous copy");
    assert_fails(hand_over(out, 0, 1, NO_START), KILN_ERROR_UNINITIALISED_READ, "`total`, which nothing had written");
    assert_ok(hand_over(out, 0, 1, BY_COPY));
    assert_ok(hand_over(out, 0, 1, RIGHT));
    assert_int_equal(number_at(out, 1), 32130);
    assert_string_equal(test_logged(), "");
}

static kiln_status share(kiln_switch check, int *out, int count, int shift, unsigned short ranks, int mode)
{
    return IN_PAIRS(check, "share", 2, 64, KILN_ARRAY(counting(count), count), output(out, 64), shift, ranks, mode);
}

TEST(a_multicast_is_tested_in_each_block_of_its_mask)
{
    int *out = counting(64);
    assert_fails(share(KILN_ON, out, 92, 0, 3, RIGHT), KILN_ERROR_OUT_OF_BOUNDS, "read element 92 of argument 1");
    assert_lacks(kiln_last_error(), "data-race");
    assert_fails(share(KILN_ON, out, 96, 16, 3, RIGHT), KILN_ERROR_OUT_OF_BOUNDS, "element 8 of __shared__ `stage`");
    assert_contains(kiln_last_error(), "a copy of 64 bytes from byte 80, and `stage` has 128");
    assert_fails(share(KILN_BOUNDS_ONLY, out, 96, 0, 7, RIGHT), KILN_ERROR_OUT_OF_BOUNDS, "rank 2, which its cluster");
    assert_fails(share(KILN_ON, out, 96, 0, 3, NO_WAIT), KILN_ERROR_DATA_RACE, "of __shared__ `stage`");
    assert_ok(share(KILN_ON, out, 96, 0, 3, RIGHT));
    assert_true(number_at(out, 20) == 156 && number_at(out, 33) == 99);
    assert_string_equal(test_logged(), "");
}

TEST(a_wait_that_cannot_end_is_named_and_a_long_one_is_not)
{
    int *out = counting(64);
    assert_fails(share(KILN_ON, out, 96, 0, 1, RIGHT), KILN_ERROR_DIVERGENT_BARRIER, "whose phase did not end");
    assert_ok(IN_PAIRS(KILN_ON, "slow_arrival", 1, 64, output(out, 64), 1000, 1));
    assert_int_equal(number_at(out, 0), 1000);
    assert_fails(IN_PAIRS(KILN_ON, "slow_arrival", 1, 64, output(out, 64), 1, 2), KILN_ERROR_DIVERGENT_BARRIER,
                 "no wait ended for 5 s");
}

TEST(a_wait_on_an_unset_counter_is_named_and_a_long_one_is_not)
{
    const int64_t beyond_patience = 5500000000;
    int *out = counting(64);
    assert_fails(IN_PAIRS(KILN_ON, "late_arrival", 1, 64, output(out, 64), 0, NO_START), KILN_ERROR_DIVERGENT_BARRIER,
                 "waited for shared memory that did not change");
    assert_ok(IN_PAIRS(KILN_ON, "late_arrival", 1, 64, output(out, 64), beyond_patience, RIGHT));
    assert_int_equal(number_at(out, 0), 1);
}

TEST(every_lane_of_a_warp_may_issue_the_same_store)
{
    enum { ROUNDS = 4, WORDS = 1024 };
    int blocks = test_has_gpu() ? 264 : 1, count = blocks * ROUNDS * WORDS, *out = counting(count);
    assert_ok(IN_PAIRS(KILN_ON, "whole_warp_stores", blocks, 256, output(out, count), ROUNDS));
    assert_int_equal(number_at(out, count - 1), ROUNDS - 1);
}
