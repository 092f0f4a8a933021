#include "compiler/steps.h"

#include "base/description.h"
#include "compiler/entry.h"
#include "compiler/expression.h"
#include "compiler/types.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

// A sum's order differs between strategies, so its floats need some room.
#define SUM_TOLERANCE 1e-3

static bool take_scalar(Kernel *kernel, Parameter *parameter, Error *error) {
    const ParameterType *type = &parameter->type;
    const char *text = parameter->declaration->value;
    memstrat_pipeline *pipeline = &kernel->pipeline;
    long double value = 0;
    bool is_number = text && number_parse(text, &value);
    if (text && text[0] != '{' && !is_one_number(type)) {
        return FAIL(error, ERROR_USAGE,
                    "%s is a struct or a vector, so give its value in braces, as in {1, 2}",
                    parameter->name);
    }
    if (text && text[0] != '{' && !is_number) {
        parameter->gets = GETS_EXPRESSION;
        return !is_real_kind(type->kind) || !strchr(text, '/') ||
               FAIL(error, ERROR_USAGE,
                    "%s is a float, and an expression divides whole numbers; write its value as a "
                    "number",
                    parameter->name);
    }
    parameter->gets = GETS_SCALAR;
    parameter->offset = round_up(pipeline->argument_size, min_size(16, type->alignment));
    pipeline->argument_size = parameter->offset + type->size;
    if (pipeline->argument_size > sizeof kernel->arguments) {
        return FAIL(error, ERROR_USAGE, "the scalars take more than %zu bytes",
                    sizeof kernel->arguments);
    }
    unsigned char *bytes = kernel->arguments + parameter->offset;
    if (!is_number) {
        return !text ||
               entry_read_value(kernel->compiled.ptx.data, (size_t)(parameter - kernel->parameters),
                                bytes, type->size) ||
               FAIL(error, ERROR_USAGE, "the value of %s must be made of numbers alone",
                    parameter->name);
    }
    bool is_integer = !strpbrk(text, strpbrk(text, "xX") ? ".pP" : ".eEnNfF");
    return number_store_exactly(type, value, is_integer, bytes) ||
           FAIL(error, ERROR_USAGE, "%s is %s of %zu bits, and cannot be %.40s", parameter->name,
                is_real_kind(type->kind) ? "a float" : "an integer",
                type->kind == BOOL_VALUES ? 1 : 8 * type->size, text);
}

// Whatever its case and underscores, as in N, numElements or num_rows. Once `scalar NAME n` has
// named the count, a `size` is more likely something else.
static bool names_the_count(const Declarations *declarations, const char *name) {
    static const char counts[] =
        " n num count size len length numel nelem nelems nelements numelems "
        "numelements numberofelements elements elementcount nitems "
        "numitems arraysize ";
    static const char rows[] = " rows nrows numrows rowcount ";
    char word[MAX_NAME_LENGTH];
    size_t length = 0;
    for (; *name; name++) {
        word[length] = (char)tolower((unsigned char)*name);
        length += *name != '_';
    }
    word[length] = '\0';
    bool has_width = width_is_given(declarations->width);
    bool is_taken = false;
    for (size_t i = 0; i < declarations->count; i++) {
        has_width |= width_is_given(declarations->named[i].width);
        is_taken |= same_text(declarations->named[i].value, "n") && strcmp(word, "n") != 0;
    }
    return !is_taken &&
           (has_word(counts, word, length) || (has_width && has_word(rows, word, length)));
}

static bool take_value(Kernel *kernel, Parameter *parameter, Error *error) {
    const Declaration *declaration = parameter->declaration;
    const char *name = parameter->name;
    if ((declaration->declared && declaration->declared != DECLARED_SCALAR) ||
        declaration->length || width_is_given(declaration->width) || declaration->range[0]) {
        return FAIL(error, ERROR_USAGE,
                    "%s is passed by value, so it can only be a scalar; pass an array by reference "
                    "or by pointer",
                    name);
    }
    if (declaration->declared) {
        return take_scalar(kernel, parameter, error);
    }
    bool is_integer = is_one_integer(&parameter->type);
    if (is_integer && entry_step_of(declaration) != 0) {
        parameter->gets = strcmp(name, "before") == 0 ? GETS_BEFORE : GETS_FIRST;
        parameter->gets = entry_step_of(declaration) < 0 ? GETS_AFTER : parameter->gets;
        return true;
    }
    if (!is_integer || !kernel->declarations.function.is_global ||
        !names_the_count(&kernel->declarations, name)) {
        return take_scalar(kernel, parameter, error); // missing.c asks for its value.
    }
    for (const Parameter *other = kernel->parameters; other < parameter; other++) {
        if (other->gets == GETS_COUNT) {
            return FAIL(error, ERROR_USAGE,
                        "only one of %s and %s can be the number of elements; give the other a "
                        "value, as with #pragma memstrat scalar NAME 2",
                        other->name, name);
        }
    }
    parameter->gets = GETS_COUNT;
    return true;
}

