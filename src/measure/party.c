#include "measure/party.h"

#include "host/waiting.h"

// A member that takes longer than this to come is taken to hang, and is waited for no more.
#define PATIENCE_S 300
// Until then the wait spins, so that all start within microseconds.
#define SPINNING_S 0.2
#define GONE UINT64_MAX

void party_meet(const PartyMember *member, uint64_t moment) {
    Party *party = member->party;
    if (!party || party->reached[member->index] == GONE) {
        return;
    }
    party->reached[member->index] = moment;
    Waiting waiting = {0};
    for (size_t other = 0; other < party->devices.count; other++) {
        while (party->reached[other] < moment && !(party->stop && *party->stop)) {
            if (wait_a_moment(&waiting, SPINNING_S) > PATIENCE_S) {
                party->reached[other] = GONE;
            }
        }
    }
}

void party_leave(const PartyMember *member) {
    member->party->reached[member->index] = GONE;
}
