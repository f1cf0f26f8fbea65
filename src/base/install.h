#pragma once

#include "base/arena.h"

/* Finds a file that is installed with the library, such as the worker or the emulator: beside the shared library
 * or the program that holds it, wherever the prefix now is, else under the prefix that it was built for. */
kiln_status install_find(const char **path, arena *arena, const char *name);
