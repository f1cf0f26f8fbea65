#include "store/timings.h"

#include "base/file.h"
#include <jansson.h>
#include <stdlib.h>

/* Kernel Tuner once wrote this time for a failure. */
static const double FAILED_MS = 1e20;

typedef struct reading {
    timings *timings;
    arena *arena;
    const char *path;
    size_t position; /* of the entry in hand, from 1 */
} reading;

static const char *text_at(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

static kiln_status fail_on_entry(const reading *in, const char *lack)
{
    return FAIL(KILN_ERROR_BAD_FORMAT, "entry %zu of '%s' has no %s", in->position, in->path, lack);
}

static kiln_status read_setting(kiln_setting *setting, const reading *in, const char *name, const json_t *value)
{
    if (!name || !value)
        return fail_on_entry(in, "value for each parameter");
    char *dumped =
        json_is_string(value) ? NULL : json_dumps(value, JSON_ENCODE_ANY | JSON_COMPACT | JSON_REAL_PRECISION(15));
    const char *text = json_is_string(value) ? json_string_value(value) : dumped;
    *setting = (kiln_setting){arena_string(in->arena, name), text ? arena_string(in->arena, text) : NULL};
    free(dumped);
    NEED(setting->name && setting->value);
    return KILN_OK;
}

static kiln_status add_entry(const reading *in, timing entry)
{
    if (entry.verdict == KILN_VERDICT_OK && !(entry.ms > 0))
        return fail_on_entry(in, "time above zero");
    if (entry.verdict != KILN_VERDICT_OK)
        entry.ms = 0;
    NEED(PUSH(in->arena, &in->timings->entries, entry));
    return KILN_OK;
}

static kiln_status read_cache_entry(const reading *in, const json_t *entry, const json_t *names)
{
    const char *failure = *text_at(entry, "__error__") ? text_at(entry, "__error__") : text_at(entry, "time");
    if (string_is(failure, "InvalidConfig"))
        return KILN_OK;
    kiln_setting *config;
    NEED(config = NEW(in->arena, kiln_setting, json_array_size(names)));
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        TRY(read_setting(&config[i], in, name, json_object_get(entry, name)));
    }
    double ms = json_number_value(json_object_get(entry, "time"));
    kiln_verdict verdict = string_starts(failure, "Compil") ? KILN_VERDICT_COMPILE_ERROR
                           : *failure || ms >= FAILED_MS    ? KILN_VERDICT_FAULT
                                                            : KILN_VERDICT_OK;
    return add_entry(in, (timing){config, json_array_size(names), verdict, ms});
}

static double in_ms(double time, const char *unit)
{
    return string_is(unit, "s") || string_starts(unit, "second")   ? time * 1e3
           : string_is(unit, "us") || string_starts(unit, "micro") ? time / 1e3
           : string_is(unit, "ns") || string_starts(unit, "nano")  ? time / 1e6
                                                                   : time;
}

/* The measurement called `time`, else the mean of the runs. */
static double t4_ms(const json_t *entry, const char *unit)
{
    size_t i;
    const json_t *item, *runs = json_object_get(json_object_get(entry, "times"), "runtimes");
    json_array_foreach (json_object_get(entry, "measurements"), i, item)
        if (string_is(text_at(item, "name"), "time"))
            return in_ms(json_number_value(json_object_get(item, "value")),
                         *text_at(item, "unit") ? text_at(item, "unit") : unit);
    double mean = 0;
    json_array_foreach (runs, i, item)
        mean += json_number_value(item) / (double)json_array_size(runs);
    return in_ms(mean, unit);
}