static memstrat_type output_type(const ParameterType *type) {
    if (type->value_size == 2 && is_real_kind(type->kind)) {
        return type->kind == BFLOAT_VALUES ? MEMSTRAT_BFLOAT16 : MEMSTRAT_HALF;
    }
    if (type->kind == OPAQUE_VALUES || type->value_size < 4) {
        return MEMSTRAT_BYTES;
    }
    if (type->kind == FLOAT_VALUES) {
        return type->value_size == 4 ? MEMSTRAT_FLOAT : MEMSTRAT_DOUBLE;
    }
    return type->value_size == 4 ? MEMSTRAT_INT32 : MEMSTRAT_INT64;
}

static const char *problem_with_reduction(const Parameter *parameter) {
    const ParameterType *type = &parameter->type;
    if (type->kind == OPAQUE_VALUES || type->value_size < 4) {
        return "is a reduction, so it must be a float, a double, or an integer of 32 or 64 bits";
    }
    if (type->passing == BY_REFERENCE && !is_one_number(type)) {
        return "is a reduction of several numbers, so it must be a pointer, and be changed by "
               "atomics";
    }
    return type->size > sizeof parameter->identity &&
                   parameter->declaration->declared != DECLARED_SUM
               ? "is too wide a type for a minimum or a maximum"
               : NULL;
}

static const char *problem_with_array(const Kernel *kernel, const Parameter *parameter,
                                      bool written, bool whole) {
    const Declaration *declaration = parameter->declaration;
    const ParameterType *type = &parameter->type;
    Declared declared = declaration->declared;
    if (declared == DECLARED_SCALAR) {
        return "is an array; a scalar is passed by value";
    }
    if (written && type->is_const) {
        return "is const, so it cannot be written";
    }
    if (type->passing == BY_REFERENCE &&
        (declared == DECLARED_HALO || (whole && declaration->count > 1))) {
        return "must be a pointer, as it reaches more than one element";
    }
    if (declared == DECLARED_CONSTANT && type->passing == BY_POINTER && declaration->count == 0) {
        return "is a constant, which needs its number of elements, as in constant table 256";
    }
    if (whole + (declaration->length != NULL) + width_is_given(declaration->width) > 1 ||
        (declaration->length && declared == DECLARED_HALO)) {
        return "has two lengths; give only one of a count, a halo, a length and a width";
    }
    if (declaration->length && !kernel->declarations.function.is_global) {
        return "has a length, which only an array of a __global__ kernel can; use constant or "
               "width";
    }
    if (declaration->range[0] &&
        (type->kind == OPAQUE_VALUES || (written && declared != DECLARED_IN_PLACE))) {
        return "has a range, which only an input of numbers can";
    }
    return is_reduction(declared) ? problem_with_reduction(parameter) : NULL;
}

// Sums too, as the pipeline has one such function for all its reductions.
static void combine(void *into, const void *partial, size_t output, void *user) {
    const Kernel *kernel = user;
    const Parameter *parameter = kernel_array_among(kernel, GETS_OUTPUT, output);
    const ParameterType *type = &parameter->type;
    Declared how = parameter->declaration->declared;
    for (size_t at = 0; at < kernel->pipeline.output_roles[output].length * type->size;
         at += type->value_size) {
        long double ours = number_load(type, (char *)into + at);
        long double theirs = number_load(type, (const char *)partial + at);
        if (how == DECLARED_SUM && !is_real_kind(type->kind)) { // It wraps, as on the GPU.
            uint64_t words[2] = {0};
            memcpy(&words[0], (char *)into + at, type->value_size);
            memcpy(&words[1], (const char *)partial + at, type->value_size);
            memcpy((char *)into + at, &(uint64_t){words[0] + words[1]}, type->value_size);
        } else if (how == DECLARED_SUM) {
            number_store(type, ours + theirs, (char *)into + at);
        } else if (isnan(theirs) || (how == DECLARED_MIN ? theirs < ours : theirs > ours)) {
            number_store(type, theirs, (char *)into + at);
        }
    }
}

