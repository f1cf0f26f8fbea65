#include "support/command.h"

TEST(the_demo_does_its_whole_job_and_then_compiles_nothing)
{
    const char *cache = test_format("KILN_CACHE_DIR=%s", test_folder()), *demo = test_build_path("examples/demo");
    const char *first = test_succeeds(NULL, cache, "KILN_DRIVER=", demo);
    assert_contains(first, "with NVRTC");
    assert_contains(first, "uint16: equal to the CPU's");
    assert_contains(first, "over z: equal to the CPU's");
    assert_contains(first, "TILE_DIM=");
    assert_true(!strstr(first, "GB/s") == !!strstr(first, "PTX emulator"));
    assert_contains(test_succeeds(NULL, cache, "KILN_DRIVER=", demo), "compiled   0 variants");
}
