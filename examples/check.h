/* Every Kiln call returns a status. These examples print the diagnostic and stop. */
#pragma once

#include <kiln/kiln.h>
#include <stdio.h>
#include <stdlib.h>

static inline void check(kiln_status status)
{
    if (status != KILN_OK) {
        fprintf(stderr, "%s\n", kiln_last_error());
        exit(EXIT_FAILURE);
    }
}
