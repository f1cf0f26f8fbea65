// The pow(float, int) of NVRTC 12.0 calls these, and lacks them.
__attribute__((used)) __device__ float powif(float __x, int __n)
{
    return powf(__x, float(__n));
}
__attribute__((used)) __device__ double powi(double __x, int __n)
{
    return pow(__x, double(__n));
}
