#include "measure/request.h"

#include "base/format.h"
#include "model/shape.h"

#include <math.h>
#include <string.h>

static void flag_all(bool named[STRATEGY_COUNT]) {
    for (size_t i = 0; i < STRATEGY_COUNT; i++) {
        named[i] = true;
    }
}

Request request_for(const memstrat_pipeline *pipeline) {
    Request request = {
        .pipeline = pipeline,
        .sampling = {.warmup = 1, .rounds = 3, .budget_s = 0.5},
        .rank = NAN,
    };
    flag_all(request.strategies);
    return request;
}

bool flag_strategies(const char *list, bool named[STRATEGY_COUNT], Error *error) {
    do {
        list += strspn(list, " ");
        size_t length = strcspn(list, ", ");
        Label name = label_of("%.*s", (int)length, list);
        StrategyId id = 0;
        if (strcasecmp(name.text, "all") == 0) {
            flag_all(named);
        } else if (strategy_find(name.text, &id, error)) {
            named[id] = true;
        } else {
            return false;
        }
        list += length + strspn(list + length, ", ");
    } while (*list);
    return true;
}

size_t request_case_count(const Request *request) {
    size_t count = 1;
    for (Axis axis = 0; axis < AXIS_COUNT; axis++) {
        count *= max_size(1, request->axes[axis].count);
    }
    return count;
}

static bool asks_for_other_than(const List *list, size_t value) {
    for (size_t i = 0; i < list->count; i++) {
        if (list->values[i] != 0 && list->values[i] != value) {
            return true;
        }
    }
    return false;
}

bool request_needs_gpu(const Request *request) {
    bool needed = false;
    for (size_t i = 0; i < STRATEGY_COUNT; i++) {
        needed |= request->strategies[i] && strategy_list[i].processor != ON_CPU;
    }
    for (size_t i = 0; i < request->axes[AXIS_WORK].count; i++) {
        needed |= request->axes[AXIS_WORK].values[i] == WORK_BALANCED;
    }
    return needed;
}

bool request_check(const Request *request, Error *error) {
    size_t strategies = 0;
    for (size_t i = 0; i < STRATEGY_COUNT; i++) {
        strategies += request->strategies[i];
    }
    size_t cases = request_case_count(request);
    if (strategies == 0) {
        return FAIL(error, ERROR_USAGE, "no strategy is left to run after --skip or --host-data");
    }
    if (cases > MAX_CASES) {
        return FAIL(error, ERROR_USAGE, "the grid has %zu cases; the limit is %d", cases,
                    MAX_CASES);
    }
    if (cases * strategies * request->sampling.repeats > MAX_SAMPLES) {
        return FAIL(error, ERROR_USAGE,
                    "--repeats: the grid would take %zu samples; the limit is %d",
                    cases * strategies * request->sampling.repeats, MAX_SAMPLES);
    }
    if (request->settings.tuning.schedule == PER_ENGINE &&
        asks_for_other_than(&request->axes[AXIS_STREAMS], ENGINE_STREAMS)) {
        return FAIL(error, ERROR_USAGE, "--streams: the per-engine schedule always has %d streams",
                    ENGINE_STREAMS);
    }
    const Tuning *tuning = &request->settings.tuning;
    if (tuning->schedule == TWO_WAY &&
        (asks_for_other_than(&request->axes[AXIS_STREAMS], 1) || tuning->copies == BY_ENGINE ||
         tuning->direct > DIRECT_NONE)) {
        return FAIL(
            error, ERROR_USAGE,
            "--schedule two-way always has 1 stream, and moves everything by its own copy kernel");
    }
    Shape shape = shape_of(request->pipeline);
    for (size_t i = 0; i < request->axes[AXIS_ELEMENTS].count; i++) {
        if (!shape_takes(&shape, request->axes[AXIS_ELEMENTS].values[i], "the number of elements",
                         error)) {
            return false;
        }
    }
    return true;
}

static void stir(uint64_t *hash, size_t value) {
    *hash = mix64(*hash + value + 1);
}

uint64_t request_fingerprint(const Request *request) {
    const Overrides *overrides = &request->overrides;
    const Sampling *sampling = &request->sampling;
    const size_t numbers[] = {
        overrides->steps,      overrides->host_every,
        overrides->host_share, overrides->in_flight,
        sampling->repeats,     sampling->warmup,
        sampling->rounds,      (size_t)(sampling->budget_s * 1e6),
        request->seed,         request->settings.device_memory,
        request->no_bind,
    };
    uint64_t hash = 0;
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        stir(&hash, numbers[i]);
    }
    for (Axis axis = 0; axis < AXIS_COUNT; axis++) {
        stir(&hash, request->axes[axis].count);
        for (size_t i = 0; i < request->axes[axis].count; i++) {
            stir(&hash, request->axes[axis].values[i]);
        }
    }
    for (TuningPart part = 0; part < PART_COUNT; part++) {
        stir(&hash, tuning_get(&request->settings.tuning, part));
    }
    for (size_t i = 0; i < STRATEGY_COUNT; i++) {
        stir(&hash, request->strategies[i]);
    }
    return hash;
}

void workload_override(Workload *workload, const Overrides *overrides) {
    workload->steps = overrides->steps ? overrides->steps : workload->steps;
    workload->host_every = overrides->host_every ? overrides->host_every : workload->host_every;
    workload->host_share = overrides->host_share
                               ? (double)overrides->host_share / (double)WHOLE_SHARE
                               : workload->host_share;
    workload->in_flight = overrides->in_flight ? overrides->in_flight : workload->in_flight;
}

size_t request_element_bytes(const Request *request) {
    return workload_of(request->pipeline, 1).element_bytes;
}

void workload_set(Workload *workload, Axis axis, size_t value) {
    if (axis == AXIS_ELEMENTS) {
        workload->elements = value;
    } else if (axis == AXIS_WORK) {
        workload->balanced = value == WORK_BALANCED;
        workload->work = workload->balanced ? 0 : value;
    } else if (axis == AXIS_PASSES) {
        workload->passes = value;
    } else if (axis == AXIS_TOUCH) {
        workload->touch = (double)value / (double)WHOLE_SHARE;
    }
}

Case request_case(const Request *request, size_t index) {
    Case one = {
        .workload = workload_of(request->pipeline, 0),
        .settings = request->settings,
        .link = link_times_unmeasured(),
    };
    workload_override(&one.workload, &request->overrides);
    size_t value[AXIS_COUNT] = {0};
    for (size_t axis = AXIS_COUNT; axis-- > 0;) {
        const List *list = &request->axes[axis];
        if (list->count > 0) {
            value[axis] = list->values[index % list->count];
            index /= list->count;
            workload_set(&one.workload, (Axis)axis, value[axis]);
        }
    }
    one.settings.tuning.chunks = value[AXIS_CHUNKS];
    one.settings.tuning.streams = value[AXIS_STREAMS];
    one.settings.block = value[AXIS_BLOCK];
    return one;
}
