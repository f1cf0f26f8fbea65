/* kiln.hpp tells the library enough of its arguments' types that none is misread. */
#include "support/command.h"

TEST(halves_bfloats_and_structs_are_held_to_the_kernels_types)
{
    assert_string_equal(test_succeeds(NULL, test_build_path("tests/cpp_arguments")),
                        "half for half: ok\n"
                        "two bfloats for bfloat: ok\n"
                        "two bfloats for half: argument-type\n"
                        "half for float: argument-type\n"
                        "host half for bfloat: argument-type\n"
                        "buffer of triples: argument-type\n"
                        "array of triples: argument-type\n"
                        "triples in a template: argument-type\n"
                        "pairs in a template: ok\n"
                        "integers for a list: ok\n"
                        "struct for a list: argument-type\n"
                        "1.5\n");
}
