// kernel_open: from source text to a pipeline.
#include "base/files.h"
#include "compiler/entry.h"
#include "compiler/fields.h"
#include "compiler/kernel.h"
#include "compiler/steps.h"
#include "compiler/types.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static const char *copy_of(Kernel *kernel, const char *text) {
    const char *copy = arena_copy(&kernel->memory, text, strlen(text));
    return copy ? copy : "";
}

static Words copy_of_words(Kernel *kernel, Words words) {
    const char **items = arena_allocate(&kernel->memory, words.count + 1, sizeof *items);
    for (size_t i = 0; items && i < words.count; i++) {
        items[i] = copy_of(kernel, words.items[i]);
    }
    return (Words){items, items ? words.count : 0};
}

static bool take_source(Kernel *kernel, const SourceFile *file, Error *error) {
    Error why = {0};
    if (file->text) {
        text_put(&kernel->text, file->text);
    } else if (!read_text_file(file->path, &kernel->text, &why)) {
        return FAIL(error, why.kind, "%.400s: %s", file->path, why.text);
    }
    kernel->file =
        (SourceFile){copy_of(kernel, file->path), text_string(&kernel->text),
                     copy_of_words(kernel, file->folders), copy_of_words(kernel, file->macros)};
    return (!kernel->text.failed && !kernel->memory.failed) || FAIL_NO_MEMORY(error);
}

// The compiler speaks first, as a source that cannot be understood usually has a mistake.
static bool compile(Kernel *kernel, const KernelSource *source, Error *error) {
    SourceFile file = kernel->file; // The kernel outlives the caller's wish to stop.
    file.should_stop = source->file.should_stop;
    if (!source_preprocess(&file, kernel->architecture, &kernel->preprocessed, error)) {
        return false;
    }
    DeclarationSources sources = {text_string(&kernel->preprocessed.text), kernel->file.path,
                                  source->declarations, source->settings, source->scalars};
    Error why = {0};
    if (declarations_read(&sources, &kernel->declarations, &why)) {
        entry_write(&kernel->declarations, &kernel->appended);
        fields_write(sources.source, kernel->declarations.count, &kernel->appended);
    }
    return (!kernel->appended.failed || FAIL_NO_MEMORY(error)) &&
           source_compile(&file, kernel->preprocessed.compiler, text_string(&kernel->appended),
                          kernel->architecture, &kernel->compiled, error) &&
           error_pass_on(error, &why);
}

// The double that a person would write for it, so that a record's hash is that of what they wrote.
static double as_written(const ParameterType *type, const unsigned char *bytes) {
    long double value = number_load(type, bytes);
    for (int digits = 1; type->kind == FLOAT_VALUES && type->size == sizeof(float) && digits < 9;
         digits++) {
        double shorter = strtod(label_of("%.*Lg", digits, value).text, NULL);
        if ((float)shorter == value) {
            return shorter;
        }
    }
    return (double)value;
}

static void renew_hash(Kernel *kernel) {
    uint64_t hash = kernel->source_hash;
    for (const Parameter *parameter = kernel->parameters;
         parameter < kernel->parameters + kernel->count; parameter++) {
        const ParameterType *type = &parameter->type;
        const unsigned char *bytes = kernel->arguments + parameter->offset;
        bool is_scalar = parameter->gets == GETS_SCALAR;
        double real = is_scalar && is_one_number(type) ? as_written(type, bytes) : 0;
        uint64_t bits = 0;
        memcpy(&bits, &real, sizeof bits);
        hash = mix64(hash + bits);
        bool says_all = is_one_number(type) && (is_real_kind(type->kind) || fabs(real) < 0x1p53);
        hash = hash_add(hash, bytes, is_scalar && !says_all ? type->size : 0);
    }
    kernel->hash = label_of("%016" PRIx64, hash);
}

static void stir_in(uint64_t *hash, const char *text) {
    *hash = hash_add(*hash, text, strlen(text) + 1);
}

// A function called element goes by the name of its file.
static void identify(Kernel *kernel, const KernelSource *source) {
    const char *function = kernel->declarations.function.name.text;
    const char *path = kernel->file.path;
    const char *file = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
    bool unnamed = strcmp(function, "element") == 0;
    kernel->name = label_of("%.*s", (int)min_size(90, unnamed ? strcspn(file, ".") : 90),
                            unnamed ? file : function);
    kernel->source_hash = kernel->preprocessed.hash;
    for (size_t i = 0; i < source->declarations.count; i++) {
        stir_in(&kernel->source_hash, source->declarations.items[i]);
    }
    for (size_t i = 0; i < kernel->count; i++) {
        if (kernel->parameters[i].gets == GETS_EXPRESSION) {
            stir_in(&kernel->source_hash, kernel->parameters[i].declaration->value);
        }
    }
    renew_hash(kernel);
}

Kernel *kernel_open(const KernelSource *source, Error *error) {
    Kernel *kernel = calloc(1, sizeof *kernel);
    if (!kernel) {
        (void)FAIL_NO_MEMORY(error);
        return NULL;
    }
    kernel->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    kernel->architecture = launch_architecture(source->device);
    if (!take_source(kernel, &source->file, error) || !compile(kernel, source, error) ||
        !parameters_describe(kernel, error) || !missing_check(kernel, error)) {
        kernel_close(kernel);
        return NULL;
    }
    shortcuts_choose(kernel);
    identify(kernel, source);
    return kernel;
}

bool kernel_set_arguments(Kernel *kernel, const void *arguments, Error *error) {
    memmove(kernel->arguments, arguments, kernel->pipeline.argument_size);
    renew_hash(kernel);
    return parameters_size_elements(kernel, error);
}

void kernel_close(Kernel *kernel) {
    if (!kernel) {
        return;
    }
    Text *const texts[] = {&kernel->text,     &kernel->lacks_out,    &kernel->preprocessed.text,
                           &kernel->appended, &kernel->compiled.ptx, &kernel->compiled.image};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        text_free(texts[i]);
    }
    arena_free(&kernel->declarations.memory);
    arena_free(&kernel->memory);
    free(kernel);
}
