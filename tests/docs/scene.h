/* What a fragment of C in the manual may take for granted. */
#pragma once

#include <kiln/kiln.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

extern kiln_context *kiln;
extern kiln_stream stream;
extern kiln_module *module;
extern kiln_kernel *kernel;
extern kiln_template *tpl;
extern const char *text;
extern float *result, *matrix, *values, *image, *in, *out;
extern int rows, cols, n;

void check(kiln_status status);
