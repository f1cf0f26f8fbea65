/* Artifacts from the cheapest place that has them: memory, a bundle, the disk, NVRTC. Safe from any thread. */
#pragma once

#include "compile/toolchain.h"

typedef struct compiler compiler;

/* Opens the bundles that `settings` names, and loads no NVRTC. `settings` outlives it. */
kiln_status compiler_create(compiler **compiler, arena *arena, const settings *settings);

toolchain *compiler_toolchain(compiler *compiler);

/* Threads and processes that want one artifact compile it once. It stays valid until `arena` is freed. The caller
 * passes on its log. */
kiln_status compiler_get(const artifact **artifact, kiln_origin *origin, arena *arena, compiler *compiler,
                         const request *request);

/* The same, but it neither compiles nor waits: `*artifact` is NULL where it would have to. */
kiln_status compiler_find(const artifact **artifact, kiln_origin *origin, arena *arena, compiler *compiler,
                          const request *request);

/* Takes what a worker compiled (artifact_put's bytes), so that later calls find it even with no disk cache. */
kiln_status compiler_adopt(compiler *compiler, const request *request, bytes stored);

/* How many artifacts have come from that origin. */
uint64_t compiler_count(const compiler *compiler, kiln_origin origin);
