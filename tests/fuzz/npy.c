#include "fuzz.h"

#include "base/type.h"
#include "store/npy.h"

FUZZ(input, arena)
{
    kiln_array array;
    int64_t size;
    if (!accepted(npy_parse(&array, input, "fuzz.npy")))
        return;
    require(shape_bytes(&size, array.shape, array.rank, array.element_size) && (size_t)size <= input.size);
    require(arena_copy(arena, array.data, (size_t)size));
    free(array.data);
}
