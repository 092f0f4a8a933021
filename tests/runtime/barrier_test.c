// One GPU's part in measuring several at once.
#include "sim/sim.h"
#include "support/measuring.h"
#include "support/text_checks.h"

Test(barrier, a_gpu_takes_no_more_than_its_share_of_the_hosts_memory) {
    sim_configure((SimConfig){0});
    for (size_t share = 8 * MIB; share <= 2 * GIB; share *= 256) {
        Request request = quick_request(&vector_add_pipeline, MIB);
        choose(&request, "explicit");
        request.member.host_bytes = share;
        Record record = must_measure(&request);
        const Result *result = result_named(&record, "explicit");
        cr_assert_eq(result->status, share < GIB ? STATUS_SKIPPED : STATUS_OK);
        if (share < GIB) {
            assert_contains(result->reason, "each GPU's share is");
        }
        record_free(&record);
    }
}
