/* An application that never tunes: one of its calls is captured and tuned elsewhere, and then it finds the record.
 *
 *     KILN_CAPTURE=calls spmv spmv.cu
 *     kiln tune calls/spmv
 *     spmv spmv.cu
 */
#include "check.h"

enum { LONGEST_ROW = 96 };

static void *allocate(size_t count, size_t size)
{
    void *memory = calloc(count, size);
    if (!memory)
        abort();
    return memory;
}

int main(int argc, char **argv)
{
    int rows = argc > 2 ? (int)strtol(argv[2], NULL, 10) : 200000, nonzeros = 0;
    size_t count = (size_t)rows;
    int *starts = allocate(count + 1, sizeof(int)), *columns = allocate(count * LONGEST_ROW, sizeof(int));
    float *values = allocate(count * LONGEST_ROW, sizeof(float)), *x = allocate(count, sizeof(float));
    float *y = allocate(count, sizeof(float)), *right = allocate(count, sizeof(float));

    /* A band whose width varies. Small whole numbers make every order of summing exact. */
    for (int row = 0; row < rows; row++) {
        x[row] = (float)(row % 7);
        for (int i = 0; i <= row * 37 % LONGEST_ROW; i++, nonzeros++) {
            columns[nonzeros] = (row + i) % rows;
            values[nonzeros] = (float)(1 + i % 5);
            right[row] += values[nonzeros] * (float)(columns[nonzeros] % 7);
        }
        starts[row + 1] = nonzeros;
    }

    /* The tag keeps this matrix's record apart from that of another with the same sizes. */
    kiln_context *kiln;
    kiln_template *spmv;
    check(kiln_context_create(&kiln, NULL));
    check(kiln_template_create(&spmv, kiln, KILN_TEMPLATE_DESC(.path = argc > 1 ? argv[1] : "spmv.cu", .tag = "band")));
    const kiln_arg args[] = {KILN_ARG(KILN_OUT(y, rows)), KILN_ARG(KILN_IN(starts, rows + 1)),
                             KILN_ARG(KILN_IN(columns, nonzeros)), KILN_ARG(KILN_IN(values, nonzeros)),
                             KILN_ARG(KILN_IN(x, rows))};
    check(kiln_template_run(spmv, NULL, args, sizeof args / sizeof *args));

    int wrong = 0;
    for (int row = 0; row < rows; row++)
        wrong += y[row] != right[row];
    kiln_variant_info *variant;
    check(kiln_template_prepare(&variant, spmv, args, sizeof args / sizeof *args));
    printf("%d of %d rows wrong, with %s=%s from %s\n", wrong, rows, variant->config[0].name, variant->config[0].value,
           variant->basis == KILN_BASIS_DEFAULT ? "the default" : "a record");

    kiln_variant_info_free(variant);
    kiln_template_destroy(spmv);
    kiln_context_destroy(kiln);
    void *arrays[] = {starts, columns, values, x, y, right};
    for (size_t i = 0; i < sizeof arrays / sizeof *arrays; i++)
        free(arrays[i]);
    return wrong != 0;
}
