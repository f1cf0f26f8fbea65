/* The emulator's address space, in a program that runs for long. */
#include "support/test.h"

#include "emulator/heap.h"

static region *allocate(region_kind kind, int device)
{
    region *made = heap_allocate(kind, device, 4);
    if (!made)
        test_fail("the heap has no room");
    return made;
}

TEST(addresses_come_round_again_and_pass_over_those_in_use)
{
    region *freed = allocate(REGION_DEVICE, 0), *kept = allocate(REGION_DEVICE, 0);
    uint64_t first = freed->address, highest = 0, uses_of_first = 0;
    heap_free(freed);
    for (int i = 0; i < 1100000; i++) {
        region *made = allocate(REGION_DEVICE, 0);
        assert_true(heap_find(made->address) == made && made->address != kept->address);
        uses_of_first += made->address == first;
        highest = MAX(highest, made->address);
        heap_free(made);
    }
    assert_int_equal(uses_of_first, 1);
    assert_true(highest < (uint64_t)1 << 57);
    assert_ptr_equal(heap_find(kept->address), kept);
    heap_free(kept);
}

TEST(a_devices_mallocs_are_freed_and_nothing_else)
{
    region *buffer = allocate(REGION_DEVICE, 0);
    uint64_t addresses[100];
    for (int i = 0; i < 100; i++)
        addresses[i] = allocate(REGION_MALLOC, i % 2)->address;
    heap_free_mallocs(0);
    for (int i = 0; i < 100; i++)
        assert_int_equal(heap_find(addresses[i]) != NULL, i % 2);
    heap_free_mallocs(1);
    assert_int_equal(heap_used(REGION_MALLOC, 0) + heap_used(REGION_MALLOC, 1), 0);
    assert_ptr_equal(heap_find(buffer->address), buffer);
    heap_free(buffer);
}
