// The stagers that the plain copies of a process share. Each pins 64 MiB.
#pragma once

#include "engine/stager.h"

// Of one GPU: enough for two threads that each copy both ways.
enum { MOST_STAGERS = 4 };

// For one copy on the stream, whose GPU must be current. `*stager` is NULL if all are taken, or if
// the system pins no more.
bool stagers_take(int device, cudaStream_t stream, Stager **stager, Error *error);
void stagers_give_back(Stager *stager);
// Frees those that are not in use.
void stagers_release(Error *error);
bool stagers_exist(void);
