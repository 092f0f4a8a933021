#include "platform/cuda_check.h"

#include <string.h>

enum { OUR_OWN_CODE = 9999 }; // Above all of CUDA's errors.

static _Thread_local Error our_own_error;

int cuda_code_for(const Error *why) {
    our_own_error = *why;
    return OUR_OWN_CODE;
}

// Codes after which every call in the process fails. Numbers, as CUDA 12 lacks some of the names.
static bool is_sticky(int code) {
    return code == 214 || code == 226 || code == 700 || code == 702 || code == 710 ||
           (code >= 714 && code <= 719) || code == 721 || code == 810 || code == 911;
}

// The cause and the fix, for codes which mean that this program cannot use this GPU at all.
static const char *remedy(cudaError_t code) {
    int driver = 0;
    switch (code) {
    case cudaErrorInsufficientDriver:
        // The runtime gives this same code when there is no driver at all.
        if (cudaDriverGetVersion(&driver) != cudaSuccess || driver == 0) {
            return "no NVIDIA driver is installed; install one, or start the container with "
                   "--gpus all";
        }
        // fall through
    case cudaErrorCallRequiresNewerDriver:
    case cudaErrorUnsupportedPtxVersion:
        return "the NVIDIA driver is too old for this build; update it (CUDA 12 needs 525, CUDA 13 "
               "needs 580) or build with an older toolkit";
    case cudaErrorStubLibrary:
        return "no NVIDIA driver was loaded, only the toolkit's stub; take the stubs folder out of "
               "LD_LIBRARY_PATH";
    case cudaErrorSystemDriverMismatch:
        return "the driver's library and its kernel module differ in version; reboot, or reinstall "
               "the driver";
    case cudaErrorNoDevice:
        return "the driver finds no CUDA device; check nvidia-smi and CUDA_VISIBLE_DEVICES";
    case cudaErrorDevicesUnavailable:
        return "the GPU is held by another process; wait for it, or pick another device";
    case cudaErrorNoKernelImageForDevice:
        return "this build has no code for the GPU's architecture; rebuild with "
               "-DCMAKE_CUDA_ARCHITECTURES=native (GPUs before Turing need CUDA 12)";
    case cudaErrorSystemNotReady:
        return "the system is not ready for CUDA; on a machine with NVSwitch, start "
               "nvidia-fabricmanager of the driver's own version";
    case cudaErrorCompatNotSupportedOnDevice:
        return "the forward-compatibility driver does not support this GPU; take the cuda-compat "
               "folder out of LD_LIBRARY_PATH, or update the driver";
    case cudaErrorInitializationError:
        return "CUDA could not start; do not fork after using it, and check that the driver is "
               "loaded (nvidia-smi)";
    case cudaErrorDeviceNotLicensed:
        return "this virtual GPU has no licence; check nvidia-gridd and the licence server";
    case cudaErrorJitCompilerNotFound:
        return "the driver's PTX compiler is missing; reinstall the driver, or rebuild with "
               "-DCMAKE_CUDA_ARCHITECTURES=native";
    case cudaErrorMpsConnectionFailed:
    case cudaErrorMpsRpcFailure:
    case cudaErrorMpsServerNotReady:
    case cudaErrorMpsMaxClientsReached:
    case cudaErrorMpsMaxConnectionsReached:
        return "the multi-process service (MPS) turned this process away; check its daemon and "
               "CUDA_MPS_PIPE_DIRECTORY, or wait for its other clients";
    default:
        return NULL;
    }
}

// At start-up any code means that the GPU cannot be used, though elsewhere it is a failure.
static const char *startup_remedy(cudaError_t code) {
    switch (code) {
    case cudaErrorMemoryAllocation:
        return "there is no memory for a CUDA context; free some of the GPU's, or raise ulimit -v";
    case cudaErrorECCUncorrectable:
        return "the GPU has an uncorrectable memory error; have it reset, or pick another device";
    case cudaErrorOperatingSystem:
    case cudaErrorNotPermitted:
        return "the system denied access to the GPU; check the permissions of /dev/nvidia* and the "
               "container's settings";
    case cudaErrorInvalidDevice:
        return "the list of visible GPUs is wrong; check CUDA_VISIBLE_DEVICES for repeated or "
               "unknown entries";
    default:
        return "CUDA could not start; check nvidia-smi and dmesg, and reload the nvidia_uvm module "
               "or reboot";
    }
}

bool cuda_started(Error *error, cudaError_t code, const char *call) {
    if (code == cudaSuccess) {
        return true;
    }
    const char *fix = remedy(code);
    (void)cudaGetLastError();
    return FAIL(error, ERROR_UNAVAILABLE, "%s (%s: %s)", fix ? fix : startup_remedy(code), call,
                cudaGetErrorName(code));
}

void cuda_report(Error *error, cudaError_t code, const char *call, const char *place) {
    int length = (int)strcspn(call, "(");
    const char *fix = remedy(code);
    if ((int)code == OUR_OWN_CODE && our_own_error.kind != ERROR_NONE) {
        error_set(error, ERROR_FAILED, "%.*s failed: %s", length, call, our_own_error.text);
        error_clear(&our_own_error);
    } else if (fix) {
        error_set(error, ERROR_UNAVAILABLE, "%s (%.*s at %s: %s)", fix, length, call, place,
                  cudaGetErrorName(code));
    } else {
        error_set(error, is_sticky((int)code) ? ERROR_STICKY : ERROR_FAILED,
                  "%.*s failed: %s (%s) at %s", length, call, cudaGetErrorName(code),
                  cudaGetErrorString(code), place);
    }
    // Clears the code, or the next kernel launch would report it as its own.
    (void)cudaGetLastError();
}
