#include "measure/runner.h"
#include "platform/activity.h"
#include "platform/cupti_abi.h"
#include "support/text_checks.h"

#include <stdlib.h>

#if __has_include(<cupti.h>) && __has_include(<cuda.h>)
#include <cupti.h>

#if CUPTI_API_VERSION >= 130000
typedef CUpti_ActivityKernel10 TheirKernel;
typedef CUpti_ActivityMemcpy6 TheirCopy;
#else
typedef CUpti_ActivityKernel9 TheirKernel;
typedef CUpti_ActivityMemcpy5 TheirCopy;
#endif

#if CUPTI_API_VERSION >= 130000
typedef CUpti_ActivityUnifiedMemoryCounter3 TheirUnified;
#else
typedef CUpti_ActivityUnifiedMemoryCounter2 TheirUnified;
#endif
typedef CUpti_ActivityUnifiedMemoryCounterConfig TheirCounterChoice;
typedef CUpti_CallbackData TheirCall;

#define SAME_PLACE(type, ours, theirs) (offsetof(Abi##type, ours) == offsetof(Their##type, theirs))

Test(cupti, our_declarations_match_its_headers) {
    cr_assert(SAME_PLACE(Kernel, start, start) && SAME_PLACE(Kernel, end, end) &&
              SAME_PLACE(Kernel, stream, streamId));
    cr_assert(SAME_PLACE(Copy, direction, copyKind) && SAME_PLACE(Copy, bytes, bytes) &&
              SAME_PLACE(Copy, start, start) && SAME_PLACE(Copy, end, end) &&
              SAME_PLACE(Copy, stream, streamId));
    cr_assert(SAME_PLACE(Kernel, name, name) && SAME_PLACE(Unified, counter, counterKind) &&
              SAME_PLACE(Unified, value, value) && SAME_PLACE(Unified, start, start) &&
              SAME_PLACE(Unified, end, end) && SAME_PLACE(Unified, stream, streamId));
    cr_assert(SAME_PLACE(Copy, source, srcKind) && SAME_PLACE(Copy, destination, dstKind) &&
              SAME_PLACE(Copy, correlation, correlationId) &&
              SAME_PLACE(Kernel, correlation, correlationId) &&
              SAME_PLACE(Kernel, device, deviceId));
    cr_assert(SAME_PLACE(Call, parameters, functionParams) &&
              SAME_PLACE(Call, result, functionReturnValue) &&
              SAME_PLACE(Call, kept, correlationData) &&
              SAME_PLACE(Call, correlation, correlationId));
    cr_assert(SAME_PLACE(CounterChoice, counter, kind) &&
              SAME_PLACE(CounterChoice, device, deviceId) &&
              SAME_PLACE(CounterChoice, enable, enable) &&
              sizeof(AbiCounterChoice) == sizeof(TheirCounterChoice));
    const int ours[] = {ABI_KIND_UNIFIED_COUNTER,
                        ABI_SCOPE_ONE_DEVICE,
                        ABI_MIGRATED_TO_DEVICE,
                        ABI_MIGRATED_TO_HOST,
                        ABI_HOST_FAULT,
                        ABI_DEVICE_FAULTS,
                        ABI_SUCCESS,
                        ABI_HAS_SUBSCRIBER,
                        ABI_KIND_COPY,
                        ABI_KIND_CONCURRENT_KERNEL,
                        ABI_COPY_TO_DEVICE,
                        ABI_COPY_TO_HOST,
                        ABI_FLUSH_FORCED};
    const int theirs[] = {CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER,
                          CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_SCOPE_PROCESS_SINGLE_DEVICE,
                          CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_HTOD,
                          CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOH,
                          CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_CPU_PAGE_FAULT_COUNT,
                          CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_GPU_PAGE_FAULT,
                          CUPTI_SUCCESS,
                          CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED,
                          CUPTI_ACTIVITY_KIND_MEMCPY,
                          CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
                          CUPTI_ACTIVITY_MEMCPY_KIND_HTOD,
                          CUPTI_ACTIVITY_MEMCPY_KIND_DTOH,
                          CUPTI_ACTIVITY_FLAG_FLUSH_FORCED};
    cr_assert_arr_eq(ours, theirs, sizeof ours);
}
#endif

Test(cupti, a_missing_or_unfit_library_is_named) {
    static const char *const cases[][2] = {{"/no/such/libcupti.so", "was not found"},
                                           {"libm.so.6", "lacks"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Error why = {0};
        setenv("MEMSTRAT_CUPTI", cases[i][0], 1);
        cr_assert_not(activity_begin(&(ActivityLog){0}, &why));
        assert_contains(why.text, cases[i][1]);
    }
}

Test(cupti, records_are_split_by_time_and_migrations_added_up) {
    Activity items[16];
    ActivityLog log = {items, .has_migrations = true};
    // The first run has one merged copy, and the second has two.
    const AbiCopy copies[] = {{ABI_KIND_COPY, ABI_COPY_TO_DEVICE, .bytes = 8, 10, 20},
                              {ABI_KIND_COPY, ABI_COPY_TO_DEVICE, .bytes = 4, 100010, 100020},
                              {ABI_KIND_COPY, ABI_COPY_TO_DEVICE, .bytes = 4, 100020, 100030}};
    const AbiUnified counters[] = {
        {ABI_KIND_UNIFIED_COUNTER, ABI_MIGRATED_TO_DEVICE, 999, 30, 40},
        {ABI_KIND_UNIFIED_COUNTER, ABI_MIGRATED_TO_DEVICE, 4096, 100030, 100040},
        {ABI_KIND_UNIFIED_COUNTER, ABI_DEVICE_FAULTS, 3, 100030, 100050},
        {ABI_KIND_UNIFIED_COUNTER, ABI_MIGRATED_TO_DEVICE, 4096, 100041, 100050},
        {ABI_KIND_UNIFIED_COUNTER, ABI_HOST_FAULT, 0x7F0000001000, 100060, 0},
        {ABI_KIND_UNIFIED_COUNTER, ABI_MIGRATED_TO_HOST, 512, 100061, 100070},
    };
    for (size_t i = 0; i < COUNT_OF(copies) + COUNT_OF(counters); i++) {
        cupti_log_record(&log, i < COUNT_OF(copies) ? (const void *)&copies[i]
                                                    : &counters[i - COUNT_OF(copies)]);
    }
    cupti_log_record(&log, &(AbiKernel){ABI_KIND_CONCURRENT_KERNEL, .start = 100080, .end = 100090,
                                        .name = "_ZN12_GLOBAL__N_118memstrat_copy_bothE8CopyTask"});
    Migration moved;
    keep_activities_from(&log, 50000, &moved);
    cr_assert(moved.to_gpu_bytes == 8192 && moved.to_host_bytes == 512 && moved.gpu_faults == 3 &&
              moved.host_faults == 1);
    cr_assert(log.count == 6 && items[0].bytes == 4 && items[4].mover == MOVED_BY_KERNEL &&
              items[4].lane + items[5].lane == UPLOAD + DOWNLOAD);
}
