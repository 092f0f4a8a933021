#include "measure/barrier.h"

#include "platform/waiting.h"

// A member that takes longer than this to come is taken to hang, and is waited for no more.
#define PATIENCE_S 300
// Until then the wait spins, so that all start within microseconds.
#define SPINNING_S 0.2
#define GONE UINT64_MAX

void barrier_wait(const BarrierMember *member, uint64_t moment) {
    Barrier *barrier = member->barrier;
    if (!barrier || barrier->reached[member->index] == GONE) {
        return;
    }
    barrier->reached[member->index] = moment;
    Waiting waiting = {0};
    for (size_t other = 0; other < barrier->devices.count; other++) {
        while (barrier->reached[other] < moment && !(barrier->stop && *barrier->stop)) {
            if (wait_a_moment(&waiting, SPINNING_S) > PATIENCE_S) {
                barrier->reached[other] = GONE;
            }
        }
    }
}

void barrier_leave(const BarrierMember *member) {
    member->barrier->reached[member->index] = GONE;
}
