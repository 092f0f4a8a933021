#include "measure/runner.h"

#include "base/clock.h"
#include "plan/catalogue.h"
#include "plan/planner.h"
#include "platform/handles.h"
#include "platform/system.h"

#include <math.h>
#include <stdlib.h>

// For page tables, thread stacks and the driver's own buffers.
#define HOST_RESERVE (32 * MIB)
#define BURST_BYTES (1536 * MIB)

static size_t burst_of(const Job *job) {
    size_t in_flight = job->workload.in_flight;
    return in_flight ? max_size(2 * in_flight, min_size(MAX_BURST, BURST_BYTES / job_bytes(job)))
                     : 1;
}

bool runner_check(Job *job, Choice *choice, bool tuned, size_t host_limit, Error *error) {
    const StrategyInfo *info = info_of(choice->strategy);
    if (job->gpu && !gpu_free_memory(job->gpu, &job->free_device_bytes, error)) {
        return false;
    }
    if (job->workload.in_flight && info->pins_in_place) {
        return FAIL(error, ERROR_UNAVAILABLE,
                    "it pins one set of buffers, and frames come in several; pin them all, and use "
                    "streams");
    }
    Job one = executor_job(job);
    if (!(tuned ? strategy_check(choice->strategy, &one, &choice->tuning, error)
                : choose_without_trials(choice->strategy, &one, choice, error))) {
        return false;
    }
    Needs needs = strategy_needs(choice->strategy, &one, &choice->tuning);
    // An integrated GPU's memory is the host's, where pages that migrate exist only once.
    bool shares = job->gpu && job->gpu->facts.integrated && !info->migrates;
    double bytes = (double)burst_of(job) *
                       (double)shape_bytes(job->shape, EVERY_ROLE, job->workload.elements) +
                   (double)max_size(1, job->workload.in_flight) *
                       (double)(needs.extra_host_bytes + (shares ? needs.device_bytes : 0));
    size_t available = host_limit ? host_limit : system_available_memory("");
    return has_room((size_t)fmin(bytes, (double)MAX_JOB_BYTES),
                    available - min_size(available, HOST_RESERVE), "host",
                    host_limit ? "each GPU's share is" : "available is", error);
}

Instance *runner_instance(const Runner *runner) {
    return executor_instance(&runner->executor, 0);
}

// The frames of a burst share their constants.
static bool allocate_hosts(Runner *runner, Error *error) {
    const Job *job = &runner->job;
    for (size_t i = 0; i < runner->burst; i++) {
        OwnedArrays *host = &runner->hosts[i];
        if (!arrays_allocate(host, job, i ? EVERY_ROLE & ~ROLE_CONSTANT : EVERY_ROLE,
                             runner->choice.strategy->allocate, error)) {
            return false;
        }
        host->arrays = arrays_taking(host->arrays, &runner->hosts[0].arrays, ROLE_CONSTANT);
        int64_t start = clock_now();
        for (size_t array = 0; array < job->shape->count; array++) {
            touch_pages(job->threads, host->buffers[array].data, host->buffers[array].bytes);
        }
        runner->first_touch_s += seconds_since(start);
    }
    return true;
}

static bool set_up(Runner *runner, Error *error) {
    const Job *job = &runner->job;
    int64_t start = clock_now();
    if (!allocate_hosts(runner, error)) {
        return false;
    }
    runner->setup_s = seconds_since(start);
    Filling filling = filling_for(runner->seed, SETUP_INPUTS);
    fill_constants(job, &runner->hosts[0].arrays, &filling);

    start = clock_now();
    Job one = executor_job(job);
    bool ok = executor_open(&runner->executor, &one, &runner->choice, false, error) &&
              executor_bind(&runner->executor, &runner->hosts[0].arrays, error);
    runner->setup_s += seconds_since(start);
    return ok;
}

