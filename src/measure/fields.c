// The limits of a request, whoever fills it in.
#include "measure/request.h"

#define NUMBER(member) offsetof(Request, member), false
#define LIST(member) offsetof(Request, member), true

const RequestField request_fields[FIELD_COUNT] = {
    [FIELD_SIZE] = {"size", LIST(sizes), {AS_BYTES, 1, MAX_ELEMENTS}},
    [FIELD_ELEMENTS] = {"elements", LIST(axes[AXIS_ELEMENTS]), {AS_ELEMENTS, 1, MAX_ELEMENTS}},
    [FIELD_WORK] = {"work", LIST(axes[AXIS_WORK]), {AS_WORK, 0, MAX_WORK}},
    [FIELD_PASSES] = {"passes", LIST(axes[AXIS_PASSES]), {AS_COUNT, 1, MAX_PASSES}},
    [FIELD_TOUCH] = {"touch", LIST(axes[AXIS_TOUCH]), {AS_PERCENT, 1, WHOLE_SHARE}},
    [FIELD_CHUNKS] = {"chunks", LIST(axes[AXIS_CHUNKS]), {AS_COUNT, 1, MAX_CHUNKS}},
    [FIELD_STREAMS] = {"streams", LIST(axes[AXIS_STREAMS]), {AS_COUNT, 1, MAX_STREAMS}},
    [FIELD_BLOCK] = {"block", LIST(axes[AXIS_BLOCK]), {AS_COUNT, 1, MAX_BLOCK}},
    [FIELD_STEPS] = {"steps", NUMBER(steps), {AS_COUNT, 1, MAX_STEPS}},
    [FIELD_HOST_EVERY] = {"host_every", NUMBER(host_every), {AS_COUNT, 1, MAX_STEPS}},
    [FIELD_HOST_SHARE] = {"host_share", NUMBER(host_share), {AS_PERCENT, 1, WHOLE_SHARE}},
    [FIELD_IN_FLIGHT] = {"in_flight", NUMBER(in_flight), {AS_COUNT, 1, MEMSTRAT_MAX_IN_FLIGHT}},
    [FIELD_DEVICE_MEMORY] = {"device_memory",
                             NUMBER(settings.device_memory),
                             {AS_BYTES, 1, MAX_ELEMENTS}},
    // The machine decides which devices there are.
    [FIELD_DEVICE] = {"device", NUMBER(device), {AS_COUNT, 0, SIZE_MAX}},
    [FIELD_REPEATS] = {"repeats", NUMBER(sampling.repeats), {AS_COUNT, 1, MAX_REPEATS}},
    [FIELD_ROUNDS] = {"rounds", NUMBER(sampling.rounds), {AS_COUNT, 1, MAX_ROUNDS}},
    [FIELD_WARMUP] = {"warmup", NUMBER(sampling.warmup), {AS_COUNT, 0, MAX_REPEATS}},
    [FIELD_SEED] = {"seed", NUMBER(seed), {AS_COUNT, 0, UINT32_MAX}},
};
