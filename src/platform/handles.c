#include "platform/handles.h"

bool stream_create(cudaStream_t *stream, Error *error) {
    return CUDA_OK(error, cudaStreamCreateWithFlags(stream, cudaStreamNonBlocking));
}

void stream_destroy(cudaStream_t stream, Error *error) {
    if (stream) {
        CUDA_OK(error, cudaStreamSynchronize(stream));
        CUDA_OK(error, cudaStreamDestroy(stream));
    }
}

bool event_create(cudaEvent_t *event, unsigned flags, Error *error) {
    return CUDA_OK(error, cudaEventCreateWithFlags(event, flags));
}

void event_destroy(cudaEvent_t event, Error *error) {
    if (event) {
        CUDA_OK(error, cudaEventDestroy(event));
    }
}

bool event_seconds(cudaEvent_t start, cudaEvent_t end, double *seconds, Error *error) {
    float milliseconds = 0;
    bool ok = CUDA_OK(error, cudaEventSynchronize(end)) &&
              CUDA_OK(error, cudaEventElapsedTime(&milliseconds, start, end));
    *seconds = (double)milliseconds / 1e3;
    return ok;
}
