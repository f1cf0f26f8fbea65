/* The typical magnitudes of an output, from which its absolute tolerance follows. */
#pragma once

#include "trial/device_meter.h"

typedef struct quartiles {
    double lower, upper;
} quartiles;

/* Of the finite magnitudes above zero, or 0 if there are none. Large values would hide the mistakes in small ones, so
 * both are taken among the small ones where those are a group apart, or where the large ones are a fill: one value
 * repeated, as -1e9 is in a mask. */
kiln_status typical_magnitudes(quartiles *typical, device_meter *meter, numbers reals);

/* The greatest finite magnitude in a sample that is no fill, or 0. */
kiln_status typical_greatest(double *greatest, device_meter *meter, numbers reals);
