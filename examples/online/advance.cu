// Advances many random-number generators one step, in place: a call that ran twice, or not at all, would show for ever.
// The default, one warp to a block and one state to a thread, is a poor one.
// clang-format off
#pragma kiln kernel advance(inout states[n], n, multiplier, increment)
#pragma kiln tune BLOCK = 32, 128, 256, 1024
#pragma kiln tune STATES_EACH = 1, 2, 4, 8
#pragma kiln block BLOCK
#pragma kiln grid ceil_div(n, BLOCK * STATES_EACH)
// clang-format on

__global__ void advance(unsigned *states, unsigned n, unsigned multiplier, unsigned increment)
{
    unsigned first = blockIdx.x * BLOCK * STATES_EACH + threadIdx.x, loaded[STATES_EACH];
    for (unsigned i = 0; i < STATES_EACH; i++)
        loaded[i] = first + i * BLOCK < n ? states[first + i * BLOCK] : 0;
    for (unsigned i = 0; i < STATES_EACH; i++)
        if (first + i * BLOCK < n)
            states[first + i * BLOCK] = loaded[i] * multiplier + increment;
}
