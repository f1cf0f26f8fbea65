#include "base/descriptor.h"

#include "base/arena.h"
#include <string.h>

enum { LARGEST_DESCRIPTOR = 4096 };

kiln_status descriptor_read(void *copy, size_t size, const void *given)
{
    memset(copy, 0, size);
    if (!given)
        return KILN_OK;
    size_t given_size = *(const size_t *)given;
    if (given_size < sizeof(size_t) || given_size > LARGEST_DESCRIPTOR)
        return FAIL(KILN_ERROR_INVALID_ARGUMENT,
                    "a descriptor's `size` is %zu. Set it to the struct's sizeof, as the KILN_..._DESC macros do",
                    given_size);
    for (size_t i = size; i < given_size; i++)
        if (((const char *)given)[i] != 0)
            return FAIL(KILN_ERROR_INVALID_ARGUMENT, "a descriptor sets a field that this release of Kiln lacks. Run "
                                                     "with the release that the program was built against");
    memcpy(copy, given, MIN(size, given_size));
    return KILN_OK;
}
