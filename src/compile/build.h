/* From a request to an artifact, with a loaded NVRTC. */
#pragma once

#include "compile/artifact.h"
#include "compile/request.h"
#include "compile/toolkit.h"
#include "cuda/nvrtc.h"

/* Fails with `unknown-architecture` only where NVRTC itself refuses it, and leaves that diagnostic to the caller. */
kiln_status build_artifact(artifact *artifact, arena *arena, const nvrtc *nvrtc, const toolkit *toolkit,
                           const request *request);
