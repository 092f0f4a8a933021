#include "measure/case.h"

#include "base/description.h"
#include "measure/pcie.h"
#include "measure/sampler.h"
#include "plan/catalogue.h"
#include "platform/system.h"
#include "results/metrics.h"
#include "verify/audit.h"
#include "verify/findings.h"
#include "verify/reference.h"

typedef struct {
    const Request *request;
    Machine *machine;
    Job job;
    Progress progress;
    Arena *memory;
    Case *one;
    Reference reference;
    Sampler samplers[STRATEGY_COUNT]; // One for each of the case's results.
    PcieSamples pcie;
    Error pcie_error;
    Shape whole; // The job's shape, if its kernel turns out to need whole arrays.
} Measuring;

static void announce(Measuring *measuring, const char *strategy) {
    const Request *request = measuring->request;
    measuring->progress.strategy = strategy;
    if (request->on_progress) {
        request->on_progress(request->context, &measuring->progress);
    }
}

// Beside other GPUs a strategy keeps its tuning, but has fewer threads.
static void repeat_tuning(Sampler *sampler, const Result *alone) {
    if (!alone) {
        sampler_give_up(sampler, &(Error){ERROR_UNAVAILABLE, "it did not run alone"});
        return;
    }
    Tuning tuning = alone->tuning;
    tuning.threads = min_size(tuning.threads, sampler->job.threads);
    sampler->job.settings.tuning = tuning;
    sampler->job.free_device_bytes = SIZE_MAX;
    sampler->choice.tuning = strategy_fit(sampler->choice.strategy, &sampler->job, tuning);
    sampler->tuned = true;
}

static bool enlist(Measuring *measuring, const Case *alone, Error *error) {
    Case *one = measuring->one;
    one->results = arena_allocate(measuring->memory, STRATEGY_COUNT, sizeof(Result));
    one->rounds = arena_allocate(measuring->memory, measuring->progress.rounds, sizeof(Round));
    if (!one->results || !one->rounds) {
        return FAIL_NO_MEMORY(error);
    }
    for (size_t i = 0; i < STRATEGY_COUNT; i++) {
        if (!measuring->request->strategies[i]) {
            continue;
        }
        Result *result = &one->results[one->result_count];
        Sampler *sampler = &measuring->samplers[one->result_count++];
        *result = result_unmeasured(strategy_list[i].name, STATUS_OK, NULL);
        *sampler = (Sampler){
            .request = measuring->request,
            .reference = &measuring->reference,
            .memory = measuring->memory,
            .info = &strategy_list[i],
            .choice = {strategy_table[i]},
            .job = measuring->job,
            .result = result,
        };
        sampler->job.gpu = strategy_list[i].processor == ON_CPU ? NULL : sampler->job.gpu;
        if (alone) {
            repeat_tuning(sampler, case_measured(alone, result->strategy));
        }
    }
    return true;
}

// Most errors end one strategy, or the timing of PCIe. These two end everything.
static bool survives(const Error *cause, const char *who, Error *error) {
    if (cause->kind == ERROR_STICKY) {
        return FAIL(error, ERROR_STICKY, "the CUDA context was lost in %s: %s", who, cause->text);
    }
    return cause->kind != ERROR_STOPPED || FAIL(error, ERROR_STOPPED, "%s", cause->text);
}

static bool times_pcie(const Measuring *measuring) {
    return measuring->job.gpu && !measuring->request->member.barrier;
}

static bool take_pcie_times(Measuring *measuring, Error *error) {
    Machine *machine = measuring->machine;
    Error *cause = &measuring->pcie_error;
    if (!times_pcie(measuring) || cause->kind != ERROR_NONE) {
        return true;
    }
    announce(measuring, NULL);
    if (machine->probed ||
        pcie_probe_peaks(&measuring->job, &machine->monitor, &machine->peaks, cause)) {
        machine->probed = true;
        pcie_sample(&measuring->job, measuring->request, &measuring->pcie, cause);
    }
    monitor_look(&machine->monitor);
    return survives(cause, "measuring the floor", error);
}

