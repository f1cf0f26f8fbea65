#include "source.h"

#include <stdlib.h>

static const char usage[] =
    "Usage: kiln records list|export|merge [FILE...] [FLAG...]\n\n"
    "  list            Shows each tuning record, those in KILN_BUNDLE's bundles included.\n"
    "  export          Writes them all as one JSON file.\n"
    "  merge FILE...   Saves the records of such files. Of two for the same call, the later stands.\n\n"
    "  ssh gpu-node kiln records export | kiln records merge /dev/stdin";

static char *export_text(kiln_context *context)
{
    char *text;
    check(kiln_records_export(&text, context));
    at_finish(free, text);
    return text;
}

static void say_members(json_t *object)
{
    const char *name;
    json_t *value;
    json_object_foreach (object, name, value) {
        if (json_is_string(value))
            say(" %s=%s", one_line(name), one_line(json_string_value(value)));
        else
            say(" %s=%lld", one_line(name), json_integer_value(value));
    }
}

static const char *text_of(json_t *object, const char *name)
{
    return one_line(json_string_value(json_object_get(object, name)));
}

static void say_record(json_t *record)
{
    say("%s", text_of(record, "template"));
    say_members(json_object_get(record, "parameters"));
    say_members(json_object_get(record, "sizes"));
    if (*text_of(record, "tag"))
        say(" (%s)", text_of(record, "tag"));
    say(" on %s\n    %.4g ms: %s", text_of(json_object_get(record, "device"), "name"),
        json_number_value(json_object_get(record, "ms")), text_of(record, "section"));
    say_members(json_object_get(record, "config"));
    say("\n");
}

/* The JSON result is then itself a file of records. */
static json_t *export_to_result(kiln_context *context)
{
    if (json_object_update_new(result, json_loads(export_text(context), 0, NULL)) != 0)
        fail(KILN_ERROR_OUT_OF_MEMORY, "the host is out of memory");
    return json_object_get(result, "records");
}

static void list(kiln_context *context)
{
    json_t *records = export_to_result(context);
    for (size_t i = 0; i < json_array_size(records); i++)
        say_record(json_array_get(records, i));
    if (json_array_size(records) == 0)
        say("no records yet; `kiln tune` makes them\n");
}

static void export(kiln_context *context, const char *output)
{
    if (output) {
        check(kiln_records_export_file(context, output));
        json_object_set_new(result, "output", json_text(output));
    } else if (wants_json) {
        export_to_result(context);
    } else {
        say("%s", export_text(context));
    }
}

static void merge(kiln_context *context, words files)
{
    if (!kiln_records_get_folder(context))
        fail(KILN_ERROR_FILE, "there is no folder to merge into. Set KILN_RECORDS_DIR to one");
    size_t total = 0;
    for (size_t i = 0; i < files.count; i++) {
        size_t taken;
        check(kiln_records_merge_file(&taken, context, files.items[i]));
        say("%s: %zu new record%s\n", files.items[i], taken, taken == 1 ? "" : "s");
        total += taken;
    }
    json_object_set_new(result, "merged", json_integer((json_int_t)total));
}

void records_command(int argc, char **argv)
{
    const char *output = NULL;
    const flag flags[] = {{"output", 'o', "FILE", "where to export (default: standard output)", .text = &output}, {0}};
    words given = flags_parse(argc, argv, usage, flags);
    const char *action = given.count > 0 ? given.items[0] : "";
    if (is(action, "list") && given.count == 1 && !output)
        list(open_context_without_device(NULL));
    else if (is(action, "export") && given.count == 1)
        export(open_context_without_device(NULL), output);
    else if (is(action, "merge") && given.count > 1 && !output)
        merge(open_context_without_device(KILN_LIST(NULL)), (words){given.items + 1, given.count - 1});
    else
        fail_usage("kiln records takes `list`, `export [-o FILE]` or `merge FILE...`");
}
