#include "findings.h"

static json_t *dim_json(kiln_dim dim)
{
    return json_pack("[III]", (json_int_t)dim.x, (json_int_t)dim.y, (json_int_t)dim.z);
}

static json_t *ranges_json(const kiln_finding *finding)
{
    json_t *ranges = json_array();
    for (const kiln_range *range = finding->ranges; range < finding->ranges + finding->range_count; range++)
        json_array_append_new(
            ranges, json_pack("{sIsI}", "first", (json_int_t)range->first, "count", (json_int_t)range->count));
    return ranges;
}

void findings_add(void *user, const kiln_finding *finding)
{
    (void)user;
    static const char *const accesses[] = {
        [KILN_ACCESS_READ] = "read", [KILN_ACCESS_WRITE] = "write", [KILN_ACCESS_UPDATE] = "update"};
    json_t *item =
        json_pack("{sssososisosIsIsIsI}", "id", kiln_status_id(finding->status), "message", json_text(finding->message),
                  "kernel", json_text(finding->kernel), "argument", finding->argument, "name", json_text(finding->name),
                  "element_size", (json_int_t)finding->element_size, "length", (json_int_t)finding->length, "element",
                  (json_int_t)finding->element, "count", (json_int_t)finding->count);
    if (finding->access)
        json_object_update_new(item, json_pack("{sssosisoso}", "access", accesses[finding->access], "file",
                                               json_text(finding->file), "line", finding->line, "block",
                                               dim_json(finding->block), "thread", dim_json(finding->thread)));
    if (finding->ranges)
        json_object_set_new(item, "ranges", ranges_json(finding));
    json_array_append_new(json_object_get(result, "findings"), item);
}
