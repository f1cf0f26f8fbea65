// A two-dimensional convolution with its filter in constant memory, held to a plain reference kernel.
//   kiln tune convolution.cu rows=4096 cols=4096 filter=17x17
// clang-format off
#pragma kiln param FILTER = 17
#pragma kiln constant float filter[FILTER][FILTER]

#pragma kiln kernel convolve(out result[rows][cols], in image[rows + FILTER - 1][cols + FILTER - 1], rows, cols)
#pragma kiln tune BLOCK_X = 32, 16, 64, 128
#pragma kiln tune BLOCK_Y = 4, 1, 2, 8, 16
#pragma kiln tune COLS_EACH = 1, 2, 4
#pragma kiln tune ROWS_EACH = 1, 2, 4, 8
#pragma kiln let WIDTH = BLOCK_X * COLS_EACH
#pragma kiln let HEIGHT = BLOCK_Y * ROWS_EACH
#pragma kiln require BLOCK_X * BLOCK_Y >= 64 && COLS_EACH * ROWS_EACH <= 8
#pragma kiln require (WIDTH + FILTER - 1) * (HEIGHT + FILTER - 1) * sizeof(float) <= 48 * 1024
#pragma kiln block BLOCK_X, BLOCK_Y
#pragma kiln grid ceil_div(cols, WIDTH), ceil_div(rows, HEIGHT)

#pragma kiln kernel convolve_plainly(out result[rows][cols], in image[rows + FILTER - 1][cols + FILTER - 1], rows, cols)
#pragma kiln reference
#pragma kiln when 0
#pragma kiln block 32, 8
#pragma kiln grid ceil_div(cols, 32), ceil_div(rows, 8)
// clang-format on

__constant__ float filter[FILTER][FILTER];

// A block stages its part of the image, with the border, in shared memory. A thread's rows are adjacent, so each
// value that it reads serves up to ROWS_EACH of its sums.
__global__ void convolve(float *result, const float *image, int rows, int cols)
{
    constexpr int BORDER = FILTER - 1;
    __shared__ float patch[HEIGHT + BORDER][WIDTH + BORDER];
    int top = blockIdx.y * HEIGHT, left = blockIdx.x * WIDTH;
    for (int y = threadIdx.y; y < HEIGHT + BORDER; y += BLOCK_Y)
        for (int x = threadIdx.x; x < WIDTH + BORDER; x += BLOCK_X) {
            bool is_inside = top + y < rows + BORDER && left + x < cols + BORDER;
            patch[y][x] = is_inside ? image[size_t(top + y) * (cols + BORDER) + left + x] : 0;
        }
    __syncthreads();

    int first_row = threadIdx.y * ROWS_EACH;
    float sums[ROWS_EACH][COLS_EACH] = {};
#pragma unroll 1
    for (int dx = 0; dx < FILTER; dx++)
#pragma unroll
        for (int dy = 0; dy < FILTER; dy++)
            for (int i = 0; i < ROWS_EACH; i++)
                for (int j = 0; j < COLS_EACH; j++)
                    sums[i][j] += filter[dy][dx] * patch[first_row + i + dy][threadIdx.x + j * BLOCK_X + dx];

    for (int i = 0; i < ROWS_EACH; i++)
        for (int j = 0; j < COLS_EACH; j++) {
            int row = top + first_row + i, col = left + threadIdx.x + j * BLOCK_X;
            if (row < rows && col < cols)
                result[size_t(row) * cols + col] = sums[i][j];
        }
}

#ifdef KILN_KERNEL_convolve_plainly
__global__ void convolve_plainly(float *result, const float *image, int rows, int cols)
{
    int col = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
    if (row >= rows || col >= cols)
        return;
    float sum = 0;
    for (int dy = 0; dy < FILTER; dy++)
        for (int dx = 0; dx < FILTER; dx++)
            sum += filter[dy][dx] * image[size_t(row + dy) * (cols + FILTER - 1) + col + dx];
    result[size_t(row) * cols + col] = sum;
}
#endif
