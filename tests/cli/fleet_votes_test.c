// Who has a vote in a fleet, and what the median over a GPU's strategies must not hide.
#include "base/format.h"
#include "results/summary.h"
#include "support/made_up.h"
#include "support/shell.h"

TestSuite(fleet_votes, .init = enter_scratch_folder, .fini = leave_scratch_folder);

// The number names the file, and keeps runs with the same times from being taken for copies.
static void save_run(size_t number, const char *host, const char *uuid, double link_bytes_per_s,
                     const MadeUp *results) {
    Record record = made_up_record();
    record.seed = number;
    record.host.name = host;
    record.device.uuid = uuid;
    add_made_up_case(&record, MIB, results)->link.upload_bytes_per_s = link_bytes_per_s;
    cr_assert(record_summarise(&record));
    save_record(&record, label_of("%zu.json", number).text);
    record_free(&record);
}

#define GOOD 50e9, RESULTS({"streams", 1e-3}, {"zero-copy", 2e-3})
#define SLOW 25e9, RESULTS({"streams", 5e-3}, {"zero-copy", 4e-3})
#define FLEET "memstrat fleet ?.json --fail-above 10%% --json fleet.json --junit f.xml --csv f.csv"

static json_int_t count_at(const char *path) {
    return json_integer_value(json_at("fleet.json", path));
}

Test(fleet_votes, the_runs_of_one_gpu_share_a_vote_and_are_told_apart) {
    for (size_t i = 0; i < 6; i += 2) {
        save_run(i, "slow", "GPU-1", SLOW);
    }
    save_run(1, "a", "GPU-2", GOOD);
    save_run(3, "slow", "GPU-3", GOOD);
    const char *report = shell(4, FLEET).out;
    assert_contains(report, "5 records of 3 GPUs");
    assert_contains(report, "streams on 2, zero-copy on 1");
    assert_lacks(report, "Far off");
    cr_assert(count_at("outliers") == 3 && count_at("groups.0.gpus") == 3);
    cr_assert_str_eq(text_at("fleet.json", "groups.0.best"), "streams");
    cr_assert_str_eq(text_at("fleet.json", "groups.0.ranking.4.cause"), "low transfer bandwidth");
    cr_assert_eq(count_at("groups.0.ranking.4.run"), 3);
    for (size_t run = 1; run <= 3; run++) {
        Label row = label_of("slow, GPU 0, run %zu", run);
        cr_assert_eq(occurrences(report, row.text), 2);
        assert_contains(file_text("f.xml"), row.text);
    }
}

Test(fleet_votes, records_without_a_uuid_or_of_other_hosts_are_other_gpus) {
    save_run(3, "a", "GPU-2", GOOD);
    save_run(4, "b", "GPU-3", GOOD);
    for (size_t with_uuid = 0; with_uuid < 2; with_uuid++) {
        for (size_t i = 0; i < 3; i++) {
            save_run(i, label_of("n%zu", i * with_uuid).text, with_uuid ? "GPU-1" : NULL, SLOW);
        }
        assert_lacks(shell(0, FLEET).out, ", run ");
        cr_assert_eq(count_at("groups.0.gpus"), 5);
    }
}

Test(fleet_votes, one_gpu_does_not_decide_what_most_ran) {
    for (size_t others_ran = 0; others_ran < 2; others_ran++) {
        for (size_t i = 0; i < 5; i++) {
            bool ran = (i >= 3) == others_ran;
            save_run(i, "node", label_of("GPU-%zu", max_size(i, 2)).text, 50e9,
                     RESULTS({"streams", 1e-3}, {"managed", ran ? 2e-3 : 0}));
        }
        shell(others_ran ? 4 : 0, FLEET);
        cr_assert_eq(count_at("outliers"), others_ran ? 3 : 0);
    }
}

Test(fleet_votes, a_strategy_that_is_far_off_is_named_and_makes_no_outlier) {
    for (size_t i = 0; i < 3; i++) {
        bool odd = i == 2;
        save_run(i, odd ? "odd" : "node", NULL, 50e9,
                 RESULTS({"explicit", 1e-3}, {"explicit-pinned", 1e-3}, {"managed", 1e-3},
                         {"system", 1e-3}, {"streams", odd ? 3e-3 : 1e-3},
                         {"zero-copy", odd ? 1.4e-3 : 1e-3},
                         {"streams-staged", odd ? 2e-3 : 1e-3, .spread = 0.9}));
    }
    const char *report = shell(0, FLEET).out;
    assert_contains(report,
                    "Far off: odd, GPU 0 has streams at 3.00x of the group's median. (2.json)");
    assert_contains(report, "far off its group in 1 row");
    json_t *far_off = json_at("fleet.json", "groups.0.ranking.2.far_off");
    cr_assert_eq(json_object_size(far_off), 1);
    cr_assert_float_eq(json_number_value(json_object_get(far_off, "streams")), 3, 1e-9);
    assert_contains(file_text("f.csv"), ",streams at 3.00x\n");
    assert_contains(file_text("f.xml"), "Warning: it has streams at 3.00x");
}

Test(fleet_votes, a_gpu_that_cannot_start_is_named_with_its_host) {
    shell(1,
          "MEMSTRAT_SIM_GPUS=3 MEMSTRAT_SIM_FAIL=3 memstrat-sim --size 4K --strategy explicit" QUICK
          "--device all --json 0.json --junit r.xml");
    const char *host = text_at("0.json", "1.host.name");
    cr_assert_eq(json_array_size(json_at("0.json", "0.cases")), 0);
    assert_contains(file_text("r.xml"),
                    label_of("\"%s, GPU 0, vector add\" name=\"all cases\"", host).text);
    Label source = label_of("%s, GPU 0, in 0.json", host);
    assert_contains(shell(4, FLEET).out, source.text);
    assert_contains(file_text("f.xml"), source.text);
    assert_contains(file_text("f.csv"), label_of(",0.json,%s,0,", host).text);
    cr_assert_str_eq(text_at("fleet.json", "problems.0.host"), host);
    cr_assert(json_is_integer(json_at("fleet.json", "problems.0.device")));
}
