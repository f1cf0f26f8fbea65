/* Which of the headers that are not the user's are left out. */
#pragma once

#include "compile/device_source.h"

/* Whether NVRTC finds the header in the toolkit. */
bool header_is_in_the_toolkit(const toolkit *toolkit, const char *name);

/* Leaves out those that are known to be the host's, and lists as `unknown_headers` those that are nowhere. */
kiln_status absent_headers_list(device_source *device);

/* How an include spells its header, if that is one of the unknown ones; else NULL. */
const char *absent_header_if_unknown(const device_source *device, const unit_event *event);

/* Whether the compiler would surely come to one of the unknown ones. The host code must have been read. */
bool absent_headers_are_reached(const device_source *device);

/* Once the host code is left out, leaves out the headers that only it can have needed. */
kiln_status absent_headers_decide(device_source *device);
