#pragma once

#include "base/bytes.h"
#include <kiln/type.h>

/* kiln_npy_read on a file's bytes. Release `array->data` with free(). */
kiln_status npy_parse(kiln_array *array, bytes file, const char *name);
