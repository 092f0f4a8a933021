#include "cli/seen.h"

#include "base/format.h"
#include "cli/terminal.h"
#include "report/json.h"

#include <inttypes.h>
#include <stdint.h>

static bool note(Seen *seen, const char *key, bool *is_new, Error *error) {
    seen->keys = seen->keys ? seen->keys : json_object();
    *is_new = !json_object_get(seen->keys, key);
    return json_object_set_new_nocheck(seen->keys, key, json_true()) == 0 || FAIL_NO_MEMORY(error);
}

// A fleet has too many records to keep, so each is known by the length and hash of its fields.
static bool note_record(Seen *seen, const Record *record, bool *is_new, Error *error) {
    Text fields = {0};
    bare_record_to_json(record, &fields);
    uint64_t hash = hash_add(0, fields.data, fields.length);
    Label key = label_of("record %zu %" PRIx64, fields.length, hash);
    bool ok = fields.failed ? FAIL_NO_MEMORY(error) : note(seen, key.text, is_new, error);
    text_free(&fields);
    return ok;
}

bool seen_drop_repeats(Seen *seen, Records *records, Error *error) {
    size_t kept = 0;
    for (Record *record = records->items; record < records->items + records->count; record++) {
        bool is_new = false;
        if (!note_record(seen, record, &is_new, error)) {
            return false;
        }
        if (is_new) {
            Record displaced = records->items[kept];
            records->items[kept++] = *record;
            *record = displaced;
        }
    }
    seen->repeats += records->count - kept;
    records_truncate(records, kept);
    return true;
}

bool seen_note_file(Seen *seen, const char *path, const struct stat *identity, bool *is_new,
                    Error *error) {
    Label key = label_of("file %ju %ju", (uintmax_t)identity->st_dev, (uintmax_t)identity->st_ino);
    return note(seen, identity->st_mode ? key.text : path, is_new, error);
}

void seen_close(Seen *seen, const char *program) {
    if (seen->repeats > 0) {
        complain(program, "left out %s that had been read already",
                 format_count(seen->repeats, "record").text);
    }
    json_decref(seen->keys);
    *seen = (Seen){0};
}