static void describe_reduction(Kernel *kernel, Parameter *parameter, memstrat_role *role) {
    memstrat_pipeline *pipeline = &kernel->pipeline;
    const ParameterType *type = &parameter->type;
    Declared how = parameter->declaration->declared;
    for (size_t at = 0; how != DECLARED_SUM && at < type->size; at += type->value_size) {
        number_store(type, number_limit(type, how == DECLARED_MIN), parameter->identity + at);
        role->identity = parameter->identity;
        pipeline->combine = combine;
    }
    if (how == DECLARED_SUM && type->kind == FLOAT_VALUES && !kernel->declarations.has_tolerance) {
        pipeline->output_tolerances[parameter->array] =
            type->value_size == 4 ? SUM_TOLERANCE : SUM_TOLERANCE * 1e-6;
    }
}

static bool take_array(Kernel *kernel, Parameter *parameter, size_t counts[2], Error *error) {
    static const memstrat_role_kind roles[] = {
        [DECLARED_IN_PLACE] = MEMSTRAT_IN_PLACE, [DECLARED_HALO] = MEMSTRAT_HALO,
        [DECLARED_CONSTANT] = MEMSTRAT_CONSTANT, [DECLARED_SUM] = MEMSTRAT_REDUCTION,
        [DECLARED_MIN] = MEMSTRAT_REDUCTION,     [DECLARED_MAX] = MEMSTRAT_REDUCTION};
    const Declaration *declaration = parameter->declaration;
    memstrat_pipeline *pipeline = &kernel->pipeline;
    Declared declared = declaration->declared;
    bool written = declared == DECLARED_OUT || declared == DECLARED_IN_PLACE ||
                   is_reduction(declared) || (!declared && !parameter->type.is_const);
    bool whole = declared == DECLARED_CONSTANT || is_reduction(declared);
    const char *problem = counts[written] == MEMSTRAT_MAX_ARRAYS
                              ? "is one array too many: there may be 8 inputs and 8 outputs"
                              : problem_with_array(kernel, parameter, written, whole);
    if (problem) {
        return FAIL(error, ERROR_USAGE, "%s %s", parameter->name, problem);
    }
    size_t array = parameter->array = counts[written]++;
    parameter->gets = written ? GETS_OUTPUT : GETS_INPUT;
    parameter->has_own_length = declaration->length != NULL;
    (written ? pipeline->output_names : pipeline->input_names)[array] = parameter->name;
    (written ? pipeline->output_sizes : pipeline->input_sizes)[array] = parameter->type.size;
    memstrat_role *role = &(written ? pipeline->output_roles : pipeline->input_roles)[array];
    *role = (memstrat_role){declaration->frozen.file ? MEMSTRAT_FROZEN : roles[declared],
                            max_size(declaration->count, whole)};
    if (written) {
        pipeline->output_types[array] = output_type(&parameter->type);
        pipeline->output_is_signed[array] = parameter->type.kind == SIGNED_VALUES;
        pipeline->output_alignments[array] =
            parameter->type.kind == OPAQUE_VALUES ? parameter->type.alignment : 0;
    }
    if (is_reduction(declared)) {
        describe_reduction(kernel, parameter, role);
    }
    return true;
}

// As a constant array of its items, all of them unless a count was given.
static bool shape_variable(Parameter *variable, Declaration *declaration, Error *error) {
    ParameterType *type = &variable->type;
    size_t items = type->size / type->item_size;
    if (type->is_const || declaration->count > items) {
        return FAIL(error, ERROR_USAGE,
                    type->is_const ? "%s is const, so the compiler has built its values in"
                                   : "%s has fewer elements than that",
                    variable->name);
    }
    declaration->count = declaration->count ? declaration->count : items;
    type->passing = BY_POINTER;
    type->size = type->item_size;
    type->is_vector = type->kind != OPAQUE_VALUES && type->size > type->value_size;
    return true;
}

// With no other input, what the kernel reads can only be in its undeclared outputs.
static void read_outputs_if_no_input(Kernel *kernel) {
    if (shape_of(&kernel->pipeline).roles & UPLOADED) {
        return;
    }
    for (size_t i = 0; i < kernel->count; i++) {
        const Parameter *parameter = &kernel->parameters[i];
        if (parameter->gets == GETS_OUTPUT && !parameter->declaration->declared) {
            kernel->pipeline.output_roles[parameter->array].kind = MEMSTRAT_IN_PLACE;
        }
    }
}

