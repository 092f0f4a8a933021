// A job's arrays in memory of our own, with a buffer for each.
#pragma once

#include "engine/job.h"
#include "platform/memory.h"

typedef struct {
    Arrays arrays;
    Buffer buffers[MAX_ARRAYS];
} OwnedArrays;

typedef bool (*Allocate)(Buffer *buffer, size_t bytes, const Job *job, Error *error);

bool allocate_pageable(Buffer *buffer, size_t bytes, const Job *job, Error *error);
bool allocate_pinned(Buffer *buffer, size_t bytes, const Job *job, Error *error);
bool allocate_device(Buffer *buffer, size_t bytes, const Job *job, Error *error);

// Allocates the arrays that have one of the roles. After a failure too, call arrays_free.
bool arrays_allocate(OwnedArrays *owned, const Job *job, Role roles, Allocate allocate,
                     Error *error);
void arrays_free(OwnedArrays *owned, Error *error);
// For arrays in device memory.
bool arrays_poison_outputs(const OwnedArrays *owned, int poison, Error *error);
