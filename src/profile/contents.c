#include "profile/contents.h"

#include "base/text.h"
#include "profile/ranges.h"

#include <string.h>

void contents_note_pin(Contents *contents, Digest *digest, const Event *call, uint32_t stack) {
    ranges_add(&contents->pinned, call->address, call->bytes,
               call->flags & PIN_IN_PLACE ? 0 : stack, &digest->failed);
}

// The stack from its innermost frame of Python on, or "".
static const char *python_part(const Digest *digest, uint32_t stack) {
    const char *text = digest->texts.items[stack - 1];
    const char *line = strstr(text, "\nP\t");
    return *text == 'P' ? text : line ? line + 1 : "";
}

// A hash of that frame's path.
static uint64_t caller_of(const Digest *digest, uint32_t stack) {
    const char *text = python_part(digest, stack);
    const char *end = text + strcspn(text, "\n");
    const char *path = memrchr(text, '\t', (size_t)(end - text));
    return path ? hash_add(0, path, (size_t)(end - path)) : 0;
}

// In Python, the same frames must both allocate and copy: `trainer.fit()` is one line too, but
// there a DataLoader pins what another function uploads.
static bool is_one_call(const Digest *digest, uint32_t pin, uint32_t copy) {
    const CodePlace *place = &digest->places[pin];
    if (matches_pattern(place->callee, "memstrat*")) {
        return false;
    }
    return place->file && !place->address
               ? strcmp(python_part(digest, pin), python_part(digest, copy)) == 0
               : place->library && digest->first_at_place[pin] == digest->first_at_place[copy];
}

// A library's pool hands the block to other lines too. It is a staging buffer there only if the
// same code makes the copy, as the pool also serves those who ask for pinned memory of their own.
bool contents_are_staged(Contents *contents, Digest *digest, uint64_t address, uint32_t stack) {
    const Range *block = ranges_find(&contents->pinned, address, 1);
    if (!block || !block->use || !stack) {
        return false;
    }
    if (is_one_call(digest, block->use, stack)) {
        table_set(&contents->stagers, block->use, 1, &digest->failed);
    }
    return table_get(&contents->stagers, block->use) &&
           caller_of(digest, block->use) == caller_of(digest, stack);
}

void contents_note_copy(Contents *contents, Digest *digest, uint64_t fingerprint, uint32_t use,
                        size_t bytes) {
    if (!fingerprint) {
        return;
    }
    uint32_t earlier = table_get(&contents->crossed, fingerprint);
    table_set(&contents->crossed, fingerprint, use, &digest->failed);
    Site *site = &tally_of(digest, use)->site;
    Site *before = &tally_of(digest, earlier)->site;
    if (!earlier || site->kind != SITE_UPLOAD) {
        return;
    }
    if (before->kind == SITE_UPLOAD) {
        site->repeated_bytes += bytes;
    } else {
        site->returned_bytes += bytes;
        before->returned_bytes += bytes;
    }
}

void contents_free(Contents *contents) {
    ranges_free(contents->pinned);
    free(contents->stagers.slots);
    free(contents->crossed.slots);
}