static bool take_all(Kernel *kernel, const ParameterType *types, SourcePlace *place, Error *error) {
    Declarations *declarations = &kernel->declarations;
    size_t counts[2] = {0};
    for (; kernel->count < declarations->count; kernel->count++) {
        Declaration *declaration = &declarations->named[kernel->count];
        Parameter *parameter = &kernel->parameters[kernel->count];
        *parameter = (Parameter){declaration->name, declaration, .type = types[kernel->count]};
        *place = declaration->place;
        if (parameter->type.kind == POINTER_VALUES) {
            return FAIL(error, ERROR_USAGE,
                        "%s holds pointers, which mean nothing once they are copied; pass the "
                        "arrays themselves",
                        parameter->name);
        }
        if ((kernel->count >= declarations->function.count &&
             !shape_variable(parameter, declaration, error)) ||
            !(parameter->type.passing == BY_VALUE ? take_value(kernel, parameter, error)
                                                  : take_array(kernel, parameter, counts, error))) {
            return false;
        }
    }
    *place = declarations->function.place;
    read_outputs_if_no_input(kernel);
    return true;
}

// Marks the scalars that it uses, if it decides the room that arrays take.
static void mark_scalars(Kernel *kernel, const char *expression) {
    for (Parameter *parameter = kernel->parameters; parameter < kernel->parameters + kernel->count;
         parameter++) {
        if (!parameter->sets_a_length && expression_mentions(expression, parameter->name)) {
            parameter->sets_a_length = true;
            mark_scalars(kernel,
                         parameter->gets == GETS_EXPRESSION ? parameter->declaration->value : NULL);
        }
    }
}

static bool check_expressions(Kernel *kernel, Error *error) {
    const Declarations *declarations = &kernel->declarations;
    bool ok = geometry_check(kernel, declarations->shared, false, error);
    for (size_t i = 0; i < 3; i++) {
        ok = ok && geometry_check(kernel, declarations->grid[i], false, error) &&
             geometry_check(kernel, declarations->block[i], false, error);
    }
    for (const Parameter *parameter = kernel->parameters;
         ok && parameter < kernel->parameters + kernel->count; parameter++) {
        const Declaration *declaration = parameter->declaration;
        const char *value = parameter->gets == GETS_EXPRESSION ? declaration->value : NULL;
        mark_scalars(kernel, declaration->length);
        ok = geometry_check(kernel, value, true, error) &&
             geometry_check(kernel, declaration->length, false, error) &&
             values_check_range(kernel, parameter, error);
    }
    return ok && geometry_check_launch(kernel, error);
}

// Before the values of later scalars have come, there is none to check.
static bool check_width(Kernel *kernel, Width width, bool has_all_values, Error *error) {
    if (!width.scalar) {
        return true;
    }
    Parameter *scalar = &kernel->parameters[width.scalar - 1];
    scalar->sets_a_length = true;
    if (scalar->gets != GETS_SCALAR || !is_one_integer(&scalar->type)) {
        return FAIL(error, ERROR_USAGE,
                    "%s cannot be a width, as it is not an integer scalar with a number for its "
                    "value; write the width as in width 64 or width x 64",
                    scalar->name);
    }
    return !(has_all_values || scalar->declaration->value) ||
           number_load(&scalar->type, kernel->arguments + scalar->offset) ==
               geometry_width(kernel, width) ||
           FAIL(error, ERROR_USAGE, "%s is a width, so it must be from 1 to %d", scalar->name,
                MEMSTRAT_MAX_ELEMENT_SIZE);
}

static bool size_elements(Kernel *kernel, bool has_all_values, Error *error) {
    const Declarations *declarations = &kernel->declarations;
    memstrat_pipeline *pipeline = &kernel->pipeline;
    bool ok = check_width(kernel, declarations->width, has_all_values, error);
    for (size_t i = 0; ok && i < kernel->count; i++) {
        const Parameter *parameter = &kernel->parameters[i];
        ok = check_width(kernel, parameter->declaration->width, has_all_values, error);
        if (ok && follows_the_elements(parameter) && !parameter->has_own_length) {
            (parameter->gets == GETS_INPUT ? pipeline->input_sizes
                                           : pipeline->output_sizes)[parameter->array] =
                parameter->type.size *
                geometry_width(kernel, width_of(declarations, parameter->declaration));
        }
    }
    return ok;
}

