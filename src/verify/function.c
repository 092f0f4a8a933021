// What differs when a pipeline stands for a Python function of arrays.
#include "verify/own_data.h"

void fit_tolerances(const OwnData *function, const Arrays *right, Shape *shape) {
    for (size_t i = shape->inputs; i < shape->count; i++) {
        Array *array = &shape->arrays[i];
        double share = function->tolerances[i - shape->inputs];
        double typical =
            typical_magnitude(array->type, right->data[i], array_bytes(array, right->count));
        array->tolerance = (Tolerance){share * typical, share};
    }
}

bool blame_function(const Job *job, size_t input_set, const Mismatch *bad, FunctionFault fault,
                    Error *error) {
    static const struct {
        const char *finding;
        const char *right;
        const char *wrong;
        const char *hint;
    } words[] = {
        [CHANGES_BY_ITSELF] = {"the function is not repeatable", "in one call", "in the next",
                               "it must draw no random numbers and keep no state; a model with "
                               "dropout needs model.eval()"},
        [CHANGES_WHEN_CUT] =
            {"the function's rows depend on each other", "in one batch", "in several",
             "take means, sums and sorts over the rows outside it; a model needs "
             "model.eval(), and halo= must cover all the neighbours that a row needs"},
    };
    const OwnData *function = own_data_of(job);
    size_t row = (bad->element + own_data_rotation(function, input_set)) % function->elements;
    const Array *output = &job->shape->arrays[job->shape->inputs + bad->output];
    Label rounding = label_of("; if that is only rounding, give a tolerance above %g",
                              function->tolerances[bad->output]);
    return FAIL(error, ERROR_WRONG, "%s: row %zu of result %zu has %s %s, and %s %s; hint: %s%s",
                words[fault].finding, row, bad->output, describe_value(output, bad->expected).text,
                words[fault].right, describe_value(output, bad->got).text, words[fault].wrong,
                words[fault].hint, is_floating(output->type) ? rounding.text : "");
}
