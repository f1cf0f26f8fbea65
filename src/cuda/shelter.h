/* NVRTC changes signal handlers, the locale and the stack's limit. This protects the application from that, for when
 * NVRTC has to run in the application's process. */
#pragma once

#include "base/error.h"

/* Makes a call into NVRTC or nvJitLink, of which `library` is any function. They need more stack than an application's
 * thread may have. The locale and the limit on the stack, which they change, are put back, and they are kept from the
 * handlers of SIGINT, SIGTERM and SIGXFSZ. It fails only for want of memory, and has then not made the call. */
kiln_status shelter_call(const void *library, void (*run)(void *), void *argument);

/* Says that this thread is in NVRTC until the scope ends. A child that is forked meanwhile inherits NVRTC's locks as
 * they are, so there it returns `forked`. */
#define INSIDE_COMPILER() \
    TRY(shelter_enter()); \
    __attribute__((cleanup(shelter_leave), unused)) char inside_ = 0
kiln_status shelter_enter(void);
void shelter_leave(const char *unused);
