#include "runtime/frames.h"

#include "base/clock.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

Job frame_job(const Job *job) {
    Job one = *job;
    size_t count = max_size(1, job->workload.in_flight);
    one.threads = max_size(1, job->threads / count);
    one.free_device_bytes /= count;
    one.settings.device_memory = divide_up(job->settings.device_memory, count);
    return one;
}

static void set_busy(Carrier *carrier, bool busy) {
    pthread_mutex_lock(&carrier->lock);
    carrier->busy = busy;
    pthread_cond_broadcast(&carrier->changed);
    pthread_mutex_unlock(&carrier->lock);
}

static void await_busy(Carrier *carrier, bool busy) {
    pthread_mutex_lock(&carrier->lock);
    while (carrier->busy != busy) {
        pthread_cond_wait(&carrier->changed, &carrier->lock);
    }
    pthread_mutex_unlock(&carrier->lock);
}

static void *carry(void *context) {
    Carrier *carrier = context;
    const Job *job = &carrier->plan.main.job;
    if (job->gpu) {
        CUDA_OK(&carrier->error, cudaSetDevice((int)job->gpu->facts.index));
    }
    if (carrier->plan.main.tuning.threads > 1 || carrier->plan.spare.tuning.threads > 1) {
        workers_prepare(job->threads);
    }
    for (;;) {
        set_busy(carrier, false);
        await_busy(carrier, true);
        if (carrier->closing) {
            return NULL;
        }
        plan_run(&carrier->plan, &carrier->buffers, &carrier->error);
        carrier->ended_ns = clock_now();
    }
}

static bool start(Carrier *carrier, Error *error) {
    carrier->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    carrier->changed = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    carrier->busy = true;
    int code = pthread_create(&carrier->thread, NULL, carry, carrier);
    if (code != 0) {
        return FAIL(error, ERROR_UNAVAILABLE, "could not start a thread: %s", strerror(code));
    }
    carrier->started = true;
    await_busy(carrier, false);
    return error_pass_on(error, &carrier->error);
}

bool frames_open(Frames *frames, const Job *job, const Choice *chosen, bool with_spare,
                 Error *error) {
    size_t count = max_size(1, job->workload.in_flight);
    *frames = (Frames){.carriers = calloc(count, sizeof(Carrier))};
    bool ok = frames->carriers || FAIL_NO_MEMORY(error);
    while (ok && frames->count < count) {
        Carrier *carrier = &frames->carriers[frames->count++];
        ok = plan_open(&carrier->plan, job, chosen, with_spare, error) &&
             (job->workload.in_flight == 0 || start(carrier, error));
    }
    return ok;
}

static void settle(Carrier *carrier) {
    if (carrier->queued) {
        instance_finish(&carrier->plan.main, &carrier->buffers, &carrier->error);
        carrier->ended_ns = clock_now();
        carrier->queued = false;
    } else if (carrier->started) {
        await_busy(carrier, false);
    }
}

void frames_settle(Frames *frames) {
    for (size_t i = 0; i < frames->count; i++) {
        settle(&frames->carriers[i]);
    }
}

// In reverse, as the first plan holds the pins of buffers that the others are bound to.
void frames_close(Frames *frames, Error *error) {
    frames_settle(frames);
    while (frames->count > 0) {
        Carrier *carrier = &frames->carriers[--frames->count];
        if (carrier->started) {
            carrier->closing = true;
            set_busy(carrier, true);
            pthread_join(carrier->thread, NULL);
        }
        plan_close(&carrier->plan, error);
    }
    free(frames->carriers);
    frames->carriers = NULL;
}

static bool collect(Carrier *carrier, Error *error) {
    settle(carrier);
    bool ok = error_pass_on(error, &carrier->error);
    error_clear(&carrier->error);
    return ok;
}

bool frames_submit(Frames *frames, const Arrays *host, uint64_t *ticket, Error *error) {
    Carrier *carrier = &frames->carriers[frames->issued % frames->count];
    if (!collect(carrier, error) || !plan_admit(&carrier->plan, host, &carrier->buffers, error)) {
        return false;
    }
    *ticket = carrier->ticket = ++frames->issued;
    if (plan_can_start(&carrier->plan, &carrier->buffers)) {
        carrier->plan.last = &carrier->plan.main;
        carrier->queued = instance_start(&carrier->plan.main, &carrier->buffers, &carrier->error);
    } else if (carrier->started) {
        set_busy(carrier, true);
    } else {
        plan_run(&carrier->plan, &carrier->buffers, &carrier->error);
    }
    return true;
}

bool frames_wait(Frames *frames, uint64_t ticket, int64_t *ended_ns, Error *error) {
    if (ticket == 0 || ticket > frames->issued) {
        return FAIL(error, ERROR_USAGE, "this plan has given out no ticket %" PRIu64, ticket);
    }
    Carrier *carrier = &frames->carriers[(ticket - 1) % frames->count];
    bool ok = carrier->ticket != ticket || collect(carrier, error);
    if (ended_ns) {
        *ended_ns = carrier->ended_ns;
    }
    return ok;
}
