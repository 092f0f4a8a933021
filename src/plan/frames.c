#include "plan/frames.h"

#include "base/clock.h"
#include "platform/process.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

typedef enum { LANDED, QUEUED_ON_GPU, WITH_A_WORKER } FlightState;

typedef struct Flight {
    Frame frame;
    FlightState state;
    Task task;
    bool has_run;
    uint64_t ticket; // Of the latest execution.
    Execution execution;
    _Alignas(max_align_t) char arguments[MEMSTRAT_MAX_ARGUMENT_SIZE];
    Error error;      // Of that execution, until somebody has been told.
    int64_t ended_ns; // By clock_now.
} Flight;

Job frame_job(const Job *job) {
    Job one = *job;
    size_t count = max_size(1, job->workload.in_flight);
    one.threads = max_size(1, job->threads / count);
    one.free_device_bytes /= count;
    one.settings.device_memory = divide_up(job->settings.device_memory, count);
    return one;
}

bool frames_open(Frames *frames, const Job *job, const Choice *chosen, bool with_spare,
                 Error *error) {
    size_t count = max_size(1, job->workload.in_flight);
    *frames = (Frames){.flights = calloc(count, sizeof(Flight))};
    bool ok = frames->flights || FAIL_NO_MEMORY(error);
    while (ok && frames->count < count) {
        ok = frame_open(&frames->flights[frames->count++].frame, job, chosen, with_spare, error);
    }
    if (ok) {
        frames->last = frames_instance(frames, 0);
        pool_prepare(1 + job->workload.in_flight * max_size(1, frames->last->tuning.threads));
    }
    return ok;
}

bool frames_allow_fallback(Frames *frames, double gpu_element_s, Error *error) {
    bool ok = true;
    for (size_t i = 0; ok && i < frames->count; i++) {
        // Frames that overlap each take that many times as long.
        ok = frame_allow_fallback(&frames->flights[i].frame, gpu_element_s * (double)frames->count,
                                  error);
    }
    return ok;
}

Instance *frames_instance(const Frames *frames, size_t index) {
    return &frames->flights[index % frames->count].frame.main;
}

static void run(Flight *flight) {
    frame_run(&flight->frame, &flight->execution, &flight->error);
    flight->ended_ns = clock_now();
    flight->has_run = true;
}

// In a process that has begun to exit, the work is left to whoever still waits for it.
static void run_in_background(void *context, size_t part, size_t parts) {
    (void)part, (void)parts;
    Flight *flight = context;
    if (process_enter(&(Error){0})) {
        flight->has_run = !gpu_adopt(flight->frame.main.job.gpu, &flight->error);
        if (!flight->has_run) {
            run(flight);
        }
        process_leave();
    }
}

static void land(Flight *flight) {
    if (flight->state == QUEUED_ON_GPU) {
        instance_finish(&flight->frame.main, &flight->execution, &flight->error);
        flight->ended_ns = clock_now();
    } else if (flight->state == WITH_A_WORKER) {
        task_finish(&flight->task);
        if (!flight->has_run) {
            run(flight);
        }
    }
    flight->state = LANDED;
}

void frames_settle(Frames *frames, const Arrays *host) {
    for (size_t i = 0; i < frames->count; i++) {
        Flight *flight = &frames->flights[i];
        if (flight->state != LANDED && (!host || arrays_conflict(host, &flight->execution.host))) {
            land(flight);
        }
    }
}

void frames_close(Frames *frames, Error *error) {
    frames_settle(frames, NULL);
    while (frames->count > 0) {
        frame_close(&frames->flights[--frames->count].frame, error);
    }
    free(frames->flights);
    *frames = (Frames){0};
}

// Memory that the caller has stopped passing may be freed, and its address given to another array.
// So what a frame remembers of a frozen constant holds only while every call passes that address.
static void note_frozen(Frames *frames, const Arrays *host) {
    bool same = true;
    for (size_t i = 0; i < host->shape->inputs; i++) {
        same &= !host->shape->arrays[i].frozen || frames->frozen[i] == host->data[i];
        frames->frozen[i] = host->data[i];
    }
    for (Flight *flight = frames->flights; !same && flight < frames->flights + frames->count;
         flight++) {
        land(flight);
        constants_forget(&flight->frame.main.queues.constants);
        constants_forget(&flight->frame.spare.queues.constants);
    }
}

void frames_forget_frozen(Frames *frames) {
    memset(frames->frozen, 0, sizeof frames->frozen);
}

