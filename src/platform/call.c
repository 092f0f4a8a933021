#include "platform/call.h"

#include "platform/process.h"

#include <string.h>

static _Thread_local char last_error[sizeof((Error *)0)->text];

const char *memstrat_last_error(void) {
    return last_error;
}

const char *memstrat_version(void) {
    return MEMSTRAT_VERSION;
}

static memstrat_code conclude(const Error *error) {
    if (error->kind == ERROR_NONE) {
        return MEMSTRAT_SUCCESS;
    }
    memcpy(last_error, error->text, strlen(error->text) + 1);
    switch (error->kind) {
    case ERROR_USAGE:
        return MEMSTRAT_BAD_ARGUMENT;
    case ERROR_UNAVAILABLE:
        return MEMSTRAT_UNAVAILABLE;
    case ERROR_STICKY:
        return MEMSTRAT_CONTEXT_LOST;
    default:
        return MEMSTRAT_CALL_FAILED;
    }
}

bool call_begin(Call *call) {
    error_clear(&call->error);
    call->previous_device = -1;
    call->previous_mode = cudaStreamCaptureModeRelaxed;
    call->entered = process_enter(&call->error);
    return call->entered;
}

bool call_use_gpu(Call *call, const Gpu *gpu) {
    if (gpu_enter(gpu, &call->previous_device, &call->error) && gpu) {
        call_relax_capture(call);
    }
    return call->error.kind == ERROR_NONE;
}

void call_relax_capture(Call *call) {
    call->previous_mode = gpu_relax_capture(&call->error);
}

memstrat_code call_end(Call *call) {
    gpu_restore_capture_mode(call->previous_mode, &call->error);
    gpu_leave(call->previous_device, &call->error);
    if (call->entered) {
        process_leave();
    }
    return conclude(&call->error);
}
