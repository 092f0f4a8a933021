// A plan together with the Python objects that must outlive its work.
//
// Each operation is one step for the interpreter, so Ctrl-C cannot split it. It runs between
// turn_begin and turn_end, with the handle's lock and without the GIL. So it only moves references,
// and turn_end releases those that it dropped.
#pragma once

#include "core.h"

#include "base/shape.h"

#include <pthread.h>

// The arrays and scalars of one call. It owns its references.
typedef struct {
    PyObject *views; // They keep the addresses valid.
    void *addresses[MAX_ARRAYS];
    size_t count;
    bool may_be_bound; // The caller gave all of them, and so may come back with them.
    PyObject *frozen;  // The views of the frozen constants; NULL if there are none.
    const void *scalars;
} Operands;

// A submitted execution, which a capsule owns.
typedef struct {
    uint64_t ticket;
    unsigned generation; // Of the process that submitted it.
    PyObject *capsule;   // These two references are held while it is in flight.
    PyObject *views;
    Error error;
    uint64_t round; // Of the handle's failures, while nobody has been told of this one; else 0.
} Submission;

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
    Operands bound;
    bool binds_itself;
    PyObject *frozen; // Of the latest call, so that no other array comes to have their addresses.
    Submission *pending[MEMSTRAT_MAX_IN_FLIGHT]; // The oldest first.
    size_t pending_count;
    struct {
        size_t count;
        Error latest;
        uint64_t round; // Telling of them all begins the next.
    } untold;           // Failures that nobody has waited for.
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
bool handle_execute(Turn *turn, Operands *operands);
bool handle_submit(Turn *turn, Operands *operands, Submission *submission);
bool handle_wait(Turn *turn, Submission *submission);
// With `plans_anew`, the strategy and its tuning are chosen again, for these arrays.
bool handle_bind(Turn *turn, Operands *operands, bool plans_anew);
void handle_unbind(Turn *turn);
// Both wait for all submitted work. The second also reports what nobody has waited for.
void handle_settle(Turn *turn);
void handle_finish(Turn *turn);
void handle_refresh(Turn *turn);
void handle_close(Turn *turn);
bool handle_is_open(Turn *turn);
