#include "support/test.h"

#include "base/random.h"
#include "runtime/memory.h"

TEST(bytes_go_to_the_device_across_it_and_back_in_stream_order)
{
    kiln_context *kiln = test_context();
    kiln_stream stream;
    char *first = test_device_alloc(8), *second = test_device_alloc(8), back[8];
    assert_ok(kiln_stream_create(&stream, kiln));
    assert_ok(kiln_memory_copy(kiln, stream, first, "furnace", 8));
    assert_ok(kiln_memory_fill(kiln, stream, first + 1, '-', 2));
    assert_ok(kiln_memory_copy(kiln, stream, second, first, 8));
    assert_ok(kiln_memory_copy(kiln, stream, back, second, 8));
    assert_ok(kiln_stream_wait(kiln, stream));
    assert_string_equal(back, "f--nace");
    kiln_stream_destroy(kiln, stream);
}

TEST(zero_bytes_are_null_and_need_no_work)
{
    void *memory = &memory;
    assert_ok(kiln_memory_alloc(&memory, test_context(), 0));
    assert_null(memory);
    assert_ok(kiln_memory_copy(test_context(), NULL, NULL, NULL, 0));
    assert_ok(kiln_memory_fill(test_context(), NULL, NULL, 0, 0));
    assert_ok(kiln_memory_free(test_context(), NULL));
}

TEST(exhausted_memory_gives_the_numbers_and_the_context_goes_on)
{
    void *memory;
    assert_fails(kiln_memory_alloc(&memory, test_context(), (size_t)1 << 44), KILN_ERROR_DEVICE_MEMORY,
                 "17592186044416 bytes");
    assert_null(memory);
    assert_non_null(test_device_alloc(1));
}

TEST(a_copy_or_fill_past_the_end_is_refused)
{
    char *memory = test_device_alloc(100), host[200] = "";
    assert_fails(kiln_memory_copy(test_context(), NULL, memory, host, 101), KILN_ERROR_BUFFER_TOO_SMALL, "has 100");
    assert_fails(kiln_memory_copy(test_context(), NULL, host, memory + 60, 41), KILN_ERROR_BUFFER_TOO_SMALL, "has 40");
    assert_fails(kiln_memory_fill(test_context(), NULL, memory + 99, 0, 2), KILN_ERROR_BUFFER_TOO_SMALL, "needs 2");
}

TEST(only_the_start_of_a_live_block_can_be_freed)
{
    char *memory = test_device_alloc(100);
    assert_fails(kiln_memory_free(test_context(), memory + 1), KILN_ERROR_INVALID_ARGUMENT, "was not allocated by");
    assert_ok(kiln_memory_free(test_context(), memory));
    assert_fails(kiln_memory_free(test_context(), memory), KILN_ERROR_INVALID_ARGUMENT, "freed already");
}

TEST(every_live_block_is_found_through_random_allocations_and_frees)
{
    enum { SLOTS = 32 };
    allocation live[SLOTS] = {0};
    uint64_t seed = 7;
    for (int step = 0; step < 300; step++) {
        allocation *slot = &live[random_below(&seed, SLOTS)];
        assert_ok(kiln_memory_free(test_context(), (void *)slot->start));
        slot->size = 1 + random_below(&seed, 5000);
        slot->start = (CUdeviceptr)test_device_alloc(slot->size);
        for (const allocation *block = live; block < live + SLOTS; block++)
            if (block->size > 0) {
                allocation found = memory_find(test_context(), block->start + random_below(&seed, block->size));
                assert_memory_equal(&found, block, sizeof found);
            }
    }
    assert_int_equal(memory_find(test_context(), (CUdeviceptr)live).size, 0);
}

TEST(events_time_the_work_between_them)
{
    kiln_context *kiln = test_context();
    kiln_event start, end;
    double ms = -1;
    void *memory = test_device_alloc(1 << 20);
    assert_ok(kiln_event_create(&start, kiln));
    assert_ok(kiln_event_create(&end, kiln));
    assert_ok(kiln_event_record(kiln, KILN_STREAM_PER_THREAD, start));
    assert_ok(kiln_memory_fill(kiln, KILN_STREAM_PER_THREAD, memory, 1, 1 << 20));
    assert_ok(kiln_event_record(kiln, KILN_STREAM_PER_THREAD, end));
    assert_ok(kiln_event_elapsed(&ms, kiln, start, end));
    assert_true(ms > 0);
    kiln_event_destroy(kiln, start);
    kiln_event_destroy(kiln, end);
}
