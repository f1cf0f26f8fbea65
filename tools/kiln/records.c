#include "source.h"

#include <stdlib.h>

static const char usage[] =
    "Usage: kiln records list|export|merge [FILE...] [FLAG...]\n\n"
    "  list            Shows each tuned size or range, those in KILN_BUNDLE's bundles included.\n"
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

/* A pair of numbers is a range. */
static const char *show_value(json_t *value)
{
    if (json_is_string(value))
        return one_line(json_string_value(value));
    long long first = json_integer_value(json_is_array(value) ? json_array_get(value, 0) : value);
    long long last = json_is_array(value) ? json_integer_value(json_array_get(value, 1)) : first;
    return first == last ? format("%lld", first) : format("%lld..%lld", first, last);
}

static const char *show_members(json_t *object)
{
    const char *name, *shown = "";
    json_t *value;
    json_object_foreach (object, name, value)
        shown = format("%s %s=%s", shown, one_line(name), show_value(value));
    return shown;
}

static const char *text_of(json_t *object, const char *name)
{
    return one_line(json_string_value(json_object_get(object, name)));
}

static const char *show_call(json_t *record)
{
    json_t *range = json_object_get(record, "range");
    const char *tag = text_of(record, "tag");
    return format("%s%s%s%s on %s", text_of(record, "template"), show_members(json_object_get(record, "parameters")),
                  show_members(range ? range : json_object_get(record, "sizes")), *tag ? format(" (%s)", tag) : "",
                  text_of(json_object_get(record, "device"), "name"));
}

static const char *show_winner(json_t *record)
{
    return format("%s%s", text_of(record, "section"), show_members(json_object_get(record, "config")));
}

/* A range has a record for each sample. `ranges` counts those, by their range and then by their winner. */
static void count_sample(json_t *ranges, json_t *record)
{
    const char *call = show_call(record), *winner = show_winner(record);
    if (!json_object_get(ranges, call))
        json_object_set_new(ranges, call, json_object());
    json_t *winners = json_object_get(ranges, call);
    json_object_set_new(winners, winner, json_integer(json_integer_value(json_object_get(winners, winner)) + 1));
}

static void say_ranges(json_t *ranges)
{
    const char *call, *winner;
    json_t *winners, *count;
    json_object_foreach (ranges, call, winners) {
        say("%s\n", call);
        json_object_foreach (winners, winner, count)
            say("    %lld sample%s: %s\n", json_integer_value(count), json_integer_value(count) == 1 ? "" : "s",
                winner);
    }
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
    json_t *records = export_to_result(context), *ranges = json_object();
    for (size_t i = 0; i < json_array_size(records); i++) {
        json_t *record = json_array_get(records, i);
        if (json_object_get(record, "range"))
            count_sample(ranges, record);
        else
            say("%s\n    %.4g ms: %s\n", show_call(record), json_number_value(json_object_get(record, "ms")),
                show_winner(record));
    }
    say_ranges(ranges);
    json_decref(ranges);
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