bool runner_start(Runner *runner, const Job *job, uint64_t seed, const Choice *choice,
                  Error *error) {
    *runner = (Runner){.job = *job, .seed = seed, .choice = *choice, .burst = burst_of(job)};
    runner->choice.tuning.threads = threads_with_work(job, choice);
    runner->hosts = calloc(runner->burst, sizeof *runner->hosts);
    nvtx_push(info_of(choice->strategy)->name);
    nvtx_push("set-up");
    bool ok = runner->hosts ? set_up(runner, error) : FAIL_NO_MEMORY(error);
    nvtx_pop();
    return ok;
}

void runner_stop(Runner *runner, Error *error) {
    if (runner->burst == 0) {
        return;
    }
    executor_close(&runner->executor, error);
    for (size_t i = 0; runner->hosts && i < runner->burst; i++) {
        arrays_free(&runner->hosts[i], error);
    }
    free(runner->hosts);
    runner->hosts = NULL;
    nvtx_pop();
}

static size_t input_set_of(const Runner *runner, size_t frame) {
    return (runner->runs + frame) % INPUT_SETS;
}

// `poison` is NO_POISON for that of each frame's input set.
static bool prepare_with(Runner *runner, int poison, Error *error) {
    const Strategy *strategy = runner->choice.strategy;
    bool ok = true;
    nvtx_push("prepare");
    for (size_t i = 0; ok && i < runner->burst; i++) {
        Filling filling = filling_for(runner->seed, input_set_of(runner, i));
        filling.poison = poison == NO_POISON ? filling.poison : poison;
        Instance *instance = executor_instance(&runner->executor, i);
        ok = job_may_go_on(&runner->job, error) &&
             (!strategy->reset ||
              strategy->reset(instance, &runner->hosts[i].arrays, filling.poison, error));
        if (ok) {
            fill_arrays(&runner->job, &runner->hosts[i].arrays, &filling);
        }
    }
    nvtx_pop();
    return ok;
}

bool runner_prepare(Runner *runner, Error *error) {
    return prepare_with(runner, NO_POISON, error);
}

// A frame is submitted as soon as there is room for it.
static bool run_burst(Runner *runner, Error *error) {
    uint64_t tickets[MAX_BURST] = {0};
    int64_t submitted[MAX_BURST] = {0};
    size_t depth = runner->executor.depth;
    bool ok = true;
    for (size_t i = 0; ok && i < runner->burst + depth; i++) {
        int64_t ended = 0;
        if (i >= depth) {
            ok = executor_wait(&runner->executor, tickets[i - depth], &ended, error);
            runner->latency_s[i - depth] = (double)(ended - submitted[i - depth]) / 1e9;
        }
        if (ok && i < runner->burst) {
            submitted[i] = clock_now();
            ok =
                executor_submit(&runner->executor, &runner->hosts[i].arrays, 0, &tickets[i], error);
        }
    }
    return ok;
}

bool runner_time(Runner *runner, double *seconds, Error *error) {
    nvtx_push("run");
    int64_t start = clock_now();
    bool ok = runner->burst > 1
                  ? run_burst(runner, error)
                  : executor_run(&runner->executor, &runner->hosts[0].arrays, 0, error);
    *seconds = seconds_since(start) / (double)runner->burst;
    nvtx_pop();
    return ok;
}

bool runner_verify(Runner *runner, const Reference *reference, Error *error) {
    nvtx_push("verify");
    bool ok = true;
    for (size_t i = 0; ok && i < runner->burst; i++) {
        ok = reference_check(reference, input_set_of(runner, i), &runner->hosts[i].arrays, error);
    }
    runner->runs++;
    nvtx_pop();
    return ok;
}

bool runner_run(Runner *runner, const Reference *reference, double *seconds, Error *error) {
    return runner_prepare(runner, error) && runner_time(runner, seconds, error) &&
           runner_verify(runner, reference, error);
}

