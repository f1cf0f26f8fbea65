// NVRTC 12.0 declares these, and its own bodies call functions that it lacks.
__device__ float pow(float __x, int __n)
{
    return powf(__x, float(__n));
}
__device__ double pow(double __x, int __n)
{
    return pow(__x, double(__n));
}
