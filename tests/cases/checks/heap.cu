// Alone, as one use of malloc loosens the checks of its whole module.
__global__ void on_the_heap(int *out)
{
    int *own = (int *)malloc(4 * sizeof(int));
    for (int i = 0; i < 4; i++) ((volatile int *)own)[i] = i;
    out[threadIdx.x] = own[threadIdx.x % 4];
    free(own);
}