// Beside other GPUs, the readings would only disturb each other.
static bool take_readings(Measuring *measuring, Error *error) {
    size_t earlier = measuring->pcie.count;
    if (!take_pcie_times(measuring, error)) {
        return false;
    }
    if (!measuring->request->member.barrier) {
        Case *one = measuring->one;
        one->rounds[one->round_count++] =
            (Round){host_speed_now(&measuring->machine->host_speed, &measuring->job),
                    pcie_duplex_since(&measuring->pcie, earlier)};
    }
    return true;
}

static bool can_take_the_job(const Sampler *sampler) {
    const Strategy *strategy = sampler->choice.strategy;
    Job roomy = sampler->job;
    roomy.free_device_bytes = SIZE_MAX;
    return !strategy->check || strategy->check(&roomy, &(Error){0});
}

static void measure_whole(Measuring *measuring, const char *why) {
    measuring->whole = *measuring->job.shape;
    measuring->whole.uncut = true;
    measuring->job.shape = &measuring->whole;
    measuring->one->uncut_reason = arena_string(measuring->memory, why);
    for (size_t i = 0; i < measuring->one->result_count; i++) {
        Sampler *sampler = &measuring->samplers[i];
        bool could = can_take_the_job(sampler);
        sampler->job.shape = &measuring->whole;
        if (could && !can_take_the_job(sampler)) {
            sampler_give_up(sampler, &(Error){ERROR_UNAVAILABLE,
                                              "cutting the arrays changes this kernel's result"});
        }
    }
}

// A kernel that breaks its roles gets one reason, which all the strategies that it concerns share.
static bool take_audit(Measuring *measuring, const Case *alone, Error *error) {
    FirstTry tried = {0};
    Error why = {0};
    if (alone && alone->uncut_reason) {
        measure_whole(measuring, alone->uncut_reason);
    }
    if (times_pcie(measuring) &&
        !try_kernel(&measuring->job, measuring->request->seed, &tried, &why) &&
        why.kind != ERROR_UNAVAILABLE) {
        error_pass_on(&measuring->pcie_error, &why);
    }
    bool found = tried.finding.kind != ERROR_NONE;
    if (found && tried.only_when_cut && !is_python_function(&measuring->job) &&
        asks_for_checks(measuring->job.pipeline)) {
        measure_whole(measuring, tried.finding.text);
        found = false;
    }
    for (size_t i = 0; found && i < measuring->one->result_count; i++) {
        Sampler *sampler = &measuring->samplers[i];
        if (sampler->job.gpu && (sampler->info->cuts || !tried.only_when_cut) &&
            can_take_the_job(sampler)) {
            sampler_give_up(sampler, &tried.finding);
        }
    }
    return survives(&why, "a first try of the kernel", error);
}

static bool take_turns(Measuring *measuring, bool tracing, Error *error) {
    const Progress *progress = &measuring->progress;
    for (size_t i = 0; i < measuring->one->result_count; i++) {
        Sampler *sampler = &measuring->samplers[i];
        Error cause = {0};
        if (sampler->result->status != STATUS_OK || (tracing && !sampler->job.gpu)) {
            continue;
        }
        announce(measuring, sampler->info->name);
        sampler->moment =
            (((progress->case_index + 1) * MAX_ROUNDS + progress->round) * STRATEGY_COUNT + i)
            << 24;
        barrier_wait(&measuring->request->member, sampler->moment);
        if (!(tracing ? sampler_take_trace : sampler_take_round)(sampler, &cause)) {
            sampler_give_up(sampler, &cause);
        }
        if (!survives(&cause, sampler->info->name, error)) {
            return false;
        }
    }
    return true;
}

