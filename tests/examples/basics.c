#include "support/command.h"

#include <unistd.h>

TEST(a_first_kernel_runs_from_a_string)
{
    assert_string_equal(test_succeeds(NULL, test_build_path("examples/first_kernel")), "2.5 5 7.5 10\n");
}

TEST(a_template_is_tuned_and_run)
{
    assert_string_equal(test_succeeds(test_source_path("examples/template"), test_build_path("examples/template")),
                        "0 2 2 2\n");
    assert_contains(test_succeeds(NULL, "kiln", "records", "list"), "smooth");
}

TEST(cpp_has_instances_buffers_and_exceptions)
{
    const char *said = test_succeeds(NULL, test_build_path("examples/cpp"));
    assert_contains(said, "2.5 4.5 6.5\n");
    assert_contains(said, "[block-too-large]");
}

TEST(a_built_in_kernel_runs_on_the_runtime_apis_stream_and_pointers)
{
    const char *program = test_build_path("examples/runtime_api");
    if (access(program, X_OK) != 0) /* it is built where there is a toolkit */
        skip();
    test_need_gpu();
    assert_string_equal(test_succeeds(NULL, program), "1 4 2 5 3 6\n");
}
