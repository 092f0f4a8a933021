#include "measure/request.h"

#include "base/format.h"
#include "base/shape.h"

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
        .prefix = "",
        .sampling = {.warmup = 1, .rounds = 3, .budget_s = 0.5},
        .rank = NAN,
    };
    flag_all(request.strategies);
    return request;
}

static void *slot_of(Request *request, const RequestField *field) {
    return (char *)request + field->offset;
}

bool request_set(Request *request, FieldId id, size_t value, Error *error) {
    const RequestField *field = &request_fields[id];
    if (value == 0) {
        return true;
    }
    if (value > field->rule.maximum) {
        return FAIL(error, ERROR_USAGE, "%s%s is above the limit of %zu", request->prefix,
                    field->name, field->rule.maximum);
    }
    if (field->is_list) {
        return list_add(slot_of(request, field), value, error);
    }
    *(size_t *)slot_of(request, field) = value;
    return true;
}

bool request_parse(Request *request, FieldId id, const char *text, Error *error) {
    const RequestField *field = &request_fields[id];
    void *slot = slot_of(request, field);
    Error why = {0};
    bool ok = field->is_list ? parse_list(text, field->rule, slot, &why)
                             : parse_value(text, field->rule, slot, &why);
    return ok || FAIL(error, ERROR_USAGE, "%s%s: %s", request->prefix, field->name, why.text);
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

bool request_check_length(const Request *request, Error *error) {
    return request->sizes.count == 0 || request->axes[AXIS_ELEMENTS].count == 0 ||
           FAIL(error, ERROR_USAGE, "give %ssize or %selements, not both", request->prefix,
                request->prefix);
}

bool request_resolve_sizes(Request *request, size_t element_bytes, size_t multiple, Error *error) {
    if (!request_check_length(request, error)) {
        return false;
    }
    for (size_t i = 0; i < request->sizes.count; i++) {
        size_t size = request->sizes.values[i];
        if (size < element_bytes) {
            return FAIL(error, ERROR_USAGE, "%ssize: %s is less than one element of %zu bytes",
                        request->prefix, format_bytes(size).text, element_bytes);
        }
        size_t count = max_size(1, size / element_bytes / multiple) * multiple;
        if (!list_add(&request->axes[AXIS_ELEMENTS], count, error)) {
            return false;
        }
    }
    request->sizes.count = 0;
    return true;
}

static bool search_sizes(Request *request, const Shape *shape, Error *error) {
    for (size_t i = 0; i < request->sizes.count; i++) {
        size_t count = shape_count_for(shape, request->sizes.values[i]);
        if (count == 0) {
            return FAIL(error, ERROR_USAGE,
                        "%ssize: found no count that keeps every array within %s; give %selements",
                        request->prefix, format_bytes(request->sizes.values[i]).text,
                        request->prefix);
        }
        if (!list_add(&request->axes[AXIS_ELEMENTS], count, error)) {
            return false;
        }
    }
    request->sizes.count = 0;
    return true;
}

bool request_fit_sizes(Request *request, Error *error) {
    Shape shape = shape_of(request->pipeline);
    return shape.own_lengths
               ? request_check_length(request, error) && search_sizes(request, &shape, error)
               : request_resolve_sizes(request, workload_of(request->pipeline, 0).element_bytes,
                                       shape.multiple, error);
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
        return FAIL(error, ERROR_USAGE, "no strategy is left to run with these options");
    }
    if (cases > MAX_CASES) {
        return FAIL(error, ERROR_USAGE, "the grid has %zu cases; the limit is %d", cases,
                    MAX_CASES);
    }
    if (cases * strategies * request->sampling.repeats > MAX_SAMPLES) {
        return FAIL(error, ERROR_USAGE,
                    "%srepeats: the grid would take %zu samples; the limit is %d", request->prefix,
                    cases * strategies * request->sampling.repeats, MAX_SAMPLES);
    }
    if (request->settings.tuning.schedule == PER_ENGINE &&
        asks_for_other_than(&request->axes[AXIS_STREAMS], ENGINE_STREAMS)) {
        return FAIL(error, ERROR_USAGE, "%sstreams: the per-engine schedule always has %d streams",
                    request->prefix, ENGINE_STREAMS);
    }
    const Tuning *tuning = &request->settings.tuning;
    if (tuning->schedule == TWO_WAY &&
        (asks_for_other_than(&request->axes[AXIS_STREAMS], 1) || tuning->copies == BY_ENGINE ||
         tuning->direct > DIRECT_NONE)) {
        return FAIL(
            error, ERROR_USAGE,
            "%sschedule two-way always has 1 stream, and moves everything by its own copy kernel",
            request->prefix);
    }
    Shape shape = shape_of(request->pipeline);
    if (shape.own_lengths && request->host_share % WHOLE_SHARE != 0) {
        return FAIL(error, ERROR_USAGE,
                    "arrays with their own lengths stay whole, so the host's share must be all of "
                    "them; leave it out, or give 100%%");
    }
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
    const Sampling *sampling = &request->sampling;
    const size_t numbers[] = {
        request->steps,      request->host_every,
        request->host_share, request->in_flight,
        sampling->repeats,   sampling->warmup,
        sampling->rounds,    (size_t)(sampling->budget_s * 1e6),
        request->seed,       request->settings.device_memory,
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
    if (request->own && !request->own->is_function) {
        stir(&hash, request->own->expected_hash);
    }
    return hash;
}

static void workload_set(Workload *workload, Axis axis, size_t value) {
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

// 0 for an axis that the request leaves open.
static size_t axis_value(const Request *request, Axis axis, size_t index) {
    for (Axis faster = axis + 1; faster < AXIS_COUNT; faster++) {
        index /= max_size(1, request->axes[faster].count);
    }
    const List *list = &request->axes[axis];
    return list->count ? list->values[index % list->count] : 0;
}

Workload request_workload(const Request *request, size_t index, Workload workload) {
    for (Axis axis = 0; axis < AXIS_COUNT; axis++) {
        if (request->axes[axis].count > 0) {
            workload_set(&workload, axis, axis_value(request, axis, index));
        }
    }
    workload.steps = request->steps ? request->steps : workload.steps;
    workload.host_every = request->host_every ? request->host_every : workload.host_every;
    workload.host_share = request->host_share ? (double)request->host_share / (double)WHOLE_SHARE
                                              : workload.host_share;
    workload.in_flight = request->in_flight ? request->in_flight : workload.in_flight;
    return workload;
}

Case request_case(const Request *request, size_t index) {
    Case one = {
        .workload = request_workload(request, index, workload_of(request->pipeline, 0)),
        .settings = request->settings,
        .link = link_times_unmeasured(),
    };
    Shape shape = shape_of(request->pipeline);
    workload_count_bytes(&one.workload, &shape);
    one.settings.tuning.chunks = axis_value(request, AXIS_CHUNKS, index);
    one.settings.tuning.streams = axis_value(request, AXIS_STREAMS, index);
    one.settings.block = axis_value(request, AXIS_BLOCK, index);
    return one;
}
