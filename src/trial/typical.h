/* The typical magnitude of an output, from which its absolute tolerance follows. */
#pragma once

#include "trial/device_meter.h"

/* The lower quartile of the finite magnitudes above zero, or 0 if there are none. Large values would hide the mistakes
 * in small ones, so it is taken among the small ones where those are a group apart, or where the large ones are a fill:
 * one value repeated, as -1e9 is in a mask. */
kiln_status typical_magnitude(double *typical, device_meter *meter, numbers reals);
