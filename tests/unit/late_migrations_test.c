// memstrat's own traces, on the simulator for CUPTI in cli/watched/.
#include "base/loader.h"
#include "measure/runner.h"
#include "platform/cupti_abi.h"

#include <criterion/criterion.h>
#include <math.h>
#include <stdlib.h>

#define SIMULATOR BUILD_FOLDER "/libcupti-simulator.so"

static Migration trace_migrations(size_t count, uint64_t from_ns, bool *incomplete) {
    static Activity items[MAX_SPANS];
    void (*deliver_late)(size_t records_a_flush) = NULL;
    void (*migrate)(uint32_t counter, uint64_t address, uint64_t bytes) = NULL;
    void *driver = library_open(SIMULATOR);
    const Import imports[] = {{"driver_deliver_late", (void *)&deliver_late},
                              {"driver_count", (void *)&migrate}};
    cr_assert(driver && library_import(driver, imports, COUNT_OF(imports)));
    setenv("MEMSTRAT_CUPTI", SIMULATOR, 1);
    ActivityLog log = {items, .wants_migrations = true};
    cr_assert(activity_begin(&log, &(Error){0}) && log.has_migrations);
    deliver_late(1);
    for (size_t i = 0; i < count; i++) {
        migrate(ABI_MIGRATED_TO_DEVICE, 0, MIB);
    }
    activity_end(&log);
    *incomplete = log.incomplete;
    Migration moved;
    keep_activities_from(&log, from_ns, &moved);
    return moved;
}

Test(late_migrations, are_awaited_until_no_more_come) {
    bool incomplete = true;
    Migration moved = trace_migrations(8, 0, &incomplete);
    cr_assert(moved.to_gpu_bytes == 8 * MIB && moved.to_host_bytes == 0 && !incomplete);
}

Test(late_migrations, that_never_stop_leave_the_log_incomplete) {
    bool incomplete = false;
    trace_migrations(200, 0, &incomplete);
    cr_assert(incomplete);
}

Test(late_migrations, are_unknown_if_none_came_for_the_run_that_is_kept) {
    for (size_t earlier = 0; earlier <= 1; earlier++) {
        bool incomplete = true;
        Migration moved = trace_migrations(earlier, UINT64_MAX, &incomplete);
        cr_assert(isnan(moved.to_gpu_bytes) && isnan(moved.to_host_bytes) &&
                  isnan(moved.gpu_faults) && isnan(moved.host_faults) && !incomplete);
    }
}
