/* A device's properties. */
#pragma once

#include "runtime/context.h"

/* Asks the context's driver. */
kiln_status device_info_query(kiln_device_info *info, arena *arena, kiln_context *context, CUdevice device);

/* Those of a typical GPU of an architecture such as "sm_90". */
kiln_status device_info_typical(kiln_device_info *info, arena *arena, const char *architecture);
