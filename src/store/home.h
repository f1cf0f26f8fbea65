#pragma once

#include "base/bytes.h"

/* Where Kiln keeps one kind of file: the `named` folder, else "kiln" in the XDG `variable`'s, else in `usual` under
 * the home folder. The path is absolute. NULL for the name "off", and where there is no home. */
kiln_status home_locate(const char **folder, arena *arena, const char *named, const char *variable, const char *usual);
