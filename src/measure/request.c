#include "measure/request.h"

#include "base/format.h"
#include "base/names.h"
#include "pipeline/job.h"

#include <string.h>

Request request_for(const memstrat_pipeline *pipeline) {
    Request request = {
        .pipeline = pipeline,
        .sampling = {.warmup = 1, .rounds = 3, .budget_s = 0.5},
    };
    for (size_t i = 0; i < STRATEGY_COUNT; i++) {
        request.strategies[i] = true;
    }
    return request;
}

bool flag_strategies(const char *list, bool named[STRATEGY_COUNT], Error *error) {
    const char *names[STRATEGY_COUNT];
    for (size_t i = 0; i < STRATEGY_COUNT; i++) {
        names[i] = strategy_catalogue[i].name;
    }
    do {
        list += strspn(list, " ");
        size_t length = strcspn(list, ", ");
        size_t index = name_require(label_of("%.*s", (int)length, list).text, names, STRATEGY_COUNT,
                                    "strategy", "", error);
        if (index == NAME_NOT_FOUND) {
            return false;
        }
        named[index] = true;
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
        needed |= request->strategies[i] && !(strategy_catalogue[i].traits & NO_GPU);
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
    if (request->settings.plan.schedule == PER_ENGINE &&
        asks_for_other_than(&request->axes[AXIS_STREAMS], ENGINE_STREAMS)) {
        return FAIL(error, ERROR_USAGE, "--streams: the per-engine schedule always has %d streams",
                    ENGINE_STREAMS);
    }
    return true;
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
        workload->touch = (double)value / (double)TOUCH_WHOLE;
    }
}

Case request_case(const Request *request, size_t index) {
    Case one = {
        .workload = workload_of(request->pipeline, 0),
        .settings = request->settings,
        .limits = limits_unmeasured(),
    };
    size_t value[AXIS_COUNT] = {0};
    for (size_t axis = AXIS_COUNT; axis-- > 0;) {
        const List *list = &request->axes[axis];
        if (list->count > 0) {
            value[axis] = list->values[index % list->count];
            index /= list->count;
            workload_set(&one.workload, (Axis)axis, value[axis]);
        }
    }
    one.settings.plan.chunks = value[AXIS_CHUNKS];
    one.settings.plan.streams = value[AXIS_STREAMS];
    one.settings.block = value[AXIS_BLOCK];
    return one;
}
