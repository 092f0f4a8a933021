// --steps, --host-every and --host-share with a kernel file, and what the reports make of them.
#include "results/summary.h"
#include "support/made_up.h"
#include "support/shell.h"

#define PATTERN                                                                                    \
    "Unified memory against explicit copies, with the host changing 1% of the in-place data "      \
    "after every 10 steps: "
#define STEP " --kernel step.cu --size 16K --steps 100" QUICK
#define ONE_LINE " | tr -s ' \\n' ' '"

static void start(void) {
    enter_scratch_folder();
    shell(0, "echo '__device__ void element(float &u) { u += 1; }' >step.cu");
}

TestSuite(host_turns, .init = start, .fini = leave_scratch_folder);

Test(host_turns, every_measuring_command_takes_them_and_records_keep_them_apart) {
    static const char *const commands[] = {"advise", "sweep", "timeline", "run"};
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        const char *out =
            shell(0,
                  "memstrat-sim %s" STEP "--host-every 10 --json a.json --csv a.csv >out\n"
                  "cat out" ONE_LINE,
                  commands[i])
                .out;
        assert_contains(out, i ? PATTERN : "100 steps, host takes 1% every 10");
        assert_lacks(out, "proved nothing");
        cr_assert_eq(json_integer_value(json_at("a.json", "cases.0.workload.host_every")), 10);
        assert_contains(file_text("a.csv"), ",10,0.01\n");
    }
    assert_contains(shell(0, "memstrat-sim" STEP "--host-every 10 --skip managed" ONE_LINE).out,
                    PATTERN "managed memory was not measured.");
    shell(0, "memstrat-sim" STEP "--host-every 10 --host-share 50%% --json b.json");
    assert_contains(shell(0, "memstrat compare a.json b.json").out, "0 results matched");
}

Test(host_turns, what_cannot_apply_is_refused_with_its_fix) {
    static const char *const cases[][2] = {
        {"step.cu --host-every 2", "has only one; give more with --steps"},
        {"step.cu --steps 5 --host-every 5", "no turn in 5 steps; make it less"},
        {"step.cu --declare 'steps 5' --host-every 6", "no turn in 5 steps"},
        {"step.cu --steps 5 --host-share 5%", "say how often with --host-every"},
        {"copy.cu --steps 5 --host-every 2", "#pragma memstrat in_place NAME"},
        {"half.cu --declare 'length u n / 2' --steps 5 --host-every 2 --host-share 5%",
         "leave it out, or give 100%"},
    };
    shell(0, "echo '__device__ void element(const int &x, int &y) { y = x; }' >copy.cu\n"
             "echo '__global__ void add(int *u, int n) { int i = blockIdx.x * blockDim.x + "
             "threadIdx.x; if (i < n / 2) u[i]++; }' >half.cu");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_contains(shell(2, "memstrat-sim --kernel %s", cases[i][0]).err, cases[i][1]);
    }
    assert_contains(shell(0, "memstrat-sim --kernel half.cu --declare 'length u n / 2' --steps 5 "
                             "--host-every 2 --elements 999" QUICK)
                        .out,
                    "host takes 100% every 2");
}

Test(host_turns, a_result_that_does_not_show_them_is_warned_of) {
    shell(
        0,
        "echo '__device__ void element(const float &f, float &u) { u = (u + f) / 2; }' >fades.cu");
    assert_contains(shell(0,
                          "memstrat-sim --kernel fades.cu --declare 'in_place u' --declare "
                          "'tolerance 1e-5' --size 16K --steps 100 --host-every 50" QUICK ONE_LINE)
                        .out,
                    "the result is the same without the host's turns");
}

static void save_with_turns(const MadeUp *results) {
    Record record = made_up_record();
    Workload *workload = &add_made_up_case(&record, MIB, results)->workload;
    workload->steps = 100;
    workload->host_every = 10;
    workload->host_share = 0.01;
    cr_assert(record_summarise(&record));
    save_record(&record, "r.json");
    record_free(&record);
}

Test(host_turns, report_and_advice_set_managed_memory_against_copies) {
    save_with_turns(
        RESULTS({"explicit-pinned", 2e-3}, {"managed", 3e-3}, {"managed-on-demand", 8e-3}));
    assert_contains(shell(0, "memstrat report r.json" ONE_LINE).out,
                    PATTERN "managed takes 1.50x as long as explicit-pinned, and without "
                            "prefetching managed-on-demand takes 4.00x as long");
    const char *advice =
        shell(0, "memstrat advise --from r.json --kernel step.cu --host-every 10" ONE_LINE).out;
    assert_contains(advice, PATTERN "a run of managed takes 1.50x as long as one of "
                                    "explicit-pinned, and a run of managed-on-demand takes 4.00x");
    assert_contains(advice, "host-turns=every10,share10000");
    assert_contains(shell(0, "memstrat advise --from r.json --host-every 5").out, "No advice");

    save_with_turns(RESULTS({"explicit-pinned", 2e-3}, {"managed"}));
    assert_contains(shell(0, "memstrat advise --from r.json" ONE_LINE).out,
                    PATTERN "the advice does not cover managed memory.");
}
