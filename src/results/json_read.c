#include "results/json.h"

#include "base/encoding.h"
#include "base/format.h"
#include "base/names.h"
#include "results/command_line.h"
#include "results/schema.h"

#include <jansson.h>
#include <math.h>
#include <string.h>

// Jansson spends a few hundred bytes on each "{}", which would turn 64 MiB of them into gigabytes.
// A real record of that size has about a million.
#define MAX_CONTAINERS ((size_t)4000000)

// Where a value stands, as a chain up to the root; spelled out only for an error.
typedef struct JsonPath {
    const struct JsonPath *parent;
    const char *key; // NULL for an item of a list.
    size_t index;
} JsonPath;

typedef struct {
    Arena *memory;
    Error *error;
} JsonReader;

static Label spell(const JsonPath *place) {
    if (!place) {
        return (Label){""};
    }
    if (!place->key) {
        return label_of("%s[%zu]", spell(place->parent).text, place->index);
    }
    return label_of("%s%s%s", spell(place->parent).text, place->parent ? "." : "", place->key);
}

static bool reject(const JsonReader *reader, const JsonPath *place, const char *expected,
                   const json_t *found) {
    static const char *const kinds[] = {
        [JSON_OBJECT] = "an object", [JSON_ARRAY] = "a list", [JSON_TRUE] = "true",
        [JSON_FALSE] = "false",      [JSON_NULL] = "null",
    };
    Label what;
    if (json_is_number(found)) {
        what = label_of("%.15g", json_number_value(found));
    } else if (json_is_string(found)) {
        what = label_of("the text \"%.40s\"", json_string_value(found));
    } else {
        what = label_of("%s", found ? kinds[json_typeof(found)] : "nothing");
    }
    return FAIL(reader->error, ERROR_USAGE, "%s: expected %s, found %s", spell(place).text,
                expected, what.text);
}

static bool read_value(const JsonReader *reader, const JsonPath *place, const SchemaField *field,
                       const json_t *json, char *owner);

// An absent member takes its fallback, and so do all the members of an absent object.
static void set_fallback(const SchemaField *field, char *owner) {
    void *slot = owner + field->offset;
    if (field->type == SCHEMA_COUNT) {
        *(size_t *)slot = (size_t)field->fallback;
    } else if (field->type == SCHEMA_NUMBER) {
        *(double *)slot = field->fallback;
    } else if (field->type == SCHEMA_OBJECT) {
        for (const SchemaField *member = field->members; member->type != SCHEMA_END; member++) {
            set_fallback(member, slot);
        }
    }
}

static bool read_members(const JsonReader *reader, const JsonPath *place,
                         const SchemaField *members, const json_t *json, char *owner) {
    for (const SchemaField *member = members; member->type != SCHEMA_END; member++) {
        JsonPath inner = {place, member->key, 0};
        if (!read_value(reader, &inner, member, json_object_get(json, member->key), owner)) {
            return false;
        }
    }
    return true;
}

static bool read_number(const JsonReader *reader, const JsonPath *place, const SchemaField *field,
                        const json_t *json, void *slot) {
    bool whole = field->type == SCHEMA_COUNT;
    double value = json_number_value(json);
    bool unset = whole && value == 0 && field->fallback == 0 && !field->required;
    if (!json_is_number(json) || (value < field->minimum && !unset) || value > field->maximum ||
        (whole && value != floor(value))) {
        Label expected = label_of("a %snumber from %.0f to %.0f", whole ? "whole " : "",
                                  field->minimum, field->maximum);
        return reject(reader, place, expected.text, json);
    }
    if (whole) {
        *(size_t *)slot = (size_t)value;
    } else {
        *(double *)slot = value + 0.0; // Not -0.
    }
    return true;
}

static bool read_name(const JsonReader *reader, const JsonPath *place, const SchemaField *field,
                      const json_t *json, void *slot) {
    size_t count = (size_t)field->maximum;
    const char *name = json_is_string(json) ? json_string_value(json) : "";
    size_t index = name_find(name, field->names, count);
    if (index != NAME_NOT_FOUND) {
        *(unsigned *)slot = (unsigned)index;
        return true;
    }
    Label expected = label_of("one of");
    for (size_t i = field->names[0] ? 0 : 1; i < count; i++) {
        expected = label_of("%s \"%s\"", expected.text, field->names[i]);
    }
    return reject(reader, place, expected.text, json);
}

