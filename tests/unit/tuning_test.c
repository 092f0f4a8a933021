// Where chunks are cut, and which tunings are proposed.
#include "plan/catalogue.h"
#include "streams/tuning.h"
#include "support/random.h"
#include "workloads/workloads.h"

#include <criterion/criterion.h>
#include <math.h>

static const Gpu gpu = {.facts = {.maps_host_memory = true}};

// Each test is a process of its own.
static Shape shape;

static Job job_of(size_t elements) {
    shape = shape_of(&vector_add_pipeline);
    return (Job){&vector_add_pipeline,
                 &shape,
                 workload_of(&vector_add_pipeline, elements),
                 .binds = true,
                 .gpu = &gpu,
                 .threads = 16,
                 .free_device_bytes = SIZE_MAX};
}

Test(tuning, any_cuts_cover_each_element_exactly_once_in_whole_multiples) {
    Random random = {1};
    for (int trial = 0; trial < 20000; trial++) {
        size_t multiple = trial % 3 ? 1 : random_magnitude(&random, 10);
        Job job = job_of(multiple * random_magnitude(&random, 34));
        shape.multiple = multiple;
        job.settings.tuning = (Tuning){(Schedule)random_between(&random, 1, 3),
                                       (ChunkSizes)random_between(&random, 1, 2),
                                       .chunks = random_magnitude(&random, trial % 100 ? 8 : 16)};
        Tuning tuning = strategy_fit(strategy_table[STRATEGY_STREAMS], &job, (Tuning){0});
        size_t covered = 0;
        bool sound = chunk_start(&job, &tuning, 0) == 0 && slot_count(&tuning) <= tuning.chunks;
        for (size_t chunk = 0; chunk < tuning.chunks; chunk++) {
            size_t end = chunk_start(&job, &tuning, chunk + 1);
            sound &= end > covered && end - covered <= largest_chunk(&job, &tuning) &&
                     end % multiple == 0;
            covered = end;
        }
        cr_assert(sound && covered == job.workload.elements, "%zu elements in %zu chunks",
                  job.workload.elements, tuning.chunks);
    }
}

Test(tuning, equal_chunks_are_equal_and_tapered_ones_shrink) {
    Job job = job_of(64 * MIB);
    for (size_t chunk = 0; chunk <= 4; chunk++) {
        cr_assert_eq(chunk_start(&job, &(Tuning){ROUND_ROBIN, EQUAL_SIZES, .chunks = 4}, chunk),
                     chunk * 16 * MIB);
    }
    Tuning tapered = {PER_ENGINE, TAPERED_SIZES, .chunks = 20};
    cr_assert_lt(10 * (64 * MIB - chunk_start(&job, &tapered, 19)), chunk_start(&job, &tapered, 1));
}

Test(tuning, proposals_keep_what_was_asked_and_fit_the_memory) {
    for (size_t elements = KIB; elements <= 16 * GIB; elements *= 16) {
        Job job = job_of(elements);
        job.settings =
            (Settings){{.copies = BY_ENGINE, .threads = MAX_THREADS}, .device_memory = 8 * MIB};
        for (StrategyId id = STRATEGY_STREAMS; id <= STRATEGY_STREAMS_STAGED; id++) {
            Shortlist list = shortlist_of(strategy_table[id], &job);
            for (const Choice *choice = list.choices; choice < list.choices + list.count;
                 choice++) {
                Needs needs = strategy_needs(choice->strategy, &job, &choice->tuning);
                cr_assert(choice->tuning.copies == BY_ENGINE && needs.device_bytes <= 8 * MIB &&
                              needs.extra_host_bytes <= 256 * MIB,
                          "%zu elements", elements);
            }
        }
    }
}

Test(tuning, only_a_small_job_may_be_tried_with_fewer_threads) {
    for (size_t elements = MIB; elements <= 2 * MIB; elements *= 2) {
        Job job = job_of(elements);
        job.threads = 16;
        Shortlist list = {.strategy = strategy_table[STRATEGY_CPU]};
        shortlist_add(&list, &job, (Tuning){0});
        shortlist_add(&list, &job, (Tuning){.threads = 8});
        cr_assert_eq(list.count, elements == MIB ? 2 : 1);
    }
}
