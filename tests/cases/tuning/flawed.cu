// Squares each value. Three candidates are right, of which QUICK is the fastest, and each other has one flaw.
#pragma kiln kernel square(out result[n], in values[n], n)
#pragma kiln tune WAY = SLOW, FAULTS, HANGS, BROKEN, CHEATS, TOO_WIDE, QUICK, STEADY
#pragma kiln block WAY == "TOO_WIDE" ? 128 : 64
#pragma kiln grid ceil_div(n, 64)

#define SLOW 1
#define FAULTS 2
#define HANGS 3
#define BROKEN 4
#define CHEATS 5
#define TOO_WIDE 6
#define QUICK 7
#define STEADY 8

#if WAY == BROKEN
#error this candidate does not compile
#endif

__global__ void __launch_bounds__(64) square(unsigned *result, const unsigned *values, int n)
{
    int i = blockIdx.x * 64 + threadIdx.x;
    if (i >= n)
        return;
    const volatile unsigned *value = values + i;
    for (int wasted = WAY == SLOW ? 200 : WAY == STEADY ? 80 : WAY == QUICK ? 10 : 0; wasted > 0; wasted--)
        value += *value - values[i];
    while (WAY == HANGS && *value == *value)
        continue;
    if (WAY == FAULTS)
        result[i + (1ll << 40)] = 0;
    result[i] = WAY == CHEATS && i == n - 1 ? 1 : values[i] * values[i];
}
