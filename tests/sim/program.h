// What module.c and a kernel file that it has built tell each other.
#pragma once

#include "sim/sim.h"

enum { SIM_MOST_SHARED_BYTES = 227 * 1024 };

// The parameters follow it, each at a multiple of 8 bytes, where the simulator looks for pointers.
typedef struct {
    size_t grid[3];
    size_t block[3];
    size_t shared_bytes;
} SimGeometry;

typedef struct {
    void *address;
    size_t size;
} SimVariable;

typedef struct {
    SimCode run;
    const size_t *parameter_sizes; // Ended by a 0.
    const SimVariable *variables;
} SimProgram;
