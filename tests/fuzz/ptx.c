#include "fuzz.h"

#include "compile/artifact.h"

FUZZ(input, arena)
{
    artifact parsed, stored;
    if (!accepted(artifact_from_ptx(&parsed, arena, "fuzz.ptx", input)))
        return;
    builder out = {.arena = arena};
    artifact_put(&out, &parsed);
    require(artifact_get(&stored, arena, (bytes){out.data, out.size}) == KILN_OK);
    require(stored.kernels.count == parsed.kernels.count);
}
