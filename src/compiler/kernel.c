#include "compiler/kernel.h"

#include "base/files.h"
#include "compiler/includes.h"
#include "compiler/nvrtc.h"
#include "compiler/values.h"
#include "model/description.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum { DEFAULT_BLOCK = 256, WARP = 32, BLOCKS_OF_A_SUM = 1024 };

// A sum's order differs between strategies, so its floats need some room.
#define SUM_TOLERANCE 1e-3

static Slot scalar_slot(const Kernel *kernel, size_t index, const memstrat_range *range) {
    const Scalar *scalars = range->arguments ? range->arguments : kernel->scalars;
    return kernel->types[index].kind == FLOAT_VALUES ? (Slot){.real = scalars[index].real}
                                                     : (Slot){.whole = scalars[index].whole};
}

static Slot slot_for(const Kernel *kernel, size_t index, const memstrat_range *range) {
    const Parameter *parameter = &kernel->declarations.parameters[index];
    long long each = !kernel->declarations.is_global;
    bool whole = parameter->declared == DECLARED_CONSTANT || parameter->declared == DECLARED_SUM;
    size_t array = kernel->array[index];
    switch (kernel->gets[index]) {
    case GETS_INPUT:
        return (Slot){range->inputs[array],
                      .stride = whole ? 0 : each * (long long)kernel->pipeline.input_sizes[array]};
    case GETS_OUTPUT:
        return (Slot){range->outputs[array],
                      .stride = whole ? 0 : each * (long long)kernel->pipeline.output_sizes[array]};
    case GETS_COUNT:
        return (Slot){.whole = (long long)range->count};
    case GETS_FIRST:
        return (Slot){.whole = (long long)range->first, .stride = each};
    case GETS_BEFORE:
        return (Slot){.whole = (long long)range->before, .stride = each};
    case GETS_AFTER:
        return (Slot){.whole = (long long)range->after + each * (long long)(range->count - 1),
                      .stride = -each};
    default:
        return scalar_slot(kernel, index, range);
    }
}

static int launch(const memstrat_range *range, struct CUstream_st *stream) {
    const Kernel *kernel = range->user;
    const Declarations *declarations = &kernel->declarations;
    EntryArguments arguments = {.count = range->count};
    size_t block = range->block ? range->block : DEFAULT_BLOCK;
    size_t most_blocks = INT_MAX;
    for (size_t i = 0; i < declarations->count; i++) {
        arguments.slots[i] = slot_for(kernel, i, range);
        if (declarations->parameters[i].declared == DECLARED_SUM && !declarations->is_global) {
            block = round_up(block, WARP);
            most_blocks = BLOCKS_OF_A_SUM;
        }
        size_t bits = CHAR_BIT * kernel->types[i].size - (kernel->types[i].kind == SIGNED_VALUES);
        if (kernel->gets[i] == GETS_COUNT && bits < 64 && range->count >> bits != 0) {
            return cudaErrorInvalidValue; // The kernel would see another count.
        }
    }
    size_t threads = range->count * (declarations->is_global ? declarations->width : 1);
    return module_launch(kernel->modules[range->device], &arguments,
                         (unsigned)min_size(most_blocks, divide_up(threads, block)),
                         (unsigned)block, stream);
}

static void fill(const memstrat_range *range) {
    const Kernel *kernel = range->user;
    for (size_t i = 0; i < kernel->declarations.count; i++) {
        const Parameter *parameter = &kernel->declarations.parameters[i];
        const ParameterType *type = &kernel->types[i];
        void *data = kernel->gets[i] > GETS_OUTPUT ? NULL : slot_for(kernel, i, range).pointer;
        size_t each = type->size / type->value_size;
        if (data && parameter->declared == DECLARED_CONSTANT) {
            fill_values(type, data, 0, each * parameter->length, range->seed + i);
        } else if (data) {
            each *= kernel->declarations.width;
            fill_values(type, data, each * range->first, each * range->count, range->seed + i);
        }
    }
}

static int open_device(int device, void *user) {
    Kernel *kernel = user;
    if (device >= MOST_DEVICES) {
        return cudaErrorInvalidDevice;
    }
    int result = kernel->module_users[device] > 0
                     ? cudaSuccess
                     : module_load(&kernel->modules[device], kernel->source.data,
                                   kernel->folder.data, device);
    kernel->module_users[device] += result == cudaSuccess;
    return result;
}

static void close_device(int device, void *user) {
    Kernel *kernel = user;
    if (--kernel->module_users[device] == 0) {
        module_unload(kernel->modules[device]);
        kernel->modules[device] = NULL;
    }
}

