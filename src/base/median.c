#include "base/median.h"

#include <math.h>
#include <stdlib.h>

static int by_value(const void *a, const void *b) {
    return compare_doubles(*(const double *)a, *(const double *)b);
}

double median_of(double *values, size_t count) {
    if (count == 0) {
        return NAN;
    }
    qsort(values, count, sizeof *values, by_value);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}