static bool read_list(const JsonReader *reader, const JsonPath *place, const SchemaField *field,
                      const json_t *json, char *owner) {
    if (!json_is_array(json)) {
        return reject(reader, place, "a list", json);
    }
    size_t length = json_array_size(json);
    if ((double)length > field->maximum) {
        return FAIL(reader->error, ERROR_USAGE, "%s: %zu entries; the limit is %.0f",
                    spell(place).text, length, field->maximum);
    }
    char *items = arena_allocate(reader->memory, length, field->item_size);
    if (!items) {
        return FAIL_NO_MEMORY(reader->error);
    }
    memcpy(owner + field->offset, &items, sizeof items);
    memcpy(owner + field->length_offset, &length, sizeof length);
    for (size_t i = 0; i < length; i++) {
        JsonPath inner = {place, NULL, i};
        if (!read_value(reader, &inner, field->members, json_array_get(json, i),
                        items + i * field->item_size)) {
            return false;
        }
    }
    return true;
}

static bool read_value(const JsonReader *reader, const JsonPath *place, const SchemaField *field,
                       const json_t *json, char *owner) {
    void *slot = owner + field->offset;
    if ((!json || json_is_null(json)) && !field->required) {
        set_fallback(field, owner);
        return true;
    }
    switch (field->type) {
    case SCHEMA_BOOL:
        *(bool *)slot = json_is_true(json);
        return json_is_boolean(json) || reject(reader, place, "true or false", json);
    case SCHEMA_TEXT:
        if (!json_is_string(json) || json_string_length(json) > MAX_TEXT_BYTES) {
            Label expected = label_of("text of at most %d bytes", MAX_TEXT_BYTES);
            return reject(reader, place, expected.text, json);
        }
        *(const char **)slot = arena_string(reader->memory, json_string_value(json));
        return true;
    case SCHEMA_NAME:
        return read_name(reader, place, field, json, slot);
    case SCHEMA_OBJECT:
        return json_is_object(json) ? read_members(reader, place, field->members, json, slot)
                                    : reject(reader, place, "an object", json);
    case SCHEMA_LIST:
        return read_list(reader, place, field, json, owner);
    default:
        return read_number(reader, place, field, json, slot);
    }
}

static bool check_spans(const Trace *trace, const char *place, Error *error) {
    for (size_t s = 0; s < trace->span_count; s++) {
        const Span *span = &trace->spans[s];
        if (span->start_s > span->end_s || span->end_s > trace->run_s) {
            return FAIL(error, ERROR_USAGE, "%s.spans[%zu]: expected start <= end <= run_s", place,
                        s);
        }
    }
    return true;
}

// What the schema's tables cannot say about result `r` of case `c`.
static bool check_result(const Case *one, size_t c, size_t r, Error *error) {
    const Result *result = &one->results[r];
    Label place = label_of("cases[%zu].results[%zu]", c, r);
    if (result->status == STATUS_OK && result->sample_count == 0) {
        return FAIL(error, ERROR_USAGE, "%s.samples_s: an \"ok\" result needs a sample",
                    place.text);
    }
    for (size_t earlier = 0; earlier < r; earlier++) {
        if (strcmp(one->results[earlier].strategy, result->strategy) == 0) {
            return FAIL(error, ERROR_USAGE, "%s.strategy: the case has this one already",
                        place.text);
        }
    }
    return check_spans(&result->trace, label_of("%s.trace", place.text).text, error);
}

static bool read_record(const json_t *json, Record *record, Error *error) {
    const json_t *format = json_object_get(json, "format");
    if (!format) {
        return FAIL(error, ERROR_USAGE, "not a memstrat record: it has no \"format\"");
    }
    if (json_number_value(format) > RECORD_FORMAT) {
        return FAIL(error, ERROR_USAGE,
                    "format: the record has format %g and this memstrat reads up to %d; use a "
                    "newer memstrat",
                    json_number_value(format), RECORD_FORMAT);
    }
    JsonReader reader = {&record->memory, error};
    if (!read_members(&reader, NULL, record_fields, json, (char *)record)) {
        return false;
    }
    if (record->profile.command && !record->profile.command_hash) {
        record_strip_command(record);
    }
    if (record->memory.failed) {
        return FAIL_NO_MEMORY(error);
    }
    for (size_t c = 0; c < record->case_count; c++) {
        const Workload *workload = &record->cases[c].workload;
        if (workload->elements > MAX_JOB_BYTES / workload->element_bytes) {
            return FAIL(error, ERROR_USAGE, "cases[%zu].workload: no array can be that large", c);
        }
        for (size_t r = 0; r < record->cases[c].result_count; r++) {
            if (!check_result(&record->cases[c], c, r, error)) {
                return false;
            }
        }
    }
    if (record->profile.command && (record->case_count > 0 || record->situation.runs > 0)) {
        return FAIL(error, ERROR_USAGE, "profile: a profile has no cases and no situation");
    }
    const BoostRuns *boost = &record->boost;
    if (boost->command &&
        (record->profile.command || record->case_count > 0 || record->situation.runs > 0 ||
         min_size(boost->plain.count, boost->boosted.count) < MIN_PROGRAM_RUNS)) {
        return FAIL(error, ERROR_USAGE,
                    "boost: it needs %d runs each way, and no profile, cases or situation",
                    MIN_PROGRAM_RUNS);
    }
    return check_spans(&record->timeline, "timeline", error);
}

