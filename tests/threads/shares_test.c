// The counts here are plain variables, so that ThreadSanitizer checks the order that
// pool_run promises.
#include "platform/shares.h"
#include "platform/tasks.h"

#include <criterion/criterion.h>
#include <pthread.h>
#include <time.h>

enum { ITEMS = 1000, GRANULE = 16, MAX_PARTS = 9, ROUNDS = 200, CALLERS = 3 };

static void count_share(void *context, size_t part, size_t parts) {
    unsigned *visits = context;
    Share share = share_of(ITEMS, GRANULE, part, parts);
    for (size_t i = share.first; i < share.first + share.count; i++) {
        visits[i]++;
    }
    nanosleep(&(struct timespec){.tv_nsec = 20000}, NULL); // Lets others in, even on one core.
}

// Counts in `*wrong` the items that a round missed or visited twice.
static void *visit_in_rounds(void *wrong) {
    unsigned visits[ITEMS] = {0};
    for (unsigned round = 1; round <= ROUNDS; round++) {
        pool_run(1 + round % MAX_PARTS, count_share, visits);
        for (size_t i = 0; i < ITEMS; i++) {
            *(size_t *)wrong += visits[i] != round;
        }
    }
    return NULL;
}

Test(shares, each_item_is_visited_once_before_the_call_returns) {
    size_t wrong = 0;
    visit_in_rounds(&wrong);
    cr_assert_eq(wrong, 0);
}

Test(shares, callers_on_several_threads_share_the_workers) {
    pthread_t callers[CALLERS];
    size_t wrong[CALLERS] = {0};
    for (size_t i = 0; i < CALLERS; i++) {
        cr_assert_eq(pthread_create(&callers[i], NULL, visit_in_rounds, &wrong[i]), 0);
    }
    for (size_t i = 0; i < CALLERS; i++) {
        cr_assert_eq(pthread_join(callers[i], NULL), 0);
        cr_assert_eq(wrong[i], 0);
    }
}
