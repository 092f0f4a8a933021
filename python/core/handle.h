// A plan together with the Python objects that must outlive its work.
//
// Each operation is one step for the interpreter, so Ctrl-C cannot split it. It runs between
// turn_begin and turn_end, with the handle's lock and without the GIL. So it only moves references,
// and turn_end releases those that it dropped.
#pragma once

#include "core.h"

#include "model/shape.h"

#include <pthread.h>

// The arrays of one call. It owns its references.
typedef struct {
    PyObject *views; // They keep the addresses valid.
    void *addresses[MAX_ARRAYS];
    size_t count;
    bool may_be_bound; // The caller gave all of them, and so may come back with them.
} Held;

// Which objects the constants are, and where. No other can take their place while they are kept.
typedef struct {
    PyObject *kept;
    const void *objects[MAX_ARRAYS];
    const void *addresses[MAX_ARRAYS];
} Constants;

typedef struct {
    Held arrays;
    Constants constants;
    const void *arguments;
} Call;

// A submitted execution.
typedef struct {
    uint64_t ticket;
    PyObject *views;
    Error *outcome;
    PyObject *outcome_owner;
} Flight;

typedef struct {
    Kernel *kernel;
    Shape shape;
    size_t alignments[MAX_ARRAYS];

    pthread_mutex_t lock; // For all that follows.
    unsigned generation;  // Of the process that the lock belongs to.
    memstrat_plan *plan;  // NULL unless it is open.
    memstrat_plan_options options;
    Label strategy;
    Text warning; // The plan's, once a turn has passed it on. It never changes after that.
    Held bound;
    bool binds_itself;
    Constants constants;
    uint64_t constants_version;
    Flight flights[MEMSTRAT_MAX_IN_FLIGHT]; // The oldest first.
    size_t flight_count;
} Handle;

typedef struct {
    Handle *handle;
    Error error;
    const char *warning; // NULL unless this turn is the first to see it.
    PyThreadState *thread;
    bool entered;
    PyObject *dropped[2 * MEMSTRAT_MAX_IN_FLIGHT + 2];
    size_t dropped_count;
} Turn;

// False if the process is exiting. Call turn_end either way.
bool turn_begin(Turn *turn, Handle *handle);
// Raises nothing, and tells whether the turn went without an error.
bool turn_end(Turn *turn);

// These take the references that they need out of their arguments, and leave NULL there.
bool handle_open(Turn *turn, const memstrat_plan_options *options);
bool handle_execute(Turn *turn, Call *call);
bool handle_submit(Turn *turn, Call *call, Flight *flight);
bool handle_wait(Turn *turn, const Error *outcome);
// With `plans_anew`, the strategy and its tuning are chosen again, for these arrays.
bool handle_bind(Turn *turn, Held *arrays, bool plans_anew);
void handle_unbind(Turn *turn);
void handle_finish(Turn *turn);
void handle_refresh(Turn *turn);
void handle_close(Turn *turn);
bool handle_is_open(Turn *turn);
