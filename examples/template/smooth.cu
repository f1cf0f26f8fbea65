// The mean of each point and its four neighbours; the edge repeats outwards.
#pragma kiln kernel smooth(out result[rows][cols], in image[rows][cols], rows, cols)
#pragma kiln tune WIDTH = 32, 64, 128
#pragma kiln tune HEIGHT = 8, 4, 2
#pragma kiln block WIDTH, HEIGHT
#pragma kiln grid ceil_div(cols, WIDTH), ceil_div(rows, HEIGHT)

__global__ void smooth(float *result, const float *image, int rows, int cols)
{
    int col = blockIdx.x * WIDTH + threadIdx.x, row = blockIdx.y * HEIGHT + threadIdx.y;
    if (row >= rows || col >= cols)
        return;
    auto at = [&](int r, int c) { return image[min(max(r, 0), rows - 1) * cols + min(max(c, 0), cols - 1)]; };
    result[row * cols + col] =
        (at(row, col) + at(row - 1, col) + at(row + 1, col) + at(row, col - 1) + at(row, col + 1)) / 5;
}
