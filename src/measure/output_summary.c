#include "measure/case.h"

#include <inttypes.h>
#include <math.h>

// An output is cut into so many stretches. The sum of each shows a large error anywhere in it, and
// its first value shows a small one that is everywhere.
enum { STRETCHES = 16 };

// What adding up in doubles, and saving 15 digits, may lose.
#define OWN_ROUNDING 1e-13

static bool is_inexact(const Array *array) {
    return is_floating(array->type) && (array->role == ROLE_REDUCTION ||
                                        array->tolerance.absolute + array->tolerance.relative > 0);
}

static void add_to(Figure *figure, double value, double tolerance) {
    figure->value += value;
    figure->tolerance += tolerance + OWN_ROUNDING * fabs(value);
}

// Returns the checksum of the values that are not finite. `offset` counts values.
static uint64_t add_values(const Reference *reference, const Array *array, const char *data,
                           size_t offset, size_t count, size_t stretch, Figure *figures) {
    size_t size = value_size(array->type);
    uint64_t checksum = 0;
    for (size_t v = offset; v < offset + count; v++, data += size) {
        double value = number_at(array->type, data);
        if (!isfinite(value)) {
            checksum += checksum_of(array->type, data, v * size, size);
            continue;
        }
        double tolerance = allowed_error(&reference->sums, 0, array, v, value);
        Figure *pair = &figures[v / stretch * (stretch > 1 ? 2 : 1)];
        add_to(pair, value, tolerance);
        if (stretch > 1 && v % stretch == 0) {
            add_to(pair + 1, value, tolerance);
        }
    }
    return checksum;
}

static uint64_t add_output(const Reference *reference, const Array *array, OutputSummary *summary) {
    size_t elements = reference->job.workload.elements;
    size_t size = value_size(array->type);
    size_t values = array_bytes(array, elements) / size;
    size_t stretch = max_size(1, divide_up(values, STRETCHES));
    Figure *figures = summary->figures + summary->figure_count;
    summary->figure_count +=
        is_inexact(array) ? divide_up(values, stretch) * (stretch > 1 ? 2 : 1) : 0;
    uint64_t checksum = 0;
    for (size_t first = 0, done = 0; done < values && !job_is_stopped(&reference->job);
         first += reference->block) {
        Arrays block = reference_block(reference, 0, first, 0);
        const char *data = block.data[array->index];
        size_t count = array_bytes(array, block.count) / size;
        checksum += is_inexact(array)
                        ? add_values(reference, array, data, done, count, stretch, figures)
                        : checksum_of(array->type, data, done * size, count * size);
        done += count;
    }
    return checksum;
}

OutputSummary summarise_output(const Reference *reference, Arena *memory) {
    const Shape *shape = reference->job.shape;
    bool varies = false;
    for (size_t i = shape->inputs; i < shape->count; i++) {
        // The padding of a struct is whatever a strategy left there.
        varies |= is_inexact(&shape->arrays[i]) || shape->arrays[i].alignment > 1;
    }
    size_t most = (shape->count - shape->inputs) * 2 * STRETCHES;
    OutputSummary summary = {.figures =
                                 varies ? arena_allocate(memory, most, sizeof(Figure)) : NULL};
    if (summary.figures) {
        uint64_t checksum = 0;
        for (size_t i = shape->inputs; i < shape->count; i++) {
            checksum = mix64(checksum + add_output(reference, &shape->arrays[i], &summary));
        }
        summary.checksum = arena_string(memory, label_of("%016" PRIx64, checksum).text);
    }
    return summary;
}
