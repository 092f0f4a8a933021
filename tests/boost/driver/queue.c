// Streams, events and graphs. Work runs on the thread that waits for it.
#include "boost/driver/state.h"

#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_CAPTURED = 64, MAX_STREAMS = 1024, POLLS_FOR_A_COPY = 2, POLLS_FOR_A_FUNCTION = 1000 };

struct CUevent_st {
    CUcontext context;
    uint64_t resets, id;
};

struct CUgraph_st {
    CUstreamCaptureMode mode;
    pthread_t thread;
    bool spoiled;
    size_t count;
    Work work[MAX_CAPTURED];
};

static Work *pending; // The newest is first.
static uint64_t last_id;
static struct CUstream_st streams[MAX_STREAMS];
static size_t stream_count;
static _Thread_local CUstream thread_streams[GPUS];
static _Thread_local CUstreamCaptureMode thread_mode;

CALL(StreamCreate, , 2000, A_CONTEXT, (CUstream * stream, unsigned flags), (stream, flags)) {
    if (stream_count == MAX_STREAMS) {
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    *stream = &streams[stream_count++];
    **stream = (struct CUstream_st){current, flags};
    return CUDA_SUCCESS;
}

CUstream find_stream(CUstream handle) {
    if (handle == CU_STREAM_PER_THREAD || (!handle && null_is_per_thread())) {
        CUstream *own = &thread_streams[current->device];
        if (!*own) {
            StreamCreate(own, 0);
        }
        return *own;
    }
    return !handle || handle == CU_STREAM_LEGACY ? &current->legacy : handle;
}

// Whether `stream` is the legacy one, and `other` a blocking one beside it.
static bool covers(CUstream stream, CUstream other) {
    return stream == &other->context->legacy && other->flags != CU_STREAM_NON_BLOCKING;
}

static bool follows(const Work *work, const Work *earlier) {
    return work->awaited == earlier->id || work->stream == earlier->stream ||
           covers(work->stream, earlier->stream) || covers(earlier->stream, work->stream);
}

static Work **find_work(uint64_t id) {
    Work **link = &pending;
    while (*link && (*link)->id != id) {
        link = &(*link)->next;
    }
    return link;
}

// Runs one thing that `work` needs, or `work` itself. Returns false if it stopped at a function.
static bool advance(Work *work, bool with_functions) {
    for (Work *earlier = work->next; earlier; earlier = earlier->next) {
        work = follows(work, earlier) ? earlier : work;
    }
    if (work->function && !with_functions) {
        return false;
    }
    if (work->running) {
        unlock();
        sched_yield();
        lock();
        return true;
    }
    if (work->function) {
        work->running = true;
        unlock();
        work->function(work->data);
        lock();
    }
    for (size_t row = 0; row < work->height; row++) {
        memmove(work->to + row * work->to_pitch, work->from + row * work->from_pitch, work->width);
    }
    *find_work(work->id) = work->next;
    free(work->snapshot);
    free(work);
    return true;
}

static void run_until(uint64_t id, bool with_functions) {
    while (*find_work(id) && advance(*find_work(id), with_functions)) {
    }
}

void finish(uint64_t id) {
    run_until(id, true);
}

void finish_context(CUcontext context) {
    for (const Work *work = pending; work;) {
        if (work->stream->context == context) {
            finish(work->id);
            work = pending;
        } else {
            work = work->next;
        }
    }
}

// Polling must end too. A host function may wait for the caller, so it is put off much longer.
static CUresult poll_work(Work *work) {
    if (work && ++work->polls >= POLLS_FOR_A_COPY) {
        uint64_t id = work->id;
        run_until(id, work->polls >= POLLS_FOR_A_FUNCTION);
        work = *find_work(id);
    }
    return work ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
}

uint64_t enqueue(CUstream stream, Work work) {
    CUgraph graph = stream->capture;
    if (graph) {
        graph->spoiled |= graph->count == MAX_CAPTURED;
        graph->work[graph->count++ % MAX_CAPTURED] = work;
        return 0;
    }
    work.next = pending;
    work.id = ++last_id;
    work.stream = stream;
    pending = malloc(sizeof work);
    *pending = work;
    return work.id;
}

CUresult check_unsafe_call(void) {
    for (CUstream stream = streams; stream < streams + stream_count; stream++) {
        CUgraph graph = stream->capture;
        if (!graph || graph->mode == CU_STREAM_CAPTURE_MODE_RELAXED ||
            thread_mode == CU_STREAM_CAPTURE_MODE_RELAXED) {
            continue;
        }
        if (pthread_equal(graph->thread, pthread_self()) ||
            (graph->mode == CU_STREAM_CAPTURE_MODE_GLOBAL && thread_mode == graph->mode)) {
            graph->spoiled = true;
            return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
        }
    }
    return CUDA_SUCCESS;
}

static CUgraph capture_beside(CUstream legacy) {
    for (CUstream stream = streams; stream < streams + stream_count; stream++) {
        if (stream->capture && covers(legacy, stream)) {
            return stream->capture;
        }
    }
    return NULL;
}

CUresult check_stream(CUstream stream) {
    CUgraph graph = capture_beside(stream);
    if (graph) {
        graph->spoiled = true;
    }
    return graph ? CUDA_ERROR_STREAM_CAPTURE_IMPLICIT : CUDA_SUCCESS;
}

static CUresult check_wait(CUstream stream) {
    if (stream->capture) {
        stream->capture->spoiled = true;
        return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    }
    CUresult refusal = check_stream(stream);
    return refusal ? refusal : check_unsafe_call();
}

// The legacy stream sees the work of blocking streams, but they do not see its work.
static Work *newest_work(CUstream stream) {
    Work *work = pending;
    while (work && work->stream != stream && !covers(stream, work->stream)) {
        work = work->next;
    }
    return work;
}

STREAM_CALL(StreamQuery, , _ptsz, 2000, (CUstream handle), (handle)) {
    CUstream stream = find_stream(handle);
    CUresult result = check_wait(stream);
    while (!result && newest_work(stream)) {
        result = poll_work(newest_work(stream));
    }
    return result;
}

STREAM_CALL(StreamSynchronize, , _ptsz, 2000, (CUstream handle), (handle)) {
    CUstream stream = find_stream(handle);
    CUresult refusal = check_wait(stream);
    while (!refusal && newest_work(stream)) {
        finish(newest_work(stream)->id);
    }
    return refusal;
}

STREAM_CALL(StreamGetCtx, , _ptsz, 9020, (CUstream stream, CUcontext *context), (stream, context)) {
    *context = find_stream(stream)->context;
    return CUDA_SUCCESS;
}

STREAM_CALL(StreamGetFlags, , _ptsz, 5050, (CUstream stream, unsigned *flags), (stream, flags)) {
    *flags = find_stream(stream)->flags;
    return CUDA_SUCCESS;
}

STREAM_CALL(LaunchHostFunc, , _ptsz, 10000, (CUstream stream, CUhostFn function, void *data),
            (stream, function, data)) {
    enqueue(find_stream(stream), (Work){.function = function, .data = data});
    return CUDA_SUCCESS;
}

// A reset frees the events of its context, so the real driver would use freed memory.
static CUevent living(CUevent event) {
    if (event->resets != event->context->resets) {
        fputs("libcuda: an event was used after the reset of its context\n", stderr);
        abort();
    }
    return event;
}

CALL(EventCreate, , 2000, A_CONTEXT, (CUevent * event, unsigned flags), (event, flags)) {
    (void)flags;
    *event = malloc(sizeof **event);
    **event = (struct CUevent_st){current, current->resets};
    return CUDA_SUCCESS;
}

CALL(EventDestroy, _v2, 4000, A_START, (CUevent event), (event)) {
    free(living(event));
    return CUDA_SUCCESS;
}

STREAM_CALL(EventRecord, , _ptsz, 2000, (CUevent event, CUstream handle), (event, handle)) {
    CUstream stream = find_stream(handle);
    if (living(event)->context != stream->context) {
        return CUDA_ERROR_INVALID_HANDLE;
    }
    CUresult refusal = check_stream(stream);
    event->id = refusal ? event->id : enqueue(stream, (Work){0});
    return refusal;
}

CALL(EventQuery, , 2000, A_START, (CUevent event), (event)) {
    CUresult refusal = check_unsafe_call();
    return refusal ? refusal : poll_work(*find_work(living(event)->id));
}

CALL(EventSynchronize, , 2000, A_START, (CUevent event), (event)) {
    CUresult refusal = check_unsafe_call();
    finish(refusal ? 0 : living(event)->id);
    return refusal;
}

STREAM_CALL(StreamWaitEvent, , _ptsz, 3020, (CUstream stream, CUevent event, unsigned flags),
            (stream, event, flags)) {
    (void)flags;
    enqueue(find_stream(stream), (Work){.awaited = living(event)->id});
    return CUDA_SUCCESS;
}

CALL(ThreadExchangeStreamCaptureMode, , 10010, A_START, (CUstreamCaptureMode * mode), (mode)) {
    CUstreamCaptureMode before = thread_mode;
    thread_mode = *mode;
    *mode = before;
    return CUDA_SUCCESS;
}

STREAM_CALL(StreamIsCapturing, , _ptsz, 10000, (CUstream handle, CUstreamCaptureStatus *status),
            (handle, status)) {
    CUstream stream = find_stream(handle);
    *status = stream->capture ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE;
    return capture_beside(stream) ? CUDA_ERROR_STREAM_CAPTURE_IMPLICIT : CUDA_SUCCESS;
}

STREAM_CALL(StreamBeginCapture, _v2, _ptsz, 10010, (CUstream stream, CUstreamCaptureMode mode),
            (stream, mode)) {
    CUgraph graph = calloc(1, sizeof *graph);
    graph->mode = mode;
    graph->thread = pthread_self();
    find_stream(stream)->capture = graph;
    return CUDA_SUCCESS;
}

STREAM_CALL(StreamEndCapture, , _ptsz, 10000, (CUstream handle, CUgraph *graph), (handle, graph)) {
    CUstream stream = find_stream(handle);
    *graph = stream->capture;
    stream->capture = NULL;
    if (*graph && (*graph)->spoiled) {
        free(*graph);
        *graph = NULL;
    }
    return *graph ? CUDA_SUCCESS : CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
}

CALL(GraphInstantiateWithFlags, , 11040, A_CONTEXT,
     (CUgraph * ready, CUgraph graph, unsigned long long flags), (ready, graph, flags)) {
    (void)flags;
    *ready = malloc(sizeof *graph);
    **ready = *graph;
    return CUDA_SUCCESS;
}

STREAM_CALL(GraphLaunch, , _ptsz, 10000, (CUgraph ready, CUstream stream), (ready, stream)) {
    for (size_t i = 0; i < ready->count; i++) {
        enqueue(find_stream(stream), ready->work[i]);
    }
    return CUDA_SUCCESS;
}

CALL(GraphDestroy, , 10000, A_START, (CUgraph graph), (graph)) {
    free(graph);
    return CUDA_SUCCESS;
}

CALL(GraphExecDestroy, , 10000, A_START, (CUgraph ready), (ready)) {
    return GraphDestroy(ready);
}