static bool take_value(Kernel *kernel, size_t index, bool *has_count, Error *error) {
    static const struct {
        const char *name;
        Gets gets;
    } known[] = {{"first", GETS_FIRST},
                 {"index", GETS_FIRST},
                 {"before", GETS_BEFORE},
                 {"after", GETS_AFTER}};
    const Parameter *parameter = &kernel->declarations.parameters[index];
    const ParameterType *type = &kernel->types[index];
    bool integer = type->kind == SIGNED_VALUES || type->kind == UNSIGNED_VALUES;
    if (type->kind == OPAQUE_VALUES || type->size != type->value_size ||
        (parameter->declared && parameter->declared != DECLARED_SCALAR)) {
        return FAIL(error, ERROR_USAGE,
                    "%s is passed by value, so it must be a plain number; pass an array by "
                    "reference or by pointer",
                    parameter->name);
    }
    kernel->gets[index] = GETS_SCALAR;
    if (parameter->declared) {
        kernel->scalars[index] = type->kind == FLOAT_VALUES ? (Scalar){.real = parameter->real}
                                                            : (Scalar){.whole = parameter->whole};
        kernel->pipeline.arguments = kernel->scalars;
        kernel->pipeline.argument_size = (index + 1) * sizeof(Scalar);
        return !integer || (double)parameter->whole == parameter->real || parameter->real > 9e18 ||
               FAIL(error, ERROR_USAGE, "%s is an integer, and cannot be %g", parameter->name,
                    parameter->real);
    }
    for (size_t i = 0; integer && i < COUNT_OF(known); i++) {
        kernel->gets[index] =
            strcmp(parameter->name, known[i].name) == 0 ? known[i].gets : kernel->gets[index];
    }
    if (integer && kernel->gets[index] == GETS_SCALAR && kernel->declarations.is_global &&
        !*has_count) {
        kernel->gets[index] = GETS_COUNT;
        *has_count = true;
    }
    return kernel->gets[index] != GETS_SCALAR ||
           FAIL(error, ERROR_USAGE,
                "the scalar %s has no value; give it one, as with #pragma memstrat scalar %s 2",
                parameter->name, parameter->name);
}

static memstrat_type output_type(const ParameterType *type) {
    if (type->kind == OPAQUE_VALUES || type->value_size < 4) {
        return MEMSTRAT_BYTES;
    }
    if (type->kind == FLOAT_VALUES) {
        return type->value_size == 4 ? MEMSTRAT_FLOAT : MEMSTRAT_DOUBLE;
    }
    return type->value_size == 4 ? MEMSTRAT_INT32 : MEMSTRAT_INT64;
}

static bool take_array(Kernel *kernel, size_t index, size_t counts[2], Error *error) {
    static const memstrat_role_kind roles[] = {[DECLARED_IN_PLACE] = MEMSTRAT_IN_PLACE,
                                               [DECLARED_HALO] = MEMSTRAT_HALO,
                                               [DECLARED_CONSTANT] = MEMSTRAT_CONSTANT,
                                               [DECLARED_SUM] = MEMSTRAT_REDUCTION,
                                               [DECLARED_SCALAR] = MEMSTRAT_PLAIN};
    const Parameter *parameter = &kernel->declarations.parameters[index];
    const ParameterType *type = &kernel->types[index];
    memstrat_pipeline *pipeline = &kernel->pipeline;
    Declared declared = parameter->declared;
    bool written =
        declared == DECLARED_IN_PLACE || declared == DECLARED_SUM || (!declared && !type->is_const);
    bool whole = declared == DECLARED_CONSTANT || declared == DECLARED_SUM;
    const char *problem = NULL;
    if (declared == DECLARED_SCALAR) {
        problem = "is an array; a scalar is passed by value";
    } else if (written && type->is_const) {
        problem = "is const, so it cannot be written";
    } else if (type->passing == BY_REFERENCE &&
               (declared == DECLARED_HALO || (whole && parameter->length > 1))) {
        problem = "must be a pointer, as it reaches more than one element";
    } else if (declared == DECLARED_SUM && output_type(type) == MEMSTRAT_BYTES) {
        problem = "is a sum, so it must be a float, a double, or an integer of 32 or 64 bits";
    } else if (counts[written] == MEMSTRAT_MAX_ARRAYS) {
        problem = "is one array too many: there may be 8 inputs and 8 outputs";
    }
    if (problem) {
        return FAIL(error, ERROR_USAGE, "%s %s", parameter->name, problem);
    }
    size_t array = kernel->array[index] = counts[written]++;
    kernel->gets[index] = written ? GETS_OUTPUT : GETS_INPUT;
    (written ? pipeline->output_sizes : pipeline->input_sizes)[array] =
        type->size * (whole ? 1 : kernel->declarations.width);
    (written ? pipeline->output_roles : pipeline->input_roles)[array] =
        (memstrat_role){roles[declared], parameter->length, NULL};
    if (written) {
        pipeline->output_types[array] = output_type(type);
    }
    if (declared == DECLARED_SUM && type->kind == FLOAT_VALUES &&
        !kernel->declarations.has_tolerance) {
        pipeline->absolute_tolerance = pipeline->relative_tolerance =
            type->value_size == 4 ? SUM_TOLERANCE : SUM_TOLERANCE * 1e-6;
    }
    return true;
}

