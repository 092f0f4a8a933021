#include "profile/places.h"
#include "profile/steps.h"

#include <string.h>

static void add_stack(Digest *digest, Process *process, uint32_t stack, const char *text) {
    size_t length = strlen(text);
    uint64_t hash = hash_add(0, text, length);
    if (!table_get(&digest->text_numbers, hash)) {
        // Not arena_string, which would change a path that is not UTF-8.
        char *kept = arena_copy(&digest->scratch, text, length);
        if (kept && APPEND(digest->texts, &digest->failed, kept)) {
            table_set(&digest->text_numbers, hash, (uint32_t)digest->texts.count, &digest->failed);
        }
    }
    table_set(&process->stacks, stack, table_get(&digest->text_numbers, hash), &digest->failed);
}

// Processes may number the same GPU differently. One without a UUID goes by its number.
static void add_gpu(Digest *digest, Process *process, uint16_t device, const char *uuid) {
    SeenGpu gpu = {0};
    uint64_t key = device;
    if (uuid) {
        memcpy(gpu.uuid, uuid, sizeof gpu.uuid);
        key = hash_add(1, uuid, sizeof gpu.uuid);
    }
    if (!table_get(&digest->gpu_numbers, key) && APPEND(digest->gpus, &digest->failed, gpu)) {
        table_set(&digest->gpu_numbers, key, (uint32_t)digest->gpus.count, &digest->failed);
    }
    table_set(&process->gpus, device, table_get(&digest->gpu_numbers, key), &digest->failed);
}

static bool survey(Digest *digest, Process *process, Error *error) {
    Record *record = digest->record;
    TraceReader reader;
    if (!trace_open(&reader, process->path, error)) {
        return false;
    }
    bool was_refused = false;
    size_t events_before = record->profile.events;
    for (Event event; trace_read(&reader, &event); process->events++) {
        record->profile.events += event.kind >= CALL_COPY;
        if (event.kind == EVENT_START) {
            record->simulated |= event.bytes == 1;
        } else if (event.kind == EVENT_DROPPED) {
            record->profile.dropped += event.bytes;
        } else if (event.kind == EVENT_REFUSAL) {
            was_refused = true;
            if (!record->profile.refusal) {
                reader.text[MAX_TEXT_BYTES - 1] = '\0';
                record->profile.refusal = arena_string(&record->memory, reader.text);
            }
        } else if (event.kind == EVENT_STACK && event.stack != 0) {
            add_stack(digest, process, event.stack, reader.text);
        } else if (event.kind == EVENT_DEVICE && event.bytes == sizeof(SeenGpu){0}.uuid) {
            add_gpu(digest, process, event.device, reader.text);
        } else if (event.kind >= GPU_UPLOAD && !table_get(&process->gpus, event.device)) {
            add_gpu(digest, process, event.device, NULL);
        }
    }
    bool was_not_watched = was_refused && record->profile.events == events_before;
    record->partial |= reader.is_damaged || !(reader.has_ended || was_not_watched);
    fclose(reader.file);
    return true;
}

// A line is one place, however many calls the compiler made of it.
static const char *name_of(const CodePlace *place) {
    if (place->file) {
        return place->file;
    }
    return place->address ? place->address : place->function;
}

static void find_places(Digest *digest) {
    size_t count = digest->texts.count;
    digest->places = arena_allocate(&digest->scratch, count + 1, sizeof *digest->places);
    digest->first_at_place = arena_allocate(&digest->scratch, count + 1, sizeof(uint32_t));
    digest->failed |= digest->scratch.failed;
    if (digest->failed || count == 0) {
        return;
    }
    places_find(digest->texts.items, count, digest->places + 1, &digest->record->memory);
    HashTable firsts = {0};
    for (uint32_t i = 1; i <= count; i++) {
        const char *name = name_of(&digest->places[i]);
        if (name) {
            uint64_t key = hash_add(0, name, strlen(name)) + digest->places[i].line;
            if (!table_get(&firsts, key)) {
                table_set(&firsts, key, i, &digest->failed);
            }
            digest->first_at_place[i] = table_get(&firsts, key);
        }
    }
    free(firsts.slots);
}

bool survey_traces(Digest *digest, Error *error) {
    for (size_t i = 0; i < digest->processes.count; i++) {
        if (!survey(digest, &digest->processes.items[i], error)) {
            return false;
        }
    }
    find_places(digest);
    return !digest->failed || FAIL_NO_MEMORY(error);
}
