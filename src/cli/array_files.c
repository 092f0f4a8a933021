#include "cli/array_files.h"

#include "base/names.h"
#include "cli/npy.h"
#include "compiler/fields.h"

#include <string.h>

static bool check_type(const Kernel *kernel, size_t index, const NpyHeader *header,
                       const char *file, GivenArray *given, Error *error) {
    const Parameter *parameter = kernel_array(kernel, index);
    *given = (GivenArray){parameter->name, shape_of(&kernel->pipeline).arrays[index].size,
                          kernel_shape_rule(kernel, index), header->item_size, header->shape};
    Text wanted = {0};
    fields_say_dtype(kernel, parameter, &wanted);
    bool ok =
        (!wanted.failed || FAIL_NO_MEMORY(error)) &&
        array_check_type(given, (Literal){file + header->dtype_start, file + header->dtype_end},
                         text_string(&wanted), error);
    text_free(&wanted);
    return ok;
}

// C tells x from X, which name_find does not.
static size_t find_array(const OwnData *own, const char *name, size_t length, Error *error) {
    Text known = {0};
    size_t count = shape_of(&own->pipeline).count;
    size_t found = NAME_NOT_FOUND;
    for (size_t i = 0; i < count; i++) {
        text_add(&known, "%s%s", list_separator(i, count), own->names[i]);
        found = strlen(own->names[i]) == length && !memcmp(own->names[i], name, length) ? i : found;
    }
    if (found == NAME_NOT_FOUND) {
        error_set(error, ERROR_USAGE, "write NAME=FILE.npy, where the kernel's arrays are %s",
                  text_string(&known));
    }
    text_free(&known);
    return found;
}

static bool load(ArrayFiles *files, const Kernel *kernel, const char *word, OwnArray *arrays,
                 Outputs *outputs, Error *error) {
    const char *equals = strchr(word, '=');
    size_t index = find_array(&files->own, word, equals ? (size_t)(equals - word) : 0, error);
    if (index == NAME_NOT_FOUND || !equals) {
        return FAIL(error, ERROR_USAGE, "write NAME=FILE.npy");
    }
    if (arrays[index].data) {
        return FAIL(error, ERROR_USAGE, "%s is given twice", files->own.names[index]);
    }
    const char *path = equals + 1;
    GivenArray *given = &files->given[files->count];
    Text *contents = &files->contents[files->count++];
    NpyHeader header;
    struct stat identity;
    if (!npy_load(path, &header, contents, &identity, error) ||
        !check_type(kernel, index, &header, contents->data, given, error)) {
        return false;
    }
    arrays[index] = (OwnArray){contents->data + header.offset, header.bytes, basename(path)};
    return outputs_protect(outputs, &identity, error);
}

static bool load_all(ArrayFiles *files, const Kernel *kernel, const char *option,
                     const WordList *words, OwnArray *arrays, Invocation *call) {
    for (size_t i = 0; i < words->count; i++) {
        Error why = {0};
        if (!load(files, kernel, words->items[i], arrays, &call->outputs, &why)) {
            return FAIL(&call->error, why.kind, "--%s %.400s: %s", option, words->items[i],
                        why.text);
        }
    }
    return true;
}

bool array_files_open(ArrayFiles *files, const Kernel *kernel, Invocation *call) {
    Options *options = &call->options;
    if (options->input_files.count + options->expected_files.count == 0) {
        return true;
    }
    if (!kernel) {
        return FAIL(&call->error, ERROR_USAGE,
                    "--input and --expect give the arrays of a --kernel");
    }
    OwnData *own = &files->own;
    *own = own_data_for(kernel);
    return load_all(files, kernel, "input", &options->input_files, own->inputs, call) &&
           load_all(files, kernel, "expect", &options->expected_files, own->expected, call) &&
           arrays_check_shapes(files->given, files->count, &call->error) &&
           request_take_own_data(&options->request, own, &call->error);
}

void array_files_close(ArrayFiles *files) {
    for (size_t i = 0; i < files->count; i++) {
        text_free(&files->contents[i]);
    }
}