static bool describe(Kernel *kernel, Error *error) {
    const Declarations *declarations = &kernel->declarations;
    kernel->pipeline = (memstrat_pipeline){
        .struct_size = sizeof(memstrat_pipeline),
        .name = kernel->name.text,
        .fill = fill,
        .launch = launch,
        .user = kernel,
        .absolute_tolerance = declarations->tolerance,
        .relative_tolerance = declarations->tolerance,
        .uses = MEMSTRAT_USES_BLOCK,
        .steps = declarations->steps,
        .open_device = open_device,
        .close_device = close_device,
        .replayable = 1,
        .source_hash = kernel->hash.text,
    };
    size_t counts[2] = {0};
    bool has_count = false;
    for (size_t i = 0; i < declarations->count; i++) {
        if (!(kernel->types[i].passing == BY_VALUE ? take_value(kernel, i, &has_count, error)
                                                   : take_array(kernel, i, counts, error))) {
            return false;
        }
    }
    Shape shape = shape_of(&kernel->pipeline);
    if (!(shape.roles & WRITTEN)) {
        return FAIL(error, ERROR_USAGE,
                    "%s has no output, which is a reference or a pointer that is not const",
                    declarations->function.text);
    }
    if (!(shape.roles & UPLOADED)) {
        return FAIL(error, ERROR_USAGE,
                    "%s has no input; make one const, or name it with #pragma memstrat in NAME or "
                    "#pragma memstrat in_place NAME",
                    declarations->function.text);
    }
    if (declarations->is_global && !has_count) {
        return FAIL(error, ERROR_USAGE, "%s needs an integer parameter for the number of elements",
                    declarations->function.text);
    }
    memstrat_pipeline checked;
    return pipeline_adopt(&checked, &kernel->pipeline, error);
}

// A function called element goes by the name of its file.
static void identify(Kernel *kernel, const char *path, const char *text) {
    const Declarations *declarations = &kernel->declarations;
    const char *file = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
    bool unnamed = strcmp(declarations->function.text, "element") == 0;
    kernel->name = label_of("%.*s", (int)min_size(90, unnamed ? strcspn(file, ".") : 90),
                            unnamed ? file : declarations->function.text);
    uint64_t hash = source_hash(text, kernel->folder.data);
    for (size_t i = 0; i < declarations->count; i++) {
        uint64_t bits = 0;
        memcpy(&bits, &declarations->parameters[i].real, sizeof bits);
        hash = mix64(hash + bits);
    }
    kernel->hash = label_of("%016" PRIx64, hash);
}

// The compiler speaks first, as a source that cannot be understood usually has a mistake.
static bool build(Kernel *kernel, const char *path, const char *text, const char *settings,
                  Error *error) {
    Error why = {0};
    Text ptx = {0};
    bool understood = source_read(text, path, &kernel->declarations, &why) &&
                      source_set_scalars(&kernel->declarations, settings, &why);
    entry_write(text, path, understood ? &kernel->declarations : NULL, &kernel->source);
    bool ok = ((!kernel->source.failed && !kernel->folder.failed) || FAIL_NO_MEMORY(error)) &&
              nvrtc_compile(kernel->source.data, kernel->folder.data, 0, &ptx, error) &&
              error_pass_on(error, &why) &&
              (entry_read_types(text_string(&ptx), kernel->declarations.count, kernel->types) ||
               FAIL(error, ERROR_FAILED, "NVRTC did not describe the parameters of %s", path)) &&
              (describe(kernel, &why) || FAIL(error, ERROR_USAGE, "%s: %s", path, why.text));
    text_free(&ptx);
    if (ok) {
        identify(kernel, path, text);
    }
    return ok;
}

Kernel *kernel_open(const char *path, const char *text, const char *settings, Error *error) {
    Kernel *kernel = calloc(1, sizeof *kernel);
    Error why = {0};
    const char *slash = strrchr(path, '/');
    if (kernel) {
        text_add(&kernel->folder, "%.*s", slash ? (int)(slash - path) + (slash == path) : 1,
                 slash ? path : ".");
        if (text) {
            text_put(&kernel->text, text);
        }
    }
    bool ok = (kernel || FAIL_NO_MEMORY(error)) &&
              (text || read_text_file(path, &kernel->text, &why) ||
               FAIL(error, why.kind, "%.400s: %s", path, why.text)) &&
              (!kernel->text.failed || FAIL_NO_MEMORY(error)) &&
              build(kernel, path, text_string(&kernel->text), settings, error);
    if (!ok) {
        kernel_close(kernel);
    }
    return ok ? kernel : NULL;
}

void kernel_close(Kernel *kernel) {
    if (kernel) {
        text_free(&kernel->text);
        text_free(&kernel->source);
        text_free(&kernel->folder);
        free(kernel);
    }
}
