#include "gpu/activity.h"
#include "gpu/cupti_abi.h"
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

#define SAME_PLACE(type, ours, theirs) (offsetof(Abi##type, ours) == offsetof(Their##type, theirs))

Test(cupti, our_declarations_match_its_headers) {
    cr_assert(SAME_PLACE(Kernel, start, start) && SAME_PLACE(Kernel, end, end) &&
              SAME_PLACE(Kernel, stream, streamId));
    cr_assert(SAME_PLACE(Copy, direction, copyKind) && SAME_PLACE(Copy, bytes, bytes) &&
              SAME_PLACE(Copy, start, start) && SAME_PLACE(Copy, end, end) &&
              SAME_PLACE(Copy, stream, streamId));
    const int ours[] = {
        ABI_SUCCESS,        ABI_HAS_SUBSCRIBER, ABI_KIND_COPY,   ABI_KIND_CONCURRENT_KERNEL,
        ABI_COPY_TO_DEVICE, ABI_COPY_TO_HOST,   ABI_FLUSH_FORCED};
    const int theirs[] = {CUPTI_SUCCESS,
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
