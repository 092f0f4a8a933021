#include "report/ticks.h"

#include <math.h>

Ticks time_ticks(double length_s, size_t most) {
    static const double multiples[] = {1, 2, 5, 10};
    double rough = length_s / (double)most;
    double decade = pow(10, floor(log10(rough)));
    size_t i = 0;
    while (i + 1 < COUNT_OF(multiples) && multiples[i] * decade < rough) {
        i++;
    }
    double step = multiples[i] * decade;
    Ticks ticks = {step, (size_t)(length_s / step) + 1, 1, "s"};
    if (length_s < 2) {
        ticks.scale = length_s < 2e-3 ? 1e6 : 1e3;
        ticks.unit = length_s < 2e-3 ? "us" : "ms";
    }
    return ticks;
}

Label tick_label(const Ticks *ticks, size_t index, bool with_unit) {
    return label_of("%g%s%s", (double)index * ticks->step * ticks->scale, with_unit ? " " : "",
                    with_unit ? ticks->unit : "");
}
