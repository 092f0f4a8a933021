// The bounce buffers that the plain copies of a process share. Each pins 64 MiB.
#pragma once

#include "staging/bounce_buffers.h"

// Of one GPU: enough for two threads that each copy both ways.
enum { MAX_BOUNCE_SETS = 4 };

// For one copy on the stream, whose GPU must be current. `*bounce` is NULL if all are taken, or if
// the system pins no more.
bool bounce_pool_take(int device, cudaStream_t stream, BounceBuffers **bounce, Error *error);
void bounce_pool_give_back(BounceBuffers *bounce);
// Frees those that are not in use.
void bounce_pool_release(Error *error);
bool bounce_pool_exist(void);
