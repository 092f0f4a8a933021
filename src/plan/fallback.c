#include "plan/fallback.h"

#include "base/thresholds.h"

void fallback_note(Fallback *fallback, size_t count, double seconds) {
    // The trials say little about a much shorter run.
    double element_s = seconds / (double)max_size(count, fallback->elements / 2);
    if (!fallback_is_on(fallback)) {
        bool slow = element_s > CPU_HAS_FALLEN_BEHIND * fallback->gpu_element_s;
        fallback->slow_runs = slow ? fallback->slow_runs + 1 : 0;
        fallback->slow_element_s = element_s;
        fallback->runs_left = fallback->slow_runs >= SLOW_RUNS_IN_A_ROW ? RUNS_BEFORE_RETRYING : 0;
    } else if (fallback->runs_left-- < RUNS_BEFORE_RETRYING &&
               element_s > fallback->slow_element_s) {
        // Past its cold first run the GPU has suffered as much, so expect no better of it.
        *fallback = (Fallback){element_s / CPU_HAS_FALLEN_BEHIND, fallback->elements};
    }
}
