#include "measure/runner.h"

#include "base/clock.h"
#include "base/format.h"
#include "gpu/nvtx.h"
#include "host/system.h"
#include "measure/strategies.h"

#include <stdlib.h>

// For page tables, thread stacks and the driver's own buffers.
#define HOST_RESERVE (32 * MIB)

static bool has_room(size_t needed, size_t available, const char *memory, const char *source,
                     Error *error) {
    return needed <= available ||
           FAIL(error, ERROR_UNAVAILABLE, "needs %s (%zu bytes) of %s memory; %s %s (%zu bytes)",
                format_bytes(needed).text, needed, memory, source, format_bytes(available).text,
                available);
}

static bool check_room(Job *job, const Strategy *strategy, Error *error) {
    Needs needs = {0};
    if ((job->gpu && !gpu_free_memory(&job->free_device_bytes, error)) ||
        !strategy->check(job, &needs, error)) {
        return false;
    }
    size_t budget = job_device_budget(job);
    size_t host_bytes = job_bytes(job) + needs.extra_host_bytes;
    if (job->gpu && job->gpu->facts.integrated) {
        host_bytes += needs.device_bytes; // Both come out of the same DRAM.
    }
    size_t available = system_available_memory("");
    return has_room(needs.device_bytes, budget, "device",
                    budget == job->settings.device_memory ? "--device-memory allows"
                                                          : "available is",
                    error) &&
           has_room(host_bytes, available - min_size(available, HOST_RESERVE), "host",
                    "available is", error);
}

static bool set_up(Runner *runner, Error *error) {
    Instance *instance = &runner->instance;
    const Job *job = &runner->job;
    int64_t start = clock_now();
    if (!runner->strategy->setup(instance, error)) {
        return false;
    }
    runner->allocation_s = seconds_since(start);

    start = clock_now();
    for (size_t i = 0; i < job->shape.count; i++) {
        team_touch(job->team, instance->host.buffers[i].data, instance->host.buffers[i].bytes);
    }
    runner->first_touch_s = seconds_since(start);

    if (!runner->strategy->tune) {
        return true;
    }
    fill_and_poison(job, &instance->host.arrays, job->workload.elements, SETUP_INPUTS,
                    poison_for(SETUP_INPUTS));
    start = clock_now();
    bool ok = runner->strategy->tune(instance, error);
    runner->tuning_s = seconds_since(start);
    return ok;
}

bool runner_start(Runner *runner, const Job *job, const Strategy *strategy, const char *name,
                  Error *error) {
    *runner = (Runner){.job = *job, .strategy = strategy, .instance = {.job = &runner->job}};
    nvtx_push(name);
    if (!check_room(&runner->job, strategy, error)) {
        return false;
    }
    runner->instance.state = calloc(1, max_size(1, strategy->state_size));
    if (!runner->instance.state) {
        return FAIL_NO_MEMORY(error);
    }
    nvtx_push("set-up");
    bool ok = set_up(runner, error);
    nvtx_pop();
    return ok;
}

void runner_stop(Runner *runner, Error *error) {
    if (runner->instance.state && runner->strategy->teardown) {
        runner->strategy->teardown(&runner->instance, error);
    }
    storage_free(&runner->instance.host, error);
    free(runner->instance.state);
    runner->instance.state = NULL;
    nvtx_pop();
}

static bool prepare_with(Runner *runner, size_t input_set, int poison, Error *error) {
    nvtx_push("prepare");
    bool ok =
        !runner->strategy->prepare || runner->strategy->prepare(&runner->instance, poison, error);
    if (ok) {
        fill_and_poison(&runner->job, &runner->instance.host.arrays, runner->job.workload.elements,
                        input_set, poison);
    }
    nvtx_pop();
    return ok;
}

bool runner_prepare(Runner *runner, Error *error) {
    size_t input_set = runner->runs % INPUT_SETS;
    return prepare_with(runner, input_set, poison_for(input_set), error);
}

bool runner_time(Runner *runner, double *seconds, Error *error) {
    nvtx_push("run");
    int64_t start = clock_now();
    bool ok = runner->strategy->run(&runner->instance, error);
    *seconds = seconds_since(start);
    phases_close_range(&runner->instance.phases);
    nvtx_pop();
    return ok;
}

bool runner_verify(Runner *runner, const Reference *reference, Error *error) {
    nvtx_push("verify");
    bool ok = reference_check(reference, runner->runs++ % INPUT_SETS, &runner->instance.host.arrays,
                              error);
    nvtx_pop();
    return ok;
}

bool runner_run(Runner *runner, const Reference *reference, double *seconds, Error *error) {
    return runner_prepare(runner, error) && runner_time(runner, seconds, error) &&
           runner_verify(runner, reference, error);
}

bool runner_run_phases(Runner *runner, const Reference *reference, double *seconds,
                       double phase_s[LANE_COUNT], Error *error) {
    Phases *phases = &runner->instance.phases;
    bool ok = phases_start_timing(phases, error) && runner_run(runner, reference, seconds, error) &&
              phases_read(phases, phase_s, error);
    phases_stop_timing(phases, error);
    return ok && error->kind == ERROR_NONE;
}

bool reference_build(Reference *reference, const Job *job, Error *error) {
    if (!reference_open(reference, job, error) || job->pipeline->expect) {
        return error->kind == ERROR_NONE;
    }
    Job uncapped = *job; // The cap is on the strategies under test, not on their judge.
    uncapped.settings.device_memory = 0;
    Runner runner;
    Error why = {0};
    bool ok = runner_start(&runner, &uncapped, strategy_table[INDEX_OF_explicit_pageable],
                           "reference", &why);
    for (size_t set = 0; ok && set < INPUT_SETS; set++) {
        // A poison that no checked run has, so that an element the kernel leaves out is caught.
        double seconds = 0;
        ok = prepare_with(&runner, set, poison_for(SETUP_INPUTS), &why) &&
             runner_time(&runner, &seconds, &why);
        if (ok) {
            reference_adopt(reference, set, &runner.instance.host.arrays);
        }
    }
    runner_stop(&runner, &why);
    return why.kind == ERROR_NONE ||
           FAIL(error, why.kind, "no reference to check against, as explicit gave none: %s",
                why.text);
}
