// The C++ header: a template kernel's instance, device memory that frees itself, and a mistake as an exception.
#include <kiln/kiln.hpp>

#include <iostream>
#include <vector>

static const char source[] = R"(
struct line { float slope, offset; };

template <class T> __global__ void apply(T *values, line f, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) values[i] = f.slope * values[i] + f.offset;
}
)";

struct line {
    float slope, offset;
};

int main()
try {
    kiln::context context;
    kiln::module module(context, source);
    kiln::kernel apply = module.get_kernel("apply<double>");

    std::vector<double> host = {1, 2, 3};
    kiln::buffer<double> values(context, host.size());
    values.write(host.data());
    apply.launch(kiln::threads({3}), values, line{2, 0.5F}, kiln::named("n", values.size()));
    values.read(host.data());
    std::cout << host[0] << ' ' << host[1] << ' ' << host[2] << '\n';

    try {
        apply.launch(kiln::grid({1}, {1, 1, 500}), kiln::inout(host.data(), 3), line{}, 3);
    } catch (const kiln::error &mistake) {
        std::cout << mistake.what() << '\n';
    }
    return 0;
} catch (const std::exception &failure) {
    std::cerr << failure.what() << '\n';
    return 1;
}
