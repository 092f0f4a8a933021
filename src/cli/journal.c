#include "cli/journal.h"

#include "base/files.h"
#include "cli/terminal.h"
#include "report/json.h"
#include "results/json.h"
#include "results/summary.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

Journal journal_begin(Outputs *outputs) {
    outputs->unfinished = true;
    return (Journal){outputs, -1, .broken = outputs->files[JSON_FORM].delivery != BY_REPLACING};
}

void journal_end(Journal *journal) {
    if (journal->file >= 0) {
        close(journal->file);
    }
    journal->file = -1;
}

static bool start_file(Journal *journal, const Text *text, Error *error) {
    Outputs *outputs = journal->outputs;
    if (!outputs_aim(outputs, JSON_FORM, journal->record->device.index, error) ||
        !destination_write(&outputs->files[JSON_FORM], text, error)) {
        return false;
    }
    journal->length = 0;
    journal->file = open(outputs->files[JSON_FORM].target, O_WRONLY | O_CLOEXEC);
    return journal->file >= 0 || FAIL(error, ERROR_FAILED, "%s", strerror(errno));
}

// A write that fails half way, as on a full disk, is undone.
static bool extend_file(const Journal *journal, bool within_record, const Text *text,
                        Error *error) {
    errno = text->failed ? ENOMEM : ENOSPC;
    if (!text->failed &&
        pwrite(journal->file, text->data, text->length, journal->length) == (ssize_t)text->length) {
        return true;
    }
    error_set(error, ERROR_FAILED, "%s", strerror(errno));
    const char *tail = within_record ? RECORD_TAIL : "";
    if (ftruncate(journal->file, journal->length) != 0 ||
        pwrite(journal->file, tail, strlen(tail), journal->length) < 0) {
        error_set(error, ERROR_FAILED, "%s", strerror(errno));
    }
    return false;
}

void journal_add(Journal *journal, const Record *record) {
    if (journal->broken) {
        return;
    }
    Text text = {0};
    bool within_record = journal->record == record;
    if (!within_record) {
        if (has_placeholder(journal->outputs->options->paths[JSON_FORM], "device")) {
            journal_end(journal);
        }
        journal->length += (off_t)strlen(RECORD_TAIL);
        journal->record = record;
        journal->cases = 0;
        record_head_to_json(record, &text);
    }
    for (; journal->cases < record->case_count; journal->cases++) {
        text_put(&text, journal->cases ? "," : "");
        case_to_json(&record->cases[journal->cases], &text);
    }
    text_put(&text, RECORD_TAIL);
    Error error = {0};
    journal->broken = !(journal->file < 0 ? start_file(journal, &text, &error)
                                          : extend_file(journal, within_record, &text, &error));
    journal->length += (off_t)(text.length - strlen(RECORD_TAIL));
    if (journal->broken) {
        complain(journal->outputs->program,
                 "warning: cases can no longer be saved as they finish: %s", error.text);
    }
    text_free(&text);
}

// Each case that was written whole ends with a brace at the start of a line.
static bool salvage(const char *path, Records *records) {
    Text bytes = {0};
    int file = open(path, O_RDONLY | O_CLOEXEC);
    bool ok = file >= 0 && read_all(file, MAX_RECORD_BYTES, &bytes) && !bytes.failed;
    while (ok && bytes.length >= 3 && memcmp(bytes.data + bytes.length - 3, "\n}\n", 3) != 0) {
        bytes.length--;
    }
    text_put(&bytes, RECORD_TAIL);
    ok = ok && !bytes.failed && records_from_json(bytes.data, bytes.length, records, &(Error){0}) &&
         records->items->partial && record_summarise(records->items);
    if (file >= 0) {
        close(file);
    }
    text_free(&bytes);
    return ok;
}

bool journal_load(const char *path, Records *records, Error *error) {
    struct stat identity;
    if (stat(path, &identity) != 0 || identity.st_size == 0) {
        return true;
    }
    Error why = {0};
    return load_records(path, records, &identity, &why) || salvage(path, records) ||
           FAIL(error, why.kind, "--resume: %s", why.text);
}