static size_t count_containers(const Text *json) {
    size_t count = 0;
    bool in_string = false;
    for (size_t i = 0; i < json->length; i++) {
        char byte = json->data[i];
        i += in_string && byte == '\\';
        in_string ^= byte == '"';
        count += !in_string && (byte == '{' || byte == '[');
    }
    return count;
}

// What a file that is not JSON at all seems to be, or NULL.
static const char *wrapping_of(const char *start) {
    static const struct {
        const char *mark;
        const char *what;
    } kinds[] = {
        {"\x1F\x8B", "the file is compressed with gzip; unpack it first"},
        {"\x28\xB5\x2F\xFD", "the file is compressed with zstd; unpack it first"},
        {"\xFD"
         "7zXZ",
         "the file is compressed with xz; unpack it first"},
        {"BZh", "the file is compressed with bzip2; unpack it first"},
        {"PK\x03\x04", "the file is a zip archive; unpack it first"},
        {"<", "the file is HTML or XML; only what --json saves can be read back"},
        {"pipeline,", "the file is CSV; only what --json saves can be read back"},
        {"version https://git-lfs", "the file is a Git LFS pointer; fetch it with git lfs pull"},
    };
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (strncmp(start, kinds[i].mark, strlen(kinds[i].mark)) == 0) {
            return kinds[i].what;
        }
    }
    return NULL;
}

// A job's log has progress lines or a shell's prompt around the JSON, which starts a line of its
// own.
static size_t next_value(const Text *utf8, size_t at) {
    const char *text = text_string(utf8);
    while (at < utf8->length) {
        at += strspn(text + at, " \t\r\n");
        const char *inside = text + at + (text[at] == '[');
        if (inside[strspn(inside, " \t\r\n")] == '{') {
            return at;
        }
        at += strcspn(text + at, "\n") + 1;
    }
    return utf8->length;
}

static json_t *parse(const Text *utf8, size_t *at, Error *error) {
    json_error_t problem = {0};
    json_t *json = json_loadb(
        text_string(utf8) + *at, utf8->length - *at,
        JSON_REJECT_DUPLICATES | JSON_DECODE_INT_AS_REAL | JSON_DISABLE_EOF_CHECK, &problem);
    if (!json) {
        bool cut = json_error_code(&problem) == json_error_premature_end_of_input;
        const char *cause = cut ? "the file is cut short" : "not valid JSON";
        for (size_t i = 0; i < *at; i++) {
            problem.line += utf8->data[i] == '\n';
        }
        error_set(error, ERROR_USAGE, "line %d, column %d: %s (%s)", problem.line, problem.column,
                  utf8->length ? cause : "the file is empty", problem.text);
    }
    *at += (size_t)problem.position;
    return json;
}

static bool append_records(const json_t *json, Records *records, size_t before, Error *error) {
    for (size_t i = 0; i < max_size(1, json_array_size(json)); i++) {
        Record *record = records_add(records);
        Error why = {0};
        if (!record) {
            return FAIL_NO_MEMORY(error);
        }
        if (!read_record(json_array_size(json) ? json_array_get(json, i) : json, record, &why)) {
            Label which = records->count > before + 1
                              ? label_of("record %zu: ", records->count - before)
                              : (Label){""};
            return FAIL(error, why.kind, "%s%s", which.text, why.text);
        }
    }
    return true;
}

static bool read_values(const Text *utf8, Records *records, Error *error) {
    if (wrapping_of(text_string(utf8))) {
        return FAIL(error, ERROR_USAGE, "%s", wrapping_of(text_string(utf8)));
    }
    if (count_containers(utf8) > MAX_CONTAINERS) {
        return FAIL(error, ERROR_USAGE, "more than the limit of %zu objects and lists",
                    MAX_CONTAINERS);
    }
    size_t before = records->count;
    size_t at = next_value(utf8, 0);
    at = at < utf8->length ? at : 0; // The parser says what is wrong with it.
    bool ok = true;
    do {
        json_t *json = parse(utf8, &at, error);
        ok = json && append_records(json, records, before, error);
        json_decref(json);
    } while (ok && (at = next_value(utf8, at)) < utf8->length);
    return ok;
}

bool records_from_json(const char *bytes, size_t length, Records *records, Error *error) {
    if (length > MAX_RECORD_BYTES) {
        return FAIL(error, ERROR_USAGE, "larger than the limit of %s for a record",
                    format_bytes(MAX_RECORD_BYTES).text);
    }
    size_t before = records->count;
    Text utf8 = {0};
    bool ok = decode_to_utf8(bytes, length, &utf8, error) && read_values(&utf8, records, error);
    text_free(&utf8);
    records_truncate(records, ok ? records->count : before);
    return ok;
}
