// Makes a pipeline of a kernel's source text.
#pragma once

#include "compiler/declarations.h"
#include "compiler/types.h"
#include "memstrat/runtime.h"

#include <pthread.h>

enum { MAX_DEVICES = 1024 };

// What each parameter gets.
typedef enum {
    GETS_INPUT,
    GETS_OUTPUT,
    GETS_SCALAR,
    GETS_EXPRESSION,
    GETS_COUNT,
    GETS_FIRST,
    GETS_BEFORE,
    GETS_AFTER
} Gets;

// A parameter of the function, or a variable that the host sets.
typedef struct {
    const char *name;
    const Declaration *declaration;
    Gets gets;
    ParameterType type;
    size_t array;       // Its index among the inputs or the outputs.
    size_t offset;      // Of a scalar's bytes in the pipeline's arguments.
    bool sets_a_length; // A scalar that cannot differ for one execution.
    bool has_own_length;
    _Alignas(16) unsigned char identity[32]; // Of a minimum or a maximum.
} Parameter;

// Whether it is an array, and not one that every launch sees whole.
static inline bool follows_the_elements(const Parameter *parameter) {
    Declared declared = parameter->declaration->declared;
    return parameter->gets <= GETS_OUTPUT && declared != DECLARED_CONSTANT &&
           !is_reduction(declared);
}

typedef struct {
    KernelModule *module;
    unsigned users;
    cudaEvent_t variables_are_free; // After the latest launch, if the kernel has variables.
} Loaded;

// The pipelines point to it, so it cannot be copied. Plans on one GPU share its compiled code.
typedef struct {
    // It takes every shortcut that no declaration rules out, so each of its runs must be verified.
    memstrat_pipeline pipeline;
    memstrat_pipeline for_plans; // It takes only those that are known to be safe.
    // The declarations that would let it take the others:
    bool lacks_elementwise;
    Text lacks_out; // Names, with spaces between.

    Parameter parameters[MAX_NAMED]; // The function's, and then the variables.
    size_t count;
    Label name;
    Label hash;
    Text text;                                                        // As the user wrote it.
    _Alignas(16) unsigned char arguments[MEMSTRAT_MAX_ARGUMENT_SIZE]; // The usual ones.

    Arena memory;
    SourceFile file;
    Preprocessed preprocessed;
    Declarations declarations;
    uint64_t source_hash;
    Text appended;
    int architecture;
    Compiled compiled;

    pthread_mutex_t lock; // Of what is loaded.
    Loaded loaded[MAX_DEVICES];
} Kernel;

typedef struct {
    SourceFile file; // Without a text it is read from the path; with one, the path is only a name.
    Words declarations;   // What would follow `#pragma memstrat`. They overrule the file's.
    const char *settings; // NULL, or scalars as NAME=VALUE with commas between.
    Words scalars;        // Those whose values come by kernel_set_arguments.
    size_t device;        // To compile for, if it is there.
} KernelSource;

// Compiles it, which needs no GPU, and keeps a copy of all that it was given. NULL after a failure.
Kernel *kernel_open(const KernelSource *source, Error *error);
// Sets the usual values of the scalars. Call it before any plan is made.
bool kernel_set_arguments(Kernel *kernel, const void *arguments, Error *error);
// For measuring only, so `for_plans` never has them. After every so many steps, the host rotates
// its share of each in-place array by one element. The share is 1%, or all with own lengths.
void kernel_add_host_turns(Kernel *kernel, size_t every);
// Accepts NULL.
void kernel_close(Kernel *kernel);

// `gets` is GETS_INPUT or GETS_OUTPUT, and `array` counts among those.
static inline const Parameter *kernel_array_among(const Kernel *kernel, Gets gets, size_t array) {
    const Parameter *parameter = kernel->parameters;
    while (parameter->gets != gets || parameter->array != array) {
        parameter++;
    }
    return parameter;
}

// `array` counts the inputs and then the outputs.
static inline const Parameter *kernel_array(const Kernel *kernel, size_t array) {
    size_t inputs = 0;
    for (size_t i = 0; i < kernel->count; i++) {
        inputs += kernel->parameters[i].gets == GETS_INPUT;
    }
    return array < inputs ? kernel_array_among(kernel, GETS_INPUT, array)
                          : kernel_array_among(kernel, GETS_OUTPUT, array - inputs);
}
