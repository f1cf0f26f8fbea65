#include "deep/value.h"

__global__ void put(int *out)
{
    *out = VALUE + ADDED;
}
