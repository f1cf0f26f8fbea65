/* A built-in kernel inside a Runtime API program, on that program's own memory and stream. */
#include "check.h"

#include <cuda_runtime_api.h>

enum { ROWS = 2, COLS = 3 };

static void check_cuda(cudaError_t error)
{
    if (error != cudaSuccess) {
        fprintf(stderr, "CUDA: %s\n", cudaGetErrorString(error));
        exit(EXIT_FAILURE);
    }
}

int main(void)
{
    float host[ROWS * COLS] = {1, 2, 3, 4, 5, 6};
    void *matrix, *result;
    cudaStream_t stream;
    check_cuda(cudaMalloc(&matrix, sizeof host));
    check_cuda(cudaMalloc(&result, sizeof host));
    check_cuda(cudaStreamCreate(&stream));

    kiln_context *kiln; /* on the device that the Runtime API has made current */
    check(kiln_context_create(&kiln, NULL));
    check_cuda(cudaMemcpyAsync(matrix, host, sizeof host, cudaMemcpyHostToDevice, stream));
    check(kiln_transpose(kiln, stream, KILN_F32, result, matrix, ROWS, COLS));
    check_cuda(cudaMemcpyAsync(host, result, sizeof host, cudaMemcpyDeviceToHost, stream));
    check_cuda(cudaStreamSynchronize(stream));
    printf("%g %g %g %g %g %g\n", host[0], host[1], host[2], host[3], host[4], host[5]);

    kiln_context_destroy(kiln);
    check_cuda(cudaStreamDestroy(stream));
    check_cuda(cudaFree(result));
    check_cuda(cudaFree(matrix));
    return 0;
}
