// The library's errors also reach callers that have no command line.
#include "platform/cuda_check.h"
#include "support/measuring.h"
#include "support/text_checks.h"
#include "workloads/workloads.h"

Test(wording, a_gpu_that_cannot_be_used_is_not_fixed_by_a_flag) {
    static const cudaError_t codes[] = {cudaErrorDevicesUnavailable, cudaErrorECCUncorrectable};
    for (size_t i = 0; i < COUNT_OF(codes); i++) {
        Error error = {0};
        cr_assert_not(cuda_started(&error, codes[i], "cudaSetDevice"));
        assert_contains(error.text, "pick another device");
    }
}

Test(wording, a_limit_on_device_memory_is_not_called_by_its_flag) {
    memstrat_plan_options options = {sizeof options, MIB, "explicit", .device_memory = KIB};
    memstrat_plan *plan = NULL;
    cr_assert_eq(memstrat_plan_create(&vector_add_pipeline, &options, &plan), MEMSTRAT_UNAVAILABLE);
    assert_contains(memstrat_last_error(), "of device memory; the limit that was set is 1 KiB");
}
