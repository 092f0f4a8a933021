#include "measure/pace.h"
#include "workloads/workloads.h"

#include <criterion/criterion.h>
#include <math.h>

// Seconds that the cases of a default sweep took on an H200, from 4 KiB to 1 GiB.
static const double recorded_s[] = {0.18, 0.11, 0.14, 0.18, 0.37, 0.88, 2.28, 6.21, 10.37, 27.98};

Test(pace, every_case_comes_once_and_the_guess_is_within_a_quarter_after_a_third) {
    Request request = request_for(&vector_add_pipeline);
    double left_s = 0;
    for (size_t i = 0; i < COUNT_OF(recorded_s); i++) {
        request.axes[AXIS_ELEMENTS].values[request.axes[AXIS_ELEMENTS].count++] = KIB << 2 * i;
        left_s += recorded_s[i];
    }
    Pace pace = pace_of(&request);
    for (size_t turn = 0; turn < COUNT_OF(recorded_s); turn++) {
        cr_assert(turn < 3 || fabs(pace_seconds_left(&pace) / left_s - 1) < 0.25,
                  "turn %zu: %g s for %g", turn, pace_seconds_left(&pace), left_s);
        size_t index = pace_case(&pace, turn);
        cr_assert_eq(pace.done[index], 0);
        pace_add(&pace, index, recorded_s[index]);
        left_s -= recorded_s[index];
    }
}
