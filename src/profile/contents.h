// What the host's side of one process's large copies tells: whether a library filled it, and
// whether its data had crossed before. Calls must be given in the order in which they ended.
#pragma once

#include "profile/steps.h"

// Zero it.
typedef struct {
    void *pinned;      // Ranges, whose `use` is the number of the stack that allocated them.
    HashTable stagers; // The stacks that upload from pinned memory that they allocated.
    HashTable crossed; // From a fingerprint to the Use that last moved that data.
} Contents;

// `stack` is a number in Digest.texts, or 0.
void contents_note_pin(Contents *contents, Digest *digest, const Event *call, uint32_t stack);
// Whether an upload from pinned memory at this address comes from a library's staging buffer.
bool contents_are_staged(Contents *contents, Digest *digest, uint64_t address, uint32_t stack);
// Adds to the sites' repeated and returned bytes.
void contents_note_copy(Contents *contents, Digest *digest, uint64_t fingerprint, uint32_t use,
                        size_t bytes);
void contents_free(Contents *contents);
