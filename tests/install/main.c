/* An application's transpose. Tuning in a worker shows that the worker is found. */
#include <kiln/kiln.h>
#include <stdio.h>

int main(void)
{
    int matrix[] = {1, 2, 3, 4, 5, 6}, result[6];
    kiln_context *kiln = NULL;
    kiln_template *transpose = NULL;
    int failed = kiln_context_create(&kiln, KILN_CONTEXT_DESC(.records_dir = "off")) ||
                 kiln_template_create(&transpose, kiln,
                                      KILN_TEMPLATE_DESC(.builtin = "transpose", .defines = KILN_LIST("T=int"))) ||
                 KILN_TUNE(NULL, transpose, NULL, KILN_TUNE_DESC(.candidates = 1, .isolate = true),
                           KILN_OUT(result, 3, 2), KILN_IN(matrix, 2, 3));
    if (failed)
        fprintf(stderr, "%s\n", kiln_last_error());
    else
        printf("%d %d %d %d %d %d\n", result[0], result[1], result[2], result[3], result[4], result[5]);
    kiln_template_destroy(transpose);
    kiln_context_destroy(kiln);
    return failed;
}
