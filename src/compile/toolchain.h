/* NVRTC and the toolkit's headers. Safe from any thread. */
#pragma once

#include "base/settings.h"
#include "compile/artifact.h"
#include "compile/request.h"

typedef struct toolchain toolchain;

/* Looks for nothing yet. `settings` outlives it. */
kiln_status toolchain_create(toolchain **toolchain, arena *arena, const settings *settings);

/* Identifies the files that a compile would load, without loading them, once. Fails with `no-compiler`. */
kiln_status toolchain_identify(digest *identity, toolchain *toolchain);

/* Loads NVRTC to ask it. */
kiln_status toolchain_describe(const kiln_compiler_info **info, toolchain *toolchain);

/* Compiles, with no cache. A failure's diagnostic has the user's own files and lines. */
kiln_status toolchain_compile(artifact *artifact, arena *arena, toolchain *toolchain, const request *request);

/* An artifact's log with the paths that the user knows its files by. */
kiln_status toolchain_restore_paths(bytes *log, arena *arena, bytes portable_log, const source *source);
