/* Your own template: the contract gives the grid, and the first call finds the block and records it. */
#include "check.h"

enum { ROWS = 100, COLS = 150 };

int main(int argc, char **argv)
{
    static float image[ROWS][COLS], result[ROWS][COLS];
    image[40][60] = 10;

    kiln_context *kiln;
    kiln_template *smooth;
    check(kiln_context_create(&kiln, NULL));
    check(kiln_template_create(
        &smooth, kiln, KILN_TEMPLATE_DESC(.path = argc > 1 ? argv[1] : "smooth.cu", .tuning = KILN_TUNE_FIRST_USE)));

    /* `rows` and `cols` follow from the shapes. */
    check(KILN_RUN(smooth, NULL, KILN_OUT(&result[0][0], ROWS, COLS), KILN_IN(&image[0][0], ROWS, COLS)));
    printf("%g %g %g %g\n", result[40][58], result[40][59], result[40][60], result[41][60]);

    kiln_template_destroy(smooth);
    kiln_context_destroy(kiln);
    return 0;
}
