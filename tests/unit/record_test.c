#include "report/json.h"
#include "results/json.h"
#include "results/summary.h"
#include "support/made_up.h"
#include "support/random.h"
#include "support/text_checks.h"

#include <math.h>

// Hands over the one record of a file, summarised.
static bool record_from_json(const char *json, size_t length, Record *record, Error *error) {
    Records records = {0};
    bool ok = records_from_json(json, length, &records, error);
    cr_assert_eq(records.count, ok);
    *record = ok ? records.items[--records.count] : (Record){0};
    records_free(&records);
    return ok && record_summarise(record);
}

static double random_time(Random *random) {
    return (double)random_magnitude(random, 40) / 1e9;
}

static void randomise(Random *random, Record *record, Result *result) {
    static const char *const texts[] = {"", "\"\\/\b\n", "\xE2\x82\xAC \xF0\x9F\x98\x80", "<&>",
                                        NULL};
    result->reason = texts[random_between(random, 0, 4)];
    result->status = (Status)random_between(random, 0, 3);
    result->tuning_s = random_bits(random) % 2 ? NAN : random_time(random);
    result->phase_s[KERNEL] = random_time(random);
    result->rounds = random_between(random, 0, 3);
    result->tuning = (Tuning){(Schedule)random_between(random, 0, 2),
                              (ChunkSizes)random_between(random, 0, 2),
                              (CopyRoute)random_between(random, 0, 2),
                              (GraphUse)random_between(random, 0, 2),
                              (Direct)random_between(random, 0, 3),
                              random_between(random, 0, 9),
                              random_between(random, 0, 9),
                              random_between(random, 0, 1) << 19};
    for (size_t i = 0; i < result->sample_count; i++) {
        result->samples_s[i] = random_time(random);
    }
    if (random_bits(random) % 2) {
        Span *span = arena_allocate(&record->memory, 1, sizeof *span);
        *span = (Span){(Lane)random_between(random, 0, 2), 0, random_time(random),
                       random_magnitude(random, 50), 2};
        result->trace = (Trace){TRACED_CUPTI, NULL, span->end_s, {1, 2, 3, NAN}, span, 1};
    }
}

Test(record, survives_a_round_trip) {
    Random random = {3};
    for (int trial = 0; trial < 200; trial++) {
        Record record = made_up_record();
        record.partial = trial % 2;
        record.seed = random_magnitude(&random, 32);
        Case *one = add_made_up_case(&record, 4 * random_magnitude(&random, 44),
                                     RESULTS({"explicit", 1, 0.5}, {"from-the-future", 1, 0}));
        one->workload.touch = (double)random_between(&random, 1, 1000000) / 1e6;
        one->settings.device_memory = random_magnitude(&random, 44) - 1;
        randomise(&random, &record, &one->results[0]);
        randomise(&random, &record, &one->results[1]);
        cr_assert(record_summarise(&record));

        Text first = {0};
        Text second = {0};
        Record copy;
        Error error = {0};
        records_to_json(&record, 1, NULL, &first);
        cr_assert(record_from_json(first.data, first.length, &copy, &error), "%s", error.text);
        records_to_json(&copy, 1, NULL, &second);
        cr_assert_str_eq(first.data, second.data);
        const Result *result = &copy.cases[0].results[0];
        cr_assert_arr_eq(result->samples_s, one->results[0].samples_s, 7 * sizeof(double));
        cr_assert_eq(compare_tunings(&result->tuning, &one->results[0].tuning), 0);
        cr_assert(copy.cases[0].workload.touch == one->workload.touch && copy.seed == record.seed &&
                  result->trace.span_count == one->results[0].trace.span_count);
        text_free(&first);
        text_free(&second);
        record_free(&record);
        record_free(&copy);
    }
}

#define WITH_RESULT(result)                                                                        \
    "{\"format\":1,\"cases\":[{\"workload\":{\"elements\":8},\"results\":[" result "]}]}"
#define OK_RESULT "\"strategy\":\"cpu\",\"status\":\"ok\""

Test(record, the_least_that_format_1_promises_is_enough) {
    static const char json[] =
        WITH_RESULT("{" OK_RESULT ",\"samples_s\":[3,1.0,2],\"new\":{\"a\":[]}}");
    Record record;
    Error error = {0};
    cr_assert(record_from_json(json, strlen(json), &record, &error), "%s", error.text);
    const Case *one = &record.cases[0];
    cr_assert(one->workload.passes == 1 && one->workload.touch == 1 &&
              one->workload.input_bytes == 8);
    cr_assert(one->results[0].time.median == 2 && isnan(one->results[0].setup_s) &&
              isnan(one->link.upload_s));
    record_free(&record);
}

Test(record, a_bad_one_is_refused_with_the_place) {
    static const char *const cases[][2] = {
        {"", "empty"},
        {"[1]", "not a memstrat record"},
        {"{\"format\":1,\n\"cases\":[", "line 2, column 9: the file is cut short"},
        {"{\"format\":2,\"cases\":\"changed\"}", "format 2"},
        {"{\"format\":\"1\",\"cases\":[]}", "format: expected a whole number"},
        {"{\"format\":1}", "cases: expected a list, found nothing"},
        {"{\"format\":1,\"format\":1,\"cases\":[]}", "duplicate"},
        {"{\"format\":1,\"simulated\":\"no\",\"cases\":[]}", "simulated: expected true or false"},
        {"{\"format\":1,\"cases\":[{\"workload\":{\"elements\":1.5}}]}",
         "cases[0].workload.elements"},
        {WITH_RESULT("{" OK_RESULT ",\"samples_s\":[1,-1]}"), "cases[0].results[0].samples_s[1]"},
        {WITH_RESULT("{" OK_RESULT ",\"samples_s\":[null]}"), "found null"},
        {WITH_RESULT("{" OK_RESULT "}"), "needs a sample"},
        {WITH_RESULT("{\"strategy\":\"cpu\",\"status\":\"fine\"}"),
         "status: expected one of \"ok\""},
        {"\xFF\xFE{", "UTF-16LE"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Record record;
        Error error = {0};
        cr_assert_not(record_from_json(cases[i][0], strlen(cases[i][0]), &record, &error), "%s",
                      cases[i][0]);
        cr_assert_eq(error.kind, ERROR_USAGE);
        assert_contains(error.text, cases[i][1]);
        record_free(&record);
    }
}
