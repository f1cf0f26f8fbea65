#pragma kiln kernel mark(out result[n], n)
#pragma kiln param T = int
#pragma kiln tune BLOCK = 32, 64, 128
#pragma kiln let WHOLE = n % BLOCK == 0 else 0
#pragma kiln block BLOCK
#pragma kiln grid ceil_div(n, BLOCK)
#include "mark.h"

__global__ void mark(T *result, int n)
{
    int i = blockIdx.x * BLOCK + threadIdx.x;
    if (WHOLE || i < n)
        result[i] = MARK(BLOCK, WHOLE);
}
