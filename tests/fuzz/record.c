#include "fuzz.h"

#include "store/record.h"

FUZZ(input, arena)
{
    record_list first = {0}, second = {0};
    bytes text;
    if (!accepted(record_parse(&first, arena, input, "fuzz"))) {
        require(first.count == 0);
        return;
    }
    require(record_list_settle(&first) == KILN_OK);
    require(record_format(&text, arena, first.items, first.count) == KILN_OK);
    require(record_parse(&second, arena, text, "again") == KILN_OK && second.count == first.count);
    for (size_t i = 0; i < first.count; i++) {
        require(digest_equal(record_identity(&first.items[i].key), record_identity(&second.items[i].key)));
        require(record_distance(&first.items[i].key, &second.items[i].key) == 0);
    }
}
