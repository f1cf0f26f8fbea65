// A plain tiled transpose with 108 configurations: a measure of how fast the tuner itself is.
//   kiln tune tiles.cu rows=2776 cols=2080
#pragma kiln kernel tiles(out result[cols][rows], in matrix[rows][cols], rows, cols)
#pragma kiln tune TILE_DIM = 8, 16, 32, 64
#pragma kiln tune BLOCK_X = 8, 16, 32
#pragma kiln tune BLOCK_Y = 1, 2, 4, 8
#pragma kiln tune PADDING = 0, 1, 2
#pragma kiln require BLOCK_X <= TILE_DIM
#pragma kiln block BLOCK_X, BLOCK_Y
#pragma kiln grid ceil_div(cols, TILE_DIM), ceil_div(rows, TILE_DIM)

__global__ void tiles(unsigned short *result, const unsigned short *matrix, int rows, int cols)
{
    __shared__ unsigned short tile[TILE_DIM][TILE_DIM + PADDING];
    int col = blockIdx.x * TILE_DIM + threadIdx.x, row = blockIdx.y * TILE_DIM + threadIdx.y;
    for (int y = 0; y < TILE_DIM; y += BLOCK_Y)
        for (int x = 0; x < TILE_DIM; x += BLOCK_X)
            if (row + y < rows && col + x < cols)
                tile[threadIdx.y + y][threadIdx.x + x] = matrix[(row + y) * cols + col + x];
    __syncthreads();
    row = blockIdx.y * TILE_DIM + threadIdx.x, col = blockIdx.x * TILE_DIM + threadIdx.y;
    for (int y = 0; y < TILE_DIM; y += BLOCK_Y)
        for (int x = 0; x < TILE_DIM; x += BLOCK_X)
            if (col + y < cols && row + x < rows)
                result[(col + y) * rows + row + x] = tile[threadIdx.x + x][threadIdx.y + y];
}
