#include "verify/audit.h"

#include "base/description.h"
#include "platform/system.h"
#include "verify/inputs.h"
#include "verify/own_data.h"

// Where a pipeline asks for no checks, a small sample only gives a wrong run its reason.
#define SAMPLE_BYTES (48 * KIB)
#define MAX_SAMPLE (512 * MIB)
// A caller's own data may be blank for long stretches, so more of it is looked at.
#define FUNCTION_SAMPLE_BYTES (64 * MIB)
enum { FUNCTION_PARTS = 4, FUNCTION_ROWS = FUNCTION_PARTS * FEWEST_ROWS };

static bool agrees(const Testbed *bed, Share part, FunctionFault fault, FirstTry *outcome) {
    Mismatch bad = testbed_mismatch(bed, part, WRITTEN);
    outcome->only_when_cut = fault == CHANGES_WHEN_CUT;
    return bad.element == NO_MISMATCH ||
           blame_function(&bed->job, 0, &bad, fault, &outcome->finding);
}

// It cannot read its outputs, and it may change its inputs, which every checked run gets afresh.
// Its first and last parts are tiny. The mean of a large part would be so close to that of the
// whole that the difference passed for rounding.
static void try_function(const Job *job, const Execution *given, FirstTry *outcome, Error *error) {
    size_t count = given->host.count;
    size_t end = count >= FUNCTION_ROWS ? FEWEST_ROWS : 0;
    const size_t cuts[FUNCTION_PARTS + 1] = {0, end, count / 2, count - end, count};
    Testbed bed;
    bool right = testbed_open(&bed, job, given, 0, error) &&
                 testbed_run(&bed, testbed_all(&bed), 0, &bed.whole.arrays, error) &&
                 testbed_run(&bed, testbed_all(&bed), 0, &bed.other.arrays, error) &&
                 agrees(&bed, testbed_all(&bed), CHANGES_BY_ITSELF, outcome);
    for (size_t i = 0; right && i < FUNCTION_PARTS; i++) {
        Share part = {cuts[i], cuts[i + 1] - cuts[i]};
        right = part.count == 0 || (testbed_run(&bed, part, 0, &bed.other.arrays, error) &&
                                    agrees(&bed, part, CHANGES_WHEN_CUT, outcome));
    }
    testbed_close(&bed, error);
}

static void try_pipeline(const Job *job, const Execution *given, size_t elements, FirstTry *outcome,
                         Error *error) {
    bool thorough = asks_for_checks(job->pipeline);
    AuditScope scope = {thorough ? MAX_SPOTS : 1, thorough ? elements : given->host.count};
    Finding finding = {0};
    // Every run's own check finds these two, and gives the values.
    if (audit_kernel(job, given, scope, &finding, error) && finding.fault &&
        finding.fault != UNREPEATABLE && (thorough || finding.fault != LEAVES_UNWRITTEN)) {
        outcome->only_when_cut = is_right_when_whole(finding);
        finding_explain(job, finding, ERROR_WRONG, "", &outcome->finding);
    }
}

// 0 if there is no room.
static size_t sample_elements(const Job *job) {
    const Shape *shape = job->shape;
    size_t all = job->workload.elements;
    size_t halo = 0;
    for (size_t i = 0; i < shape->inputs; i++) {
        halo = max_size(halo, shape->arrays[i].halo);
    }
    if (is_python_function(job)) {
        return min_size(
            all, max_size(packed_capacity(shape, FUNCTION_SAMPLE_BYTES), FUNCTION_ROWS + 2 * halo));
    }
    bool thorough = asks_for_checks(job->pipeline);
    size_t room = thorough ? system_available_memory("") / 4 : MAX_SAMPLE;
    size_t wanted =
        shape->uncut
            ? all
            : min_size(all, max_size(packed_capacity(shape, thorough ? room / 2 : SAMPLE_BYTES),
                                     3 * round_up(2 * halo + 2, shape->multiple)));
    return shape_bytes(shape, EVERY_ROLE, wanted) <= room ? wanted : 0;
}

bool try_kernel(const Job *job, uint64_t seed, FirstTry *outcome, Error *error) {
    *outcome = (FirstTry){0};
    Job sample = *job;
    sample.workload.elements = sample_elements(job);
    sample.workload.passes = 1;
    sample.settings.device_memory = 0; // The cap is on the strategies, not on their judge.
    if (!asks_for_checks(job->pipeline)) {
        sample.workload.steps = 1;
        sample.workload.host_every = 0;
    }
    if (sample.workload.elements == 0) {
        return true;
    }
    OwnedArrays inputs;
    if (arrays_allocate(&inputs, &sample, UPLOADED | ROLE_CONSTANT, allocate_pageable, error) &&
        gpu_free_memory(job->gpu, &sample.free_device_bytes, error)) {
        Filling filling = filling_for(seed, 0);
        Filling for_constants = filling_for(seed, SETUP_INPUTS);
        Execution given = {.host = inputs.arrays};
        fill_arrays(&sample, &given.host, &filling);
        fill_constants(&sample, &given.host, &for_constants);
        if (is_python_function(job)) {
            try_function(&sample, &given, outcome, error);
        } else {
            try_pipeline(&sample, &given, job->workload.elements, outcome, error);
        }
    }
    arrays_free(&inputs, error);
    return error->kind == ERROR_NONE;
}