static double time_reading(const Runner *runner, const Arrays *host) {
    Copies outputs = arrays_copies(host, host, WRITTEN);
    int64_t start = clock_now();
    for (size_t i = 0; i < outputs.count; i++) {
        read_through(runner->job.threads, outputs.to[i], outputs.bytes[i], 64);
    }
    return seconds_since(start);
}

// With the pages where the run left them.
static double time_writing(const Runner *runner, const Arrays *host) {
    Filling filling = filling_for(runner->seed, SETUP_INPUTS);
    filling.poison = NO_POISON;
    int64_t start = clock_now();
    fill_arrays(&runner->job, host, &filling);
    return seconds_since(start);
}

bool runner_run_in_detail(Runner *runner, const Reference *reference, Details *details,
                          Error *error) {
    *details = (Details){NAN, {NAN, NAN, NAN}, NAN, NAN};
    Phases *phases = &runner_instance(runner)->phases;
    const Arrays *last = &runner->hosts[runner->burst - 1].arrays;
    bool in_phases = info_of(runner->choice.strategy)->serial && runner->burst == 1;
    bool ok = (!in_phases || phases_start_timing(phases, error)) && runner_prepare(runner, error) &&
              runner_time(runner, &details->run_s, error);
    if (ok) {
        details->host_read_s = time_reading(runner, last);
    }
    ok = ok && runner_verify(runner, reference, error) &&
         (!in_phases || phases_read(phases, details->phase_s, error));
    if (ok) {
        details->host_write_s = time_writing(runner, last);
    }
    phases_stop_timing(phases, error);
    return ok && error->kind == ERROR_NONE;
}

static bool learn_from_explicit(Reference *reference, Job job, Error *error) {
    job.settings.device_memory = 0; // The cap is on the strategies under test, not on their judge.
    job.workload.in_flight = 0;
    Choice choice = {strategy_table[STRATEGY_EXPLICIT]};
    if (!runner_check(&job, &choice, false, 0, error)) {
        return false;
    }
    Runner runner;
    bool ok = runner_start(&runner, &job, reference->seed, &choice, error);
    for (; ok && runner.runs < INPUT_SETS; runner.runs++) {
        // A poison that no checked run has, so that an element the kernel leaves out is caught.
        double seconds = 0;
        ok = prepare_with(&runner, POISON, error) && runner_time(&runner, &seconds, error);
        if (ok) {
            reference_adopt(reference, runner.runs, &runner.hosts[0].arrays);
        }
        for (size_t trial = 0; ok && trial < reference->sums.trials[runner.runs]; trial++) {
            sums_fill(&job, &runner.hosts[0].arrays, reference->seed, runner.runs, trial);
            ok = job_may_go_on(&job, error) && runner_time(&runner, &seconds, error);
            sums_note(&reference->sums, runner.runs, &runner.hosts[0].arrays);
        }
    }
    runner_stop(&runner, error);
    return error->kind == ERROR_NONE;
}

bool host_turns_leave_no_trace(const Reference *reference, Error *error) {
    Job job = reference->job;
    job.settings.device_memory = 0;
    job.workload.in_flight = job.workload.host_every = 0;
    Choice choice = {strategy_table[STRATEGY_EXPLICIT]};
    Runner runner = {0};
    double seconds = 0;
    bool same = runner_check(&job, &choice, false, 0, error) &&
                runner_start(&runner, &job, reference->seed, &choice, error) &&
                runner_run(&runner, reference, &seconds, error);
    if (error->kind == ERROR_WRONG) {
        error_clear(error);
    }
    runner_stop(&runner, error);
    return same;
}

bool reference_build(Reference *reference, const Job *job, uint64_t seed, Error *error) {
    if (!reference_open(reference, job, seed, error) || job->pipeline->expect) {
        return error->kind == ERROR_NONE;
    }
    Error why = {0};
    return (job->gpu ? learn_from_explicit(reference, *job, &why)
                     : job_has_host_function(job, &why)) ||
           FAIL(error, why.kind,
                "there is no reference to check against, as explicit gave none: %s", why.text);
}
