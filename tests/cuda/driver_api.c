/* Kiln declares the part of the driver that it uses. NVIDIA's own header is the judge of those declarations. */
#include "support/test.h"

#include "cuda/driver_api.h"

#define SAME_CONSTANT(name, value) "static_assert(" #name " == " #value ", \"" #name "\");\n"

/* cuda.h renames a function to its newest symbol, which must be the one that Kiln binds, or still be declared. */
#define SAME_FUNCTION(name, version, presence, parameters) \
    "static_assert(shape(decltype(&" #name #version ")()) == shape((CUresult(*)" #parameters ")0), \"" #name "\");\n"

static const char shapes[] = "#include <stddef.h>\n"
                             "template <class T> constexpr int kind(T *) { return 1; }\n"
                             "template <class T> constexpr int kind(T) { return 2 + sizeof(T); }\n"
                             "template <class... A> constexpr unsigned long long shape(CUresult (*)(A...))\n"
                             "{\n"
                             "    unsigned long long all = 1;\n"
                             "    ((all = all * 11 + kind(A())), ...);\n"
                             "    return all;\n"
                             "}\n";

/* Every driver exports it, and CUDA 13 keeps only its type. */
static const char retired[] = "#include <cudaTypedefs.h>\n"
                              "extern decltype(*PFN_cuStreamGetCaptureInfo_v11030()) cuStreamGetCaptureInfo_v2;\n";

#define SAME_SIZE(type) test_format("static_assert(sizeof(%s) == %zu);\n", #type, sizeof(type))
#define SAME_OFFSET(type, field) \
    test_format("static_assert(offsetof(%s, %s) == %zu);\n", #type, #field, offsetof(type, field))

TEST(constants_structs_and_parameters_are_those_of_cuda_h)
{
    const kiln_compiler_info *compiler;
    assert_ok(kiln_context_get_compiler(&compiler, test_context()));
    builder out = {.arena = &test_arena};
    const char *const parts[] = {"#include <cuda.h>\n",
                                 shapes,
                                 compiler->version >= 13000 ? retired : "",
                                 compiler->version >= 13000 ? SAME_SIZE(CUdevResource) : "",
                                 compiler->version >= 13000 ? SAME_OFFSET(CUdevResource, sm.smCount) : "",
                                 DRIVER_CONSTANTS(SAME_CONSTANT),
                                 compiler->version >= 13000 ? DRIVER_CONSTANTS_13(SAME_CONSTANT) : "",
                                 SAME_SIZE(CUlaunchAttribute),
                                 SAME_OFFSET(CUlaunchAttribute, value),
                                 SAME_SIZE(CUlaunchConfig),
                                 SAME_OFFSET(CUlaunchConfig, hStream),
                                 SAME_OFFSET(CUlaunchConfig, numAttrs),
                                 SAME_SIZE(CUtensorMap),
                                 SAME_SIZE(CUDA_RESOURCE_DESC),
                                 SAME_OFFSET(CUDA_RESOURCE_DESC, res.array.hArray),
                                 SAME_OFFSET(CUDA_RESOURCE_DESC, res.linear.sizeInBytes),
                                 SAME_SIZE(CUDA_TEXTURE_DESC),
                                 SAME_SIZE(CUDA_ARRAY3D_DESCRIPTOR),
                                 SAME_OFFSET(CUDA_ARRAY3D_DESCRIPTOR, NumChannels),
                                 SAME_SIZE(CUmemPoolProps),
                                 SAME_OFFSET(CUmemPoolProps, location)};
    for (size_t i = 0; i < COUNT(parts); i++)
        builder_string(&out, parts[i]);
#define ADD_FUNCTION(name, suffix, presence, parameters)                \
    if (string_is(#presence, "REQUIRED") || compiler->version >= 12040) \
        builder_string(&out, SAME_FUNCTION(name, suffix, presence, parameters));
    DRIVER_FUNCTIONS(ADD_FUNCTION)
    bytes text;
    assert_ok(builder_finish(&out, &text));
    test_output output = test_run(NULL, "c++", "-std=c++17", "-fsyntax-only", "-isystem", compiler->headers,
                                  test_write(test_folder(), "same.cpp", text.data));
    if (output.exit != 0)
        test_fail("%s", output.err);
}
