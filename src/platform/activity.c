#include "platform/activity.h"

#include "platform/copy_kernel.h"

#include <string.h>

// Pages come in thousands of small transfers. Those that follow closely are kept as one.
enum { MIGRATION_GAP_NS = 5000, MIGRATIONS_LOOKED_BACK = 4 };

static bool extends(Activity *earlier, const Activity *later) {
    if (earlier->mover != MOVED_BY_DRIVER || earlier->lane != later->lane ||
        (earlier->faults > 0) != (later->faults > 0) || later->start_ns < earlier->start_ns ||
        later->start_ns > earlier->end_ns + MIGRATION_GAP_NS) {
        return false;
    }
    earlier->end_ns = max_size(earlier->end_ns, later->end_ns);
    earlier->bytes += later->bytes;
    earlier->faults += later->faults;
    return true;
}

void activity_add(ActivityLog *log, Activity activity) {
    for (size_t back = 1;
         activity.mover == MOVED_BY_DRIVER && back <= min_size(log->count, MIGRATIONS_LOOKED_BACK);
         back++) {
        if (extends(&log->items[log->count - back], &activity)) {
            return;
        }
    }
    if (log->count < MAX_SPANS) {
        log->items[log->count++] = activity;
    } else {
        log->incomplete = true;
    }
}

void activity_add_kernel(ActivityLog *log, const char *name, Activity activity) {
    name = name ? name : "";
    bool both = strstr(name, COPY_KERNEL_BOTH) != NULL;
    const bool lanes[LANE_COUNT] = {[UPLOAD] = both || strstr(name, COPY_KERNEL_UP),
                                    [DOWNLOAD] = both || strstr(name, COPY_KERNEL_DOWN)};
    bool copies = lanes[UPLOAD] || lanes[DOWNLOAD];
    activity.mover = copies ? MOVED_BY_KERNEL : MOVER_UNSET;
    for (activity.lane = 0; activity.lane < LANE_COUNT; activity.lane++) {
        if (copies ? lanes[activity.lane] : activity.lane == KERNEL) {
            activity_add(log, activity);
        }
    }
}
