#include "support/command.h"

#include <stdlib.h>

const char *test_check_exit(test_output output, int expected, const char *file, int line)
{
    if (output.exit != expected)
        test_fail_at(file, line, "expected exit status %d, got %d:\n%s%s", expected, output.exit, output.out,
                     output.err);
    return expected == 0 ? output.out : output.err;
}

const char *test_json(const char *text, const char *path)
{
    json_t *root = json_loads(text, 0, NULL), *value = root;
    for (char *rest = test_format("%s", path); rest;) {
        const char *step = strsep(&rest, "/");
        value = json_is_array(value) ? json_array_get(value, strtoul(step, NULL, 10)) : json_object_get(value, step);
    }
    if (!value)
        test_fail("expected %s in:\n%s", path, text);
    char *dumped = json_dumps(value, JSON_ENCODE_ANY | JSON_COMPACT);
    const char *found = test_format("%s", json_is_string(value) ? json_string_value(value) : dumped);
    free(dumped);
    json_decref(root);
    return found;
}