// Taking turns spreads each strategy's samples over the whole case, so that a busy moment of the
// machine or an unlucky allocation touches a part of them only. Tracing comes last, because a
// tracer that has been loaded can slow what follows.
static bool take_rounds(Measuring *measuring, Error *error) {
    Progress *progress = &measuring->progress;
    for (progress->round = 0; progress->round < progress->rounds; progress->round++) {
        if (!take_readings(measuring, error) || !take_turns(measuring, false, error)) {
            return false;
        }
    }
    progress->round--;
    return !measuring->request->trace || take_turns(measuring, true, error);
}

static void give_up_unmeasured(Measuring *measuring, const Error *cause) {
    for (size_t i = 0; i < measuring->one->result_count; i++) {
        const Result *result = measuring->samplers[i].result;
        if (result->status == STATUS_OK && result->sample_count == 0) {
            sampler_give_up(&measuring->samplers[i], cause);
        }
    }
}

// Before anything is allocated, as no strategy can do with less.
static bool fits_the_host(const Job *job, size_t limit, Error *error) {
    return has_room(shape_bytes(job->shape, EVERY_ROLE, job->workload.elements),
                    limit ? limit : system_available_memory(""), "host",
                    limit ? "each GPU's share is" : "available is", error);
}

// A kernel file's turn is made up, so nobody has seen to it that the result shows it.
static bool check_host_turns(Measuring *measuring, Error *error) {
    const Job *job = &measuring->job;
    if (job_has_host_turns(job) && !job->pipeline->expect && speaks_in_pragmas(job) &&
        host_turns_leave_no_trace(&measuring->reference, error)) {
        measuring->one->warning =
            "the result is the same without the host's turns, so the check proved nothing about "
            "their copies; give the host a larger share, or leave fewer steps after its last turn";
    }
    return error->kind == ERROR_NONE;
}

bool measure_case(const Request *request, Machine *machine, Progress progress, const Case *alone,
                  Arena *memory, Case *one, Error *error) {
    progress.rounds = sampling_rounds(&request->sampling);
    Measuring measuring = {request, machine, machine->job, progress, memory, one};
    Job *job = &measuring.job;
    job->workload = one->workload = alone ? alone->workload : one->workload;
    job->settings = one->settings;
    job->binds = one->workload.in_flight == 0;
    announce(&measuring, NULL);

    Error groundwork = {0};
    if (fits_the_host(job, request->member.host_bytes, &groundwork) && job->workload.balanced &&
        !alone && balance_work(job, request->seed, &one->workload.work, &groundwork)) {
        job->workload = one->workload;
    }
    if (!enlist(&measuring, alone, error)) {
        return false;
    }
    if (groundwork.kind == ERROR_NONE &&
        reference_build(&measuring.reference, job, request->seed, &groundwork) &&
        reference_is_as_expected(&measuring.reference, &groundwork) &&
        check_host_turns(&measuring, &groundwork)) {
        if (is_python_function(job)) {
            fit_tolerances(request->own, &measuring.reference.outputs[0].arrays, &machine->shape);
        }
        one->output = summarise_output(&measuring.reference, memory);
        const char *blank = warn_of_blank_result(&measuring.reference, memory);
        one->warning = blank ? blank : one->warning;
        (void)(take_audit(&measuring, alone, error) && take_rounds(&measuring, error));
        give_up_unmeasured(&measuring,
                           &(Error){ERROR_UNAVAILABLE, "not run: the CUDA context was lost"});
    } else {
        give_up_unmeasured(&measuring, &groundwork);
        survives(&groundwork, "preparing the case", error);
    }
    reference_close(&measuring.reference);
    one->link = pcie_times_from(&measuring.pcie, &machine->peaks, &one->workload);
    if (measuring.pcie_error.kind != ERROR_NONE && measuring.pcie_error.kind != ERROR_UNAVAILABLE) {
        one->link.error = arena_string(memory, measuring.pcie_error.text);
    }
    return error->kind == ERROR_NONE;
}
