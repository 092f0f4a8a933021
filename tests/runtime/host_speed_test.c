#include "measure/machine.h"

#include "base/clock.h"

#include <criterion/criterion.h>

Test(host_speed, a_reading_serves_for_a_few_times_its_own_length_and_is_then_taken_again) {
    HostSpeed speed = {0};
    Job job = {.threads = 2};
    int64_t start = clock_now();
    double rate = host_speed_now(&speed, &job);
    int64_t end = clock_now();
    cr_assert(rate > 0 && speed.fresh_until > start &&
              speed.fresh_until <= end + 5 * (end - start));

    speed = (HostSpeed){-1, INT64_MAX};
    cr_assert_eq(host_speed_now(&speed, &job), -1);
    speed.fresh_until = end;
    cr_assert_gt(host_speed_now(&speed, &job), 0);
}
