// A C++ application's transpose, from a bundle inside it and with no compiler.
#include "bundle.h"
#include <kiln/kiln.hpp>

#include <cstdio>

int main()
try {
    kiln_context_desc desc{};
    desc.nvrtc = "none";
    desc.cache_dir = "off";
    kiln::context context(desc);
    kiln::check(kiln_context_add_bundle(context, bundle, bundle_size));

    int values[] = {1, 2, 3, 4, 5, 6};
    kiln::buffer<int> matrix(context, 6), result(context, 6);
    matrix.write(values);
    kiln::check(kiln_transpose(context, nullptr, KILN_I32, result.data(), matrix.data(), 2, 3));
    result.read(values);
    std::printf("%d %d %d %d %d %d\n", values[0], values[1], values[2], values[3], values[4], values[5]);
    return 0;
} catch (const std::exception &failure) {
    std::fprintf(stderr, "%s\n", failure.what());
    return 1;
}
