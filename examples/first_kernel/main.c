/* A kernel from a string, launched on host arrays. */
#include "check.h"

static const char source[] = "__global__ void scale(float *out, const float *in, float factor, int n) {\n"
                             "    int i = blockIdx.x * blockDim.x + threadIdx.x;\n"
                             "    if (i < n) out[i] = factor * in[i];\n"
                             "}\n";

int main(void)
{
    kiln_context *kiln;
    kiln_module *module;
    kiln_kernel *scale;
    check(kiln_context_create(&kiln, NULL));
    check(kiln_module_create(&module, kiln, KILN_MODULE_DESC(.source = source)));
    check(kiln_module_get_kernel(&scale, module, "scale"));

    float in[4] = {1, 2, 3, 4}, out[4];
    check(KILN_LAUNCH(scale, KILN_LAUNCH_DESC(.threads = {4}), KILN_OUT(out, 4), KILN_IN(in, 4), 2.5, 4));
    printf("%g %g %g %g\n", out[0], out[1], out[2], out[3]);

    kiln_module_destroy(module);
    kiln_context_destroy(kiln);
    return 0;
}
