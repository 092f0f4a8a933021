// What every public function does first and last.
#pragma once

#include "memstrat/runtime.h"
#include "platform/device.h"

typedef struct {
    Error error;
    bool entered;
    int previous_device;
    enum cudaStreamCaptureMode previous_mode;
} Call;

// Keeps the process from exiting until call_end, which is called whatever is returned.
bool call_begin(Call *call);
// Makes the GPU current until then, and relaxes the capture mode. It may be NULL.
bool call_use_gpu(Call *call, const Gpu *gpu);
// Only the latter, for a call that frees what CUDA holds; see gpu_relax_capture.
void call_relax_capture(Call *call);
// Keeps the error's text for memstrat_last_error.
memstrat_code call_end(Call *call);
