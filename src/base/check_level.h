#pragma once

#include <kiln/context.h>

/* How much a launch is checked. */
typedef enum check_level {
    CHECK_NONE,
    CHECK_BOUNDS, /* every access is tested */
    CHECK_SCREEN, /* only for the tuner: that, and all else that could hang or fault the application, such as barriers
                   */
    CHECK_FULL,   /* that, and races and suspect values */
    CHECK_REPLAY, /* only for check/launch, which runs a launch again to follow its suspect values */
} check_level;

/* What a descriptor's `check` asks for. */
static inline check_level check_level_of(kiln_switch given, check_level by_default)
{
    return given == KILN_DEFAULT       ? by_default
           : given == KILN_ON          ? CHECK_FULL
           : given == KILN_BOUNDS_ONLY ? CHECK_BOUNDS
                                       : CHECK_NONE;
}

static inline kiln_switch check_level_switch(check_level level)
{
    return level == CHECK_NONE ? KILN_OFF : level == CHECK_BOUNDS ? KILN_BOUNDS_ONLY : KILN_ON;
}
