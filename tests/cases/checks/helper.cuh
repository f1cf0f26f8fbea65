// A helper in a header of the user's own.
__device__ inline float at(const float *row, int i) { return row[i]; }