bool parameters_size_elements(Kernel *kernel, Error *error) {
    memstrat_pipeline checked;
    if (!size_elements(kernel, true, error) ||
        !pipeline_adopt(&checked, &kernel->pipeline, error)) {
        return false;
    }
    memcpy(kernel->for_plans.input_sizes, checked.input_sizes, sizeof checked.input_sizes);
    memcpy(kernel->for_plans.output_sizes, checked.output_sizes, sizeof checked.output_sizes);
    return true;
}

// A launch on a range gets that range's count, which is right for the one parameter that bounds the
// threads, if that is a multiple of n. Any other use of n may mean the whole arrays.
static bool needs_whole_count(const Kernel *kernel) {
    bool needs = geometry_users_of_count(kernel) > 1;
    for (size_t i = 0; i < kernel->count; i++) {
        const Parameter *parameter = &kernel->parameters[i];
        needs |= parameter->gets == GETS_EXPRESSION && geometry_uses_count(kernel, parameter) &&
                 strpbrk(parameter->declaration->value, "+-/%");
    }
    return needs && kernel->declarations.function.is_global;
}

static bool check_whole(const Kernel *kernel, Error *error) {
    const Declarations *declarations = &kernel->declarations;
    const Function *function = &declarations->function;
    Shape shape = shape_of(&kernel->pipeline);
    const char *problem = NULL;
    if (!(shape.roles & WRITTEN)) {
        problem = "has no output, which is a reference or a pointer that is not const";
    } else if (!(shape.roles & UPLOADED)) {
        problem = "has no input; make one const, or name it with #pragma memstrat in NAME or "
                  "#pragma memstrat in_place NAME";
    } else if (declarations->grid[0] && !function->is_global) {
        problem = "is a function of one element, so it takes no grid";
    } else if (declarations->grid[0] ? !declarations->block[0] : declarations->block[1] != NULL) {
        problem =
            "needs both #pragma memstrat grid X[, Y[, Z]] and #pragma memstrat block X[, Y[, Z]]";
    }
    memstrat_pipeline checked;
    return problem ? FAIL(error, ERROR_USAGE, "%s %s", function->name.text, problem)
                   : pipeline_adopt(&checked, &kernel->pipeline, error);
}

bool parameters_describe(Kernel *kernel, Error *error) {
    const Declarations *declarations = &kernel->declarations;
    ParameterType types[MAX_NAMED];
    SourcePlace place = declarations->function.place;
    if (!entry_read_types(text_string(&kernel->compiled.ptx), declarations->count, types)) {
        return FAIL(error, ERROR_USAGE,
                    "%s: the compiler sees other parameters of %s than memstrat does; write them "
                    "out plainly, one by one",
                    place_label(place).text, declarations->function.name.text);
    }
    kernel->pipeline = (memstrat_pipeline){
        .struct_size = sizeof(memstrat_pipeline),
        .name = kernel->name.text,
        .fill = values_fill,
        .launch = launch_range,
        .user = kernel,
        .absolute_tolerance = declarations->tolerance,
        .relative_tolerance = declarations->tolerance,
        .uses = declarations->block[0] ? 0 : MEMSTRAT_USES_BLOCK,
        .range_multiple = declarations->uncut ? MEMSTRAT_UNCUT : 0,
        .steps = declarations->steps,
        .open_device = launch_open_device,
        .close_device = launch_close_device,
        .replayable = declarations->count == declarations->function.count,
        .source_hash = kernel->hash.text,
        .arguments = kernel->arguments,
        .check = MEMSTRAT_CHECK_SAMPLE,
    };
    for (size_t i = 0; i < declarations->count; i++) {
        if (declarations->grid[0] || declarations->named[i].length) {
            kernel->pipeline.length = geometry_length;
        }
    }
    Error why = {0};
    if (!take_all(kernel, types, &place, &why) || !size_elements(kernel, false, &why) ||
        !check_expressions(kernel, &why) || !check_whole(kernel, &why)) {
        return FAIL(error, ERROR_USAGE, "%s: %s", place_label(place).text, why.text);
    }
    if (needs_whole_count(kernel)) {
        kernel->pipeline.range_multiple = MEMSTRAT_UNCUT;
    }
    return true;
}
