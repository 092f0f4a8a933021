#include "engine/phases.h"

#include "platform/handles.h"

void phases_close_range(Phases *phases) {
    if (phases->in_range) {
        nvtx_pop();
        phases->in_range = false;
    }
}

bool phase_begin(Phases *phases, Lane phase, cudaStream_t stream, Error *error) {
    phases_close_range(phases);
    if (phase != PHASES_END) {
        nvtx_push(lane_names[phase]);
        phases->in_range = true;
    }
    return !phases->events[phase] || CUDA_OK(error, cudaEventRecord(phases->events[phase], stream));
}

bool phases_start_timing(Phases *phases, Error *error) {
    for (size_t i = 0; i < COUNT_OF(phases->events); i++) {
        if (!event_create(&phases->events[i], cudaEventDefault, error)) {
            return false;
        }
    }
    return true;
}

bool phases_read(const Phases *phases, double seconds[LANE_COUNT], Error *error) {
    for (Lane lane = 0; lane < LANE_COUNT; lane++) {
        if (!event_seconds(phases->events[lane], phases->events[lane + 1], &seconds[lane], error)) {
            return false;
        }
    }
    return true;
}

void phases_stop_timing(Phases *phases, Error *error) {
    for (size_t i = 0; i < COUNT_OF(phases->events); i++) {
        event_destroy(phases->events[i], error);
        phases->events[i] = NULL;
    }
}
