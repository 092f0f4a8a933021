#include "staging/copy_queue.h"

#include "base/clock.h"
#include "base/thresholds.h"
#include "platform/handles.h"
#include "platform/process.h"
#include "platform/tasks.h"
#include "staging/drop_in.h"

#include <pthread.h>
#include <stdlib.h>

struct Move {
    void *device;
    Strided host;
    struct Direction *direction;
    cudaEvent_t event; // What it follows, and afterwards its own end.
    bool done;
    Error error;
    Move *next;
};

typedef struct Direction {
    Feed *feed;
    enum cudaMemcpyKind kind;
    cudaStream_t stream;
    Move *moves;  // The oldest first.
    size_t bytes; // Of all that it was given.
    bool working;
    bool has_task;
    Task task;
} Direction;

struct Feed {
    Gpu gpu; // Only its index.
    unsigned generation;
    pthread_mutex_t lock; // Of the lists, and of `done`, `bytes`, `working` and `closing`.
    pthread_cond_t moved;
    bool closing;
    Direction directions[2];
};

// While the driver waits inside a copy of its own, it holds up the caller's launches. So a copy
// that it may get is waited for here.
static bool carry_out(const Direction *direction, Move *move, double share, Error *error) {
    return gpu_adopt(&direction->feed->gpu, error) &&
           (move->host.bytes >= COPY_BY_DRIVER ||
            CUDA_OK(error, cudaEventSynchronize(move->event))) &&
           CUDA_OK(error, cudaStreamWaitEvent(direction->stream, move->event, 0)) &&
           transfer(move->device, &move->host, direction->kind, direction->stream, share, error) &&
           CUDA_OK(error, cudaEventRecord(move->event, direction->stream));
}

static Move *next_move(const Direction *direction) {
    Move *move = direction->feed->closing ? NULL : direction->moves;
    while (move && move->done) {
        move = move->next;
    }
    return move;
}

// The two directions divide the threads as they do the bytes.
static void work_through(void *context, size_t part, size_t parts) {
    (void)part, (void)parts;
    Direction *direction = context;
    Feed *feed = direction->feed;
    pthread_mutex_lock(&feed->lock);
    for (Move *move = NULL; (move = next_move(direction));) {
        size_t both = feed->directions[0].bytes + feed->directions[1].bytes;
        double share = THREADS_FOR_A_FEED * (double)direction->bytes / (double)max_size(1, both);
        pthread_mutex_unlock(&feed->lock);
        if (process_enter(&move->error)) {
            // Without a worker this is the caller's thread.
            enum cudaStreamCaptureMode before = gpu_relax_capture(&move->error);
            carry_out(direction, move, share, &move->error);
            gpu_restore_capture_mode(before, &move->error);
            process_leave();
        }
        pthread_mutex_lock(&feed->lock);
        move->done = true;
        pthread_cond_signal(&feed->moved);
    }
    direction->working = false;
    pthread_mutex_unlock(&feed->lock);
}

static void end_task(Direction *direction) {
    if (direction->has_task) {
        task_finish(&direction->task);
    }
    direction->has_task = false;
}

Feed *feed_open(int device, Error *error) {
    Feed *feed = calloc(1, sizeof *feed);
    if (!feed) {
        (void)FAIL_NO_MEMORY(error);
        return NULL;
    }
    feed->generation = process_generation();
    feed->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    feed->moved = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    feed->gpu.facts.index = (size_t)device;
    int previous = -1;
    bool ok = gpu_note_use(error) && gpu_enter(&feed->gpu, &previous, error);
    for (size_t i = 0; i < COUNT_OF(feed->directions); i++) {
        feed->directions[i].feed = feed;
        feed->directions[i].kind = i ? cudaMemcpyDeviceToHost : cudaMemcpyHostToDevice;
        ok = ok && stream_create(&feed->directions[i].stream, error);
    }
    gpu_leave(previous, error);
    if (error->kind != ERROR_NONE) {
        feed_close(feed, error);
        return NULL;
    }
    pool_prepare(pool_survey() + 1);
    return feed;
}

static void forget(Move *move, Error *error) {
    Direction *direction = move->direction;
    pthread_mutex_lock(&direction->feed->lock);
    Move **link = &direction->moves;
    while (*link != move) {
        link = &(*link)->next;
    }
    *link = move->next;
    pthread_mutex_unlock(&direction->feed->lock);
    event_destroy(move->event, error);
    free(move);
}

// What a forked child cannot give back to CUDA stays until it exits.
void feed_close(Feed *feed, Error *error) {
    if (feed->generation != process_generation()) {
        return;
    }
    pthread_mutex_lock(&feed->lock);
    feed->closing = true;
    pthread_mutex_unlock(&feed->lock);
    for (size_t i = 0; i < COUNT_OF(feed->directions); i++) {
        Direction *direction = &feed->directions[i];
        end_task(direction);
        stream_destroy(direction->stream, error);
        while (direction->moves) {
            forget(direction->moves, error);
        }
    }
    free(feed);
}

Move *feed_start(Feed *feed, void *device, const Strided *host, enum cudaMemcpyKind kind,
                 cudaStream_t stream, Error *error) {
    Direction *direction = &feed->directions[kind == cudaMemcpyDeviceToHost];
    Move *move = malloc(sizeof *move);
    if (!move) {
        (void)FAIL_NO_MEMORY(error);
        return NULL;
    }
    *move = (Move){device, *host, direction};
    int previous = -1;
    (void)(gpu_enter(&feed->gpu, &previous, error) &&
           event_create(&move->event, cudaEventDisableTiming, error) &&
           CUDA_OK(error, cudaEventRecord(move->event, stream)));
    gpu_leave(previous, error);
    if (error->kind != ERROR_NONE) {
        event_destroy(move->event, error);
        free(move);
        return NULL;
    }
    pthread_mutex_lock(&feed->lock);
    Move **link = &direction->moves;
    while (*link) {
        link = &(*link)->next;
    }
    *link = move;
    direction->bytes += host->bytes;
    bool was_working = direction->working;
    direction->working = true;
    pthread_mutex_unlock(&feed->lock);
    if (!was_working) {
        end_task(direction);
        task_start(&direction->task, work_through, direction);
        direction->has_task = true;
    }
    return move;
}

bool feed_await(Feed *feed, const Move *move, double seconds) {
    if (feed->generation != process_generation()) {
        return true; // For feed_finish to refuse.
    }
    if (move->direction->has_task && !task_has_workers(&move->direction->task)) {
        end_task(move->direction);
    }
    int64_t end = clock_now() + (int64_t)(seconds * 1e9);
    const struct timespec deadline = {end / 1000000000, end % 1000000000};
    pthread_mutex_lock(&feed->lock);
    while (!move->done &&
           pthread_cond_clockwait(&feed->moved, &feed->lock, CLOCK_MONOTONIC, &deadline) == 0) {
    }
    bool done = move->done;
    pthread_mutex_unlock(&feed->lock);
    return done;
}

bool feed_finish(Move *move, cudaStream_t stream, Error *error) {
    if (!gpu_check_fork(error)) {
        return false;
    }
    (void)(error_pass_on(error, &move->error) &&
           CUDA_OK(error, cudaStreamWaitEvent(stream, move->event, 0)));
    forget(move, error);
    return error->kind == ERROR_NONE;
}
