/* NVRTC and its toolkit, loaded into this process. That is a worker, unless none can be run. */
#pragma once

#include "compile/artifact.h"
#include "compile/precompiled.h"
#include "compile/request.h"
#include "compile/toolkit.h"
#include "cuda/nvrtc.h"

typedef struct compiler {
    const toolkit *toolkit;
    nvrtc nvrtc;
    kiln_compiler_info info;
    precompiled *precompiled; /* a worker sets this, and then compiles from one thread */
} compiler;

/* `toolkit` outlives it. Fails with `no-compiler`. */
kiln_status compiler_open(compiler *compiler, arena *arena, const toolkit *toolkit);

/* Gives artifact_put's bytes. A failure's diagnostic has the user's own files and lines. Safe from any thread. */
kiln_status compiler_compile(bytes *stored, arena *arena, const compiler *compiler, const request *request);

/* Whether a failure of compiler_compile came of the machine's state, so that trying again may succeed. */
bool compiler_failure_may_pass(kiln_status status);
