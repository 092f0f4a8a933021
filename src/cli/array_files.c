#include "cli/array_files.h"

#include "base/names.h"
#include "cli/npy.h"

#include <string.h>

static NpyType natural_type(const ParameterType *type) {
    switch (type->kind) {
    case FLOAT_VALUES:
        return (NpyType){'f', type->value_size};
    case SIGNED_VALUES:
        return (NpyType){'i', type->value_size};
    case UNSIGNED_VALUES:
    case BFLOAT_VALUES:
        return (NpyType){'u', type->value_size};
    case BOOL_VALUES:
        return (NpyType){'b', 1};
    default:
        return (NpyType){NPY_STRUCTURED, type->size};
    }
}

static bool check_type(const Parameter *parameter, NpyType found, Error *error) {
    const ParameterType *type = &parameter->type;
    NpyType wanted = natural_type(type);
    bool typeless = type->kind == OPAQUE_VALUES || type->kind == BFLOAT_VALUES;
    bool is_pair = type->kind == FLOAT_VALUES && type->size % (2 * type->value_size) == 0;
    if (found.size == wanted.size ? found.kind == wanted.kind || (found.kind == 'V' && typeless) ||
                                        (found.kind == 'b' && wanted.kind == 'u')
                                  : found.size == 2 * wanted.size && found.kind == 'c' && is_pair) {
        return true;
    }
    Label name = npy_type_name(wanted);
    Label cure = label_of("save a.astype(np.%s)", wanted.kind == 'b' ? "bool_" : name.text);
    if (type->kind == OPAQUE_VALUES) {
        cure = label_of("give the array a dtype with the struct's fields, and align=True");
    } else if (type->kind == BFLOAT_VALUES) {
        name = label_of("bfloat16");
        cure = label_of("save the bits of such numbers, as a.view(np.uint16)");
    }
    return FAIL(error, ERROR_USAGE, "it holds %s, but %s takes %s; %s", npy_type_name(found).text,
                parameter->name, name.text, cure.text);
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
    Text *contents = &files->contents[files->count++];
    NpyHeader header;
    struct stat identity;
    if (!npy_load(path, &header, contents, &identity, error) ||
        !check_type(kernel_array(kernel, index), header.type, error)) {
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
           request_take_own_data(&options->request, own, &call->error);
}

void array_files_close(ArrayFiles *files) {
    for (size_t i = 0; i < files->count; i++) {
        text_free(&files->contents[i]);
    }
}
