#include "streams/model.h"
#include "streams/plan.h"
#include "support/random.h"

#include <criterion/criterion.h>

Test(plan, any_plan_covers_each_element_exactly_once) {
    Random random = {1};
    for (int trial = 0; trial < 20000; trial++) {
        size_t elements = random_magnitude(&random, 44);
        Plan plan = {(Schedule)random_between(&random, 1, 2),
                     (ChunkSizes)random_between(&random, 1, 2),
                     random_magnitude(&random, trial % 100 ? 8 : 16), random_magnitude(&random, 6)};
        plan = plan_fitted(plan, elements);
        size_t slot = plan_slot_elements(&plan, elements);
        size_t covered = 0;
        bool sound = plan_chunk_start(&plan, elements, 0) == 0 && plan_slots(&plan) <= plan.chunks;
        for (size_t chunk = 0; chunk < plan.chunks; chunk++) {
            size_t end = plan_chunk_start(&plan, elements, chunk + 1);
            sound &= end > covered && end - covered <= slot;
            covered = end;
        }
        cr_assert(sound && covered == elements, "%zu elements in %zu chunks", elements,
                  plan.chunks);
    }
}

Test(plan, equal_chunks_are_equal_and_tapered_ones_shrink) {
    Plan equal = {ROUND_ROBIN, EQUAL_SIZES, 4, 4};
    for (size_t chunk = 0; chunk <= 4; chunk++) {
        cr_assert_eq(plan_chunk_start(&equal, 64 * MIB, chunk), chunk * 16 * MIB);
    }
    Plan tapered = {PER_ENGINE, TAPERED_SIZES, 20, 3};
    size_t last = 64 * MIB - plan_chunk_start(&tapered, 64 * MIB, 19);
    cr_assert_lt(10 * last, plan_chunk_start(&tapered, 64 * MIB, 1));
}

Test(plan, the_model_likes_overlap_for_large_jobs_only) {
    const StageCosts costs = {{8e-6, 6e-6, 6e-6}, {8 / 55e9, 12 / 4e12, 4 / 55e9}};
    const Plan whole = {ROUND_ROBIN, EQUAL_SIZES, 1, 1};
    const Plan chunked = {PER_ENGINE, EQUAL_SIZES, 16, 3};
    const Plan one_stream = {ROUND_ROBIN, EQUAL_SIZES, 16, 1};
    Workload large = {.elements = 64 * MIB, .output_bytes = 4};
    Workload small = {.elements = KIB, .output_bytes = 4};
    double whole_s = predict_seconds(&costs, &whole, &large);
    cr_assert_lt(predict_seconds(&costs, &chunked, &large), 0.8 * whole_s);
    cr_assert_gt(predict_seconds(&costs, &one_stream, &large), whole_s);
    cr_assert_gt(predict_seconds(&costs, &chunked, &small),
                 predict_seconds(&costs, &whole, &small));
    cr_assert_eq(pacing_piece(&costs, &large), 512 * KIB);
}