// The others let go first, so that their pins do not overlap the new ones.
bool frames_bind(Frames *frames, const Arrays *host, Error *error) {
    frames_settle(frames, NULL);
    bool ok = !host || arrays_check(host, error);
    if (host) {
        note_frozen(frames, host);
    }
    for (size_t i = 1; ok && i < frames->count; i++) {
        ok = frame_bind(&frames->flights[i].frame, NULL, error);
    }
    for (size_t i = 0; ok && i < frames->count; i++) {
        ok = frame_bind(&frames->flights[i].frame, host, error);
    }
    return ok;
}

bool frames_refresh(Frames *frames, Error *error) {
    Arrays bound = frames->flights[0].frame.bound.host;
    return frames_bind(frames, bound.shape ? &bound : NULL, error);
}

bool frames_replace(Frames *frames, const Job *job, const Choice *chosen, Error *error) {
    frames_settle(frames, NULL);
    Arrays bound = frames->flights[0].frame.bound.host;
    bool is_bound = bound.shape != NULL;
    bound.shape = job->shape;
    Frames next;
    if (!frames_open(&next, job, chosen, true, error) ||
        (is_bound && !frames_bind(&next, &bound, error))) {
        frames_close(&next, error);
        return false;
    }
    next.issued = frames->issued;
    for (size_t i = 0; i < next.count; i++) {
        next.flights[i].ticket = frames->flights[i].ticket;
        next.flights[i].error = frames->flights[i].error;
    }
    // What closing fails at has no bearing on the new frames, unless the next call meets it too.
    frames_close(frames, &(Error){0});
    *frames = next;
    return true;
}

bool frames_execute(Frames *frames, const Arrays *host, uint64_t constants, Error *error) {
    Frame *frame = &frames->flights[0].frame;
    Execution execution;
    frames_settle(frames, NULL);
    note_frozen(frames, host);
    bool ok = frame_admit(frame, host, constants, &execution, error) &&
              frame_run(frame, &execution, error);
    frames->last = frame->last;
    return ok;
}

static bool collect(Flight *flight, Error *error) {
    land(flight);
    bool ok = error_pass_on(error, &flight->error);
    error_clear(&flight->error);
    return ok;
}

void frames_collect_all(Frames *frames, Error *error) {
    for (size_t i = 0; i < frames->count; i++) {
        collect(&frames->flights[i], error);
    }
}

bool frames_submit(Frames *frames, const Arrays *host, uint64_t constants, uint64_t *ticket,
                   Error *error) {
    Flight *flight = &frames->flights[frames->issued % frames->count];
    Frame *frame = &flight->frame;
    const Job *job = &frame->main.job;
    if (!collect(flight, error)) {
        return false;
    }
    Arrays own = *host;
    if (job->pipeline->argument_size > 0) {
        own.arguments = memcpy(flight->arguments, host->arguments, job->pipeline->argument_size);
    }
    if (!frame_admit(frame, &own, constants, &flight->execution, error)) {
        return false;
    }
    frames_settle(frames, host);
    note_frozen(frames, host);
    *ticket = flight->ticket = ++frames->issued;
    if (frame_can_start(frame, &flight->execution)) {
        frame->last = &frame->main;
        bool queued = instance_start(&frame->main, &flight->execution, &flight->error);
        flight->state = queued ? QUEUED_ON_GPU : LANDED;
    } else if (job->workload.in_flight > 0 && !job->pipeline->launches_from_caller) {
        flight->state = WITH_A_WORKER;
        flight->has_run = false;
        task_start(&flight->task, run_in_background, flight);
    } else {
        run(flight);
    }
    return true;
}

bool frames_wait(Frames *frames, uint64_t ticket, int64_t *ended_ns, Error *error) {
    if (ticket == 0 || ticket > frames->issued) {
        return FAIL(error, ERROR_USAGE, "this plan has given out no ticket %" PRIu64, ticket);
    }
    Flight *flight = &frames->flights[(ticket - 1) % frames->count];
    bool ok = flight->ticket != ticket || collect(flight, error);
    if (ok && flight->ticket == ticket) {
        frames->last = flight->frame.last;
    }
    if (ended_ns) {
        *ended_ns = flight->ended_ns;
    }
    return ok;
}

void frames_outlive_parent(Frames *frames) {
    for (Flight *flight = frames->flights; flight < frames->flights + frames->count; flight++) {
        if (flight->state != LANDED) {
            error_set(&flight->error, ERROR_FAILED,
                      "the process forked while this execution was in flight; it ends only in the "
                      "parent");
        }
        flight->state = LANDED;
        flight->frame.main.job.gpu = NULL;
        flight->frame.spare = (Instance){0};
        frames->last = flight->frame.last = &flight->frame.main;
    }
}
