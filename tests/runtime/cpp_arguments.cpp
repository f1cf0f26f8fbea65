// Says what becomes of arguments of several types. cpp_arguments.c has the right answers.
#include <kiln/kiln.hpp>

#include <array>
#include <iostream>

// kiln.hpp knows NVIDIA's types by name alone, so this builds with no toolkit.
// NOLINTBEGIN(bugprone-reserved-identifier)
struct __half {
    uint16_t bits;
};
struct __nv_bfloat162 {
    uint32_t bits;
};
// NOLINTEND(bugprone-reserved-identifier)

using triple = std::array<float, 3>;

static const char source[] = R"(
#include <cuda_bf16.h>
#include <cuda_fp16.h>
struct pair { float at[2]; };
__global__ void floats(float *x, float value) { *x = value; }
__global__ void halves(__half *x) {}
__global__ void bfloats(__nv_bfloat16 *x) {}
#pragma kiln kernel pairs(inout x[2][2])
__global__ void pairs(pair *x) {}
)";

template <class... Args> static void run(kiln::kernel kernel, const Args &...args)
{
    kernel.launch(kiln::threads({1}), args...);
}

template <class... Args> static void run(const kiln::kernel_template &tpl, const Args &...args)
{
    tpl.run(nullptr, args...);
}

template <class Code, class... Args> static void attempt(const char *what, const Code &code, const Args &...args)
try {
    run(code, args...);
    std::cout << what << ": ok\n";
} catch (const kiln::error &error) {
    std::cout << what << ": " << kiln_status_id(error.status()) << '\n';
}

int main()
try {
    kiln::context context;
    kiln::module code(context, source);
    kiln::buffer<__half> halves(context, 4);
    kiln::buffer<__nv_bfloat162> bfloats(context, 4);
    kiln::buffer<triple> triples(context, 4);
    __half one_and_a_half = {0x3E00};
    float value = 0;
    attempt("half for half", code.get_kernel("halves"), halves);
    attempt("two bfloats for bfloat", code.get_kernel("bfloats"), bfloats);
    attempt("two bfloats for half", code.get_kernel("halves"), bfloats);
    attempt("half for float", code.get_kernel("floats"), halves, 0);
    attempt("host half for bfloat", code.get_kernel("bfloats"), kiln::in(&one_and_a_half, 1));
    attempt("buffer of triples", code.get_kernel("pairs"), triples);
    attempt("array of triples", code.get_kernel("pairs"), kiln::array(triples.data(), 4));
    kiln_template_desc desc{};
    desc.source = source;
    kiln::kernel_template tpl(context, desc);
    attempt("triples in a template", tpl, triples);
    attempt("pairs in a template", tpl, kiln::buffer<std::array<float, 2>>(context, 4));
    desc.contract = "list axes\nkernel pairs(inout x[2][2])\ncheck len(axes) == 2 && axes[0] == 1";
    kiln::kernel_template with_list(context, desc);
    kiln::buffer<std::array<float, 2>> pairs(context, 4);
    const std::array<int64_t, 2> axes = {1, 0};
    attempt("integers for a list", with_list, pairs, kiln_integers(nullptr, axes.data(), axes.size()));
    attempt("struct for a list", with_list, pairs, axes);
    run(code.get_kernel("floats"), kiln::out(&value, 1), one_and_a_half);
    std::cout << value << '\n';
    return 0;
} catch (const std::exception &failure) {
    std::cerr << failure.what() << '\n';
    return 1;
}
