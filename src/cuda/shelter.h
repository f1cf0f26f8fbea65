/* Keeping the compiler's habits from the application. */
#pragma once

/* Makes a call into NVRTC or nvJitLink. They need more stack than an application's thread may have, and some releases
 * leave the process or the thread in the "C" locale. */
void shelter_call(void (*run)(void *), void *argument);
