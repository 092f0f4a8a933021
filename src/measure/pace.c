#include "measure/pace.h"

#include "base/shape.h"
#include "measure/request.h"

#include <math.h>

// Before any case is done: a fixed part, and a part for each byte.
#define TYPICAL_FIXED_S 0.2
#define TYPICAL_S_PER_BYTE 1e-8
// Time budgets make a case's cost grow more slowly than its size.
#define GROWTH 0.75

Pace pace_of(const Request *request) {
    const List *sizes = &request->axes[AXIS_ELEMENTS];
    Shape shape = shape_of(request->pipeline);
    size_t last = sizes->values[sizes->count - 1];
    return (Pace){sizes, request_case_count(request) / sizes->count,
                  .bytes_an_element = (double)shape_bytes(&shape, CUT, last) / (double)last};
}

// Small cases say nothing about large ones, so the last size but one is measured second.
size_t pace_case(const Pace *pace, size_t turn) {
    size_t count = pace->sizes->count;
    size_t size = turn / pace->cases_a_size;
    if (count >= 6 && size > 0 && size < count - 1) {
        size = size == 1 ? count - 2 : size - 1;
    }
    return size * pace->cases_a_size + turn % pace->cases_a_size;
}

void pace_add(Pace *pace, size_t case_index, double seconds) {
    size_t size = case_index / pace->cases_a_size;
    pace->done[size]++;
    pace->timed[size] += isnan(seconds) ? 0 : 1;
    pace->spent_s[size] += isnan(seconds) ? 0 : seconds;
}

static double mean_s(const Pace *pace, size_t size) {
    return pace->spent_s[size] / (double)pace->timed[size];
}

static double scale_of(const Pace *pace, size_t size) {
    return pow((double)pace->sizes->values[size], GROWTH);
}

// From the nearest sizes that have been timed.
static double expected_s(const Pace *pace, size_t size) {
    const size_t *elements = pace->sizes->values;
    size_t below = SIZE_MAX;
    size_t above = SIZE_MAX;
    for (size_t i = 0; i < pace->sizes->count; i++) {
        below = pace->timed[i] && elements[i] <= elements[size] &&
                        (below == SIZE_MAX || elements[i] > elements[below])
                    ? i
                    : below;
        above = pace->timed[i] && elements[i] >= elements[size] &&
                        (above == SIZE_MAX || elements[i] < elements[above])
                    ? i
                    : above;
    }
    double typical_s = TYPICAL_S_PER_BYTE * pace->bytes_an_element * (double)elements[size];
    if (below == SIZE_MAX) {
        return above == SIZE_MAX ? TYPICAL_FIXED_S + typical_s : mean_s(pace, above);
    }
    if (above == SIZE_MAX) {
        bool tiny = pace->bytes_an_element * (double)elements[below] < (double)(2 * MIB);
        return tiny ? mean_s(pace, below) + typical_s
                    : mean_s(pace, below) * scale_of(pace, size) / scale_of(pace, below);
    }
    double weight = above == below ? 0
                                   : (scale_of(pace, size) - scale_of(pace, below)) /
                                         (scale_of(pace, above) - scale_of(pace, below));
    return mean_s(pace, below) + weight * (mean_s(pace, above) - mean_s(pace, below));
}

double pace_seconds_left(const Pace *pace) {
    double seconds = 0;
    for (size_t size = 0; size < pace->sizes->count; size++) {
        seconds += (double)(pace->cases_a_size - pace->done[size]) * expected_s(pace, size);
    }
    return seconds;
}
