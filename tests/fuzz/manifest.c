#include "fuzz.h"

#include "prebuild/order.h"

FUZZ(input, arena)
{
    order_list orders = {0};
    if (accepted(manifest_parse(&orders, arena, input, "folder/fuzz.json")))
        for (size_t i = 0; i < orders.count; i++) {
            const kiln_template_desc *desc = &orders.items[i].desc;
            require(!!desc->source + !!desc->path + !!desc->builtin == 1);
        }
}