static kiln_status read_t4_entry(const reading *in, const json_t *entry, const char *unit)
{
    static const char *const words[] = {[KILN_VERDICT_OK] = "correct",
                                        [KILN_VERDICT_WRONG] = "correctness",
                                        [KILN_VERDICT_FAULT] = "runtime",
                                        [KILN_VERDICT_TIMEOUT] = "timeout",
                                        [KILN_VERDICT_COMPILE_ERROR] = "compile",
                                        [KILN_VERDICT_REFUSED] = "constraints"};
    size_t verdict = 0, count = 0;
    while (verdict < COUNT(words) && !string_is(words[verdict], text_at(entry, "invalidity")))
        verdict++;
    json_t *settings = json_object_get(entry, "configuration"), *value;
    if (verdict == COUNT(words) || !json_is_object(settings))
        return fail_on_entry(in, verdict == COUNT(words) ? "`invalidity` that T4 defines" : "`configuration`");
    if (verdict == KILN_VERDICT_REFUSED)
        return KILN_OK;
    kiln_setting *config;
    const char *name;
    NEED(config = NEW(in->arena, kiln_setting, json_object_size(settings)));
    json_object_foreach (settings, name, value)
        TRY(read_setting(&config[count++], in, name, value));
    return add_entry(in, (timing){config, count, (kiln_verdict)verdict, t4_ms(entry, unit)});
}

/* Python writes these for a metric that failed, such as a reading of power, and JSON has neither. */
static void replace_non_finite(char *text)
{
    for (bool is_quoted = false; *text; text++) {
        if (is_quoted && *text == '\\' && text[1])
            text++;
        else if (*text == '"')
            is_quoted = !is_quoted;
        else if (!is_quoted && string_starts(text, "NaN"))
            memcpy(text, (char[]){'0', ' ', ' '}, 3);
        else if (!is_quoted && string_starts(text, "Infinity"))
            memcpy(text, (char[]){'1', 'e', '2', '0', ' ', ' ', ' ', ' '}, 8);
    }
}

/* The cache of an interrupted run lacks its last two braces, and may end with a comma. */
static kiln_status parse(json_t **document, arena *scratch, bytes text, const char *path)
{
    json_error_t error;
    replace_non_finite((char *)text.data);
    if ((*document = json_loadb(text.data, text.size, 0, &error)))
        return KILN_OK;
    if (string_starts(text.data, "\x1F\x8B"))
        return FAIL(KILN_ERROR_BAD_FORMAT, "'%s' is compressed. Unpack it with gunzip", path);
    while (text.size > 0 && strchr(", \t\n", text.data[text.size - 1]))
        text.size--;
    const char *closed;
    NEED(closed = arena_format(scratch, "%.*s}}", BYTES_ARGS(text)));
    *document = json_loads(closed, 0, NULL);
    if (!json_object_get(*document, "cache"))
        return FAIL(KILN_ERROR_BAD_FORMAT, "'%s' is not JSON: %s, at line %d", path, error.text, error.line);
    return KILN_OK;
}

kiln_status timings_read(timings *timings, arena *arena, const char *path)
{
    ARENA(scratch);
    bytes text;
    json_auto_t *document = NULL;
    TRY(file_read_text(&text, &scratch, path, TIMINGS_LIMIT));
    TRY(parse(&document, &scratch, text, path));
    json_t *results = json_object_get(document, "results"), *cache = json_object_get(document, "cache");
    json_t *names = json_object_get(document, "tune_params_keys"), *metadata = json_object_get(document, "metadata"),
           *entry;
    if (!json_is_array(results) && !(json_is_object(cache) && json_is_array(names)))
        return FAIL(KILN_ERROR_BAD_FORMAT,
                    "'%s' has neither T4's `results`, nor Kernel Tuner's `cache` and `tune_params_keys`", path);
    const json_t *head = results ? metadata : document;
    *timings = (struct timings){arena_string(arena, text_at(head, "kernel_name")),
                                arena_string(arena, text_at(head, "device_name"))};
    NEED(timings->kernel && timings->device);

    reading in = {timings, arena, path};
    const char *key;
    for (in.position = 1; in.position <= json_array_size(results); in.position++)
        TRY(read_t4_entry(&in, json_array_get(results, in.position - 1), text_at(metadata, "timeunit")));
    json_object_foreach (cache, key, entry) {
        TRY(read_cache_entry(&in, entry, names));
        in.position++;
    }
    return KILN_OK;
}
