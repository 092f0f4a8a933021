#include "measure/party.h"

#include "base/clock.h"

#include <sched.h>

// A member that takes longer than this to come is taken to hang, and is waited for no more.
#define PATIENCE_S 300
// Until then the wait spins, so that all start within microseconds.
#define SPINNING_S 0.2
#define GONE UINT64_MAX

void party_meet(const Company *company, uint64_t moment) {
    Party *party = company->party;
    if (!party || party->reached[company->member] == GONE) {
        return;
    }
    party->reached[company->member] = moment;
    int64_t start = clock_now();
    for (size_t other = 0; other < party->devices.count; other++) {
        while (party->reached[other] < moment && !(party->stop && *party->stop)) {
            double waited_s = seconds_since(start);
            if (waited_s > PATIENCE_S) {
                party->reached[other] = GONE;
            } else if (waited_s > SPINNING_S) {
                nanosleep(&(struct timespec){.tv_nsec = 50000}, NULL);
            } else {
                sched_yield();
            }
        }
    }
}

void party_leave(const Company *company) {
    company->party->reached[company->member] = GONE;
}
