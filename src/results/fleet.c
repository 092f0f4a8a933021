#include "results/fleet.h"

#include "base/format.h"
#include "results/metrics.h"
#include "results/series.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define BIT(index, set) ((unsigned)(bool)(set) << (index))
// These make an outlier whatever the times say.
#define DISQUALIFYING                                                                              \
    (1U << WRONG_RESULT | 1U << OTHER_OUTPUT | 1U << FAILED_RUN | 1U << LOST_RESULT)

static const char *kept(Fleet *fleet, const char *text) {
    return arena_string(&fleet->memory, text ? text : "");
}

static bool add_problem(Fleet *fleet, const char *path, const Member *member, const char *reason,
                        Error *error) {
    Problem *problem = arena_allocate(&fleet->memory, 1, sizeof *problem);
    if (problem) {
        *problem = (Problem){kept(fleet, path), kept(fleet, reason), member};
        *(fleet->problems ? &fleet->last_problem->next : &fleet->problems) = problem;
        fleet->last_problem = problem;
        fleet->problem_count++;
    }
    return !fleet->memory.failed || FAIL_NO_MEMORY(error);
}

bool fleet_add_problem(Fleet *fleet, const char *path, const char *reason, Error *error) {
    return add_problem(fleet, path, NULL, reason, error);
}

static Standing standing_of(const Member *member, const Case *one) {
    Standing standing = {member, one->workload, one->settings, .best = STRATEGY_COUNT,
                         .suspects = member->suspects | BIT(FAILED_RUN, one->link.error)};
    const Result *winner = case_winner(one, GPU_STRATEGIES).result;
    for (StrategyId id = 0; id < STRATEGY_COUNT; id++) {
        const Result *result = case_measured(one, strategy_list[id].name);
        standing.median_s[id] = result ? result->time.median : NAN;
        standing.low_s[id] = result ? cautious_time(result).low : NAN;
        standing.best = result && result == winner ? id : standing.best;
        standing.close_to_best |=
            BIT(id, result && winner &&
                        closeness_of(cautious_time(result), cautious_time(winner)) != APART);
    }
    for (size_t r = 0; r < one->result_count; r++) {
        standing.suspects |= BIT(WRONG_RESULT, one->results[r].status == STATUS_WRONG) |
                             BIT(FAILED_RUN, one->results[r].status == STATUS_FAILED);
    }
    return standing;
}

bool fleet_add(Fleet *fleet, const char *path, const Record *record, Error *error) {
    Member *member = arena_allocate(&fleet->memory, 1, sizeof *member);
    if (fleet->count + record->case_count > fleet->capacity) {
        size_t capacity = 2 * fleet->capacity + record->case_count;
        Standing *standings = realloc(fleet->standings, capacity * sizeof *standings);
        if (!standings) {
            return FAIL_NO_MEMORY(error);
        }
        fleet->standings = standings;
        fleet->capacity = capacity;
    }
    if (!member) {
        return FAIL_NO_MEMORY(error);
    }
    const Device *device = &record->device;
    *member = (Member){
        kept(fleet, path),
        kept(fleet, record->host.name),
        kept(fleet, device->uuid),
        kept(fleet, device->pci_bus_id),
        device->index,
        kept(fleet, device->name),
        kept(fleet, record->host.cpu),
        kept(fleet, pipeline_name(record)),
        kept(fleet, record->source_hash),
        record->simulated,
        device->pcie,
        record->best_bytes_per_s[UPLOAD],
        BIT(NARROWED_LINK, link_is_narrowed(&device->pcie)) |
            BIT(SHARED_GPU, record->conditions.other_processes > 0) |
            BIT(THROTTLED, was_throttled(record)) | BIT(REMOTE_NODE, record->host.numa_warning) |
            BIT(DEBUG_BUILD, is_debug_build(record)),
        record->host.rank,
        record->host.ranks,
    };
    for (size_t c = 0; c < record->case_count; c++, fleet->count++) {
        fleet->standings[fleet->count] = standing_of(member, &record->cases[c]);
        fleet->standings[fleet->count].order = fleet->count;
        CaseAnswer answer = answer_of(record, &record->cases[c]);
        fleet->standings[fleet->count].answer = answer_copy(&answer, &fleet->memory);
    }
    fleet->records++;
    fleet->simulated |= record->simulated;
    if (record->partial || record->case_count == 0) {
        return add_problem(fleet, path, member,
                           record->partial ? "partial: the measurement was stopped before its end"
                                           : "the record has no cases",
                           error);
    }
    return !fleet->memory.failed || FAIL_NO_MEMORY(error);
}

static int compare_kinds(const Standing *a, const Standing *b) {
    const Member *x = a->member;
    const Member *y = b->member;
    int order = compare_sizes(x->simulated, y->simulated);
    order = order ? order : strcmp(x->gpu, y->gpu);
    order = order ? order : strcmp(x->cpu, y->cpu);
    order = order ? order : strcmp(x->pipeline, y->pipeline);
    order = order ? order : strcmp(x->source_hash, y->source_hash);
    return order ? order
                 : compare_cases(&(Case){a->workload, a->settings},
                                 &(Case){b->workload, b->settings});
}

// The runs of one GPU come to lie side by side.
static int by_kind_then_gpu(const void *left, const void *right) {
    const Standing *a = left;
    const Standing *b = right;
    int order = compare_kinds(a, b);
    order = order ? order : strcmp(a->member->host, b->member->host);
    order = order ? order : strcmp(a->member->uuid, b->member->uuid);
    return order ? order : compare_sizes(a->order, b->order);
}

static bool is_same_gpu(const Member *a, const Member *b) {
    return a == b || (a->uuid[0] && strcmp(a->uuid, b->uuid) == 0 && strcmp(a->host, b->host) == 0);
}

// Where the runs of the GPU at `first` end. The group must not have been ranked yet.
static size_t end_of_gpu(const Group *group, size_t first) {
    size_t end = first + 1;
    while (end < group->count &&
           is_same_gpu(group->standings[first].member, group->standings[end].member)) {
        end++;
    }
    return end;
}

static int by_ratio(const void *left, const void *right) {
    const Standing *a = left;
    const Standing *b = right;
    int order = compare_doubles(isnan(a->ratio) ? INFINITY : a->ratio,
                                isnan(b->ratio) ? INFINITY : b->ratio);
    return order ? order : compare_sizes(a->order, b->order);
}

// Of an even number, the lower of the middle two: so that of two machines the slow one stands out.
static double lower_median(double *values, size_t count) {
    median_of(values, count);
    return count ? values[(count - 1) / 2] : NAN;
}

typedef struct {
    double median;   // Of the GPUs' own medians.
    size_t usual_on; // The GPUs that have the figure in most of their runs.
} Poll;

// `figures` has one for each standing, NaN where it is unknown, and is overwritten.
static Poll poll_gpus(const Group *group, double *figures) {
    Poll poll = {0};
    size_t votes = 0;
    for (size_t first = 0, end = 0; first < group->count; first = end) {
        end = end_of_gpu(group, first);
        size_t known = 0;
        for (size_t i = first; i < end; i++) {
            figures[first + known] = figures[i];
            known += isnan(figures[i]) ? 0 : 1;
        }
        if (known > 0) {
            figures[votes++] = lower_median(figures + first, known);
        }
        poll.usual_on += 2 * known > end - first;
    }
    poll.median = lower_median(figures, votes);
    return poll;
}

static void find_medians(Group *group, double *scratch, unsigned *usual) {
    for (StrategyId id = 0; id < STRATEGY_COUNT; id++) {
        for (size_t i = 0; i < group->count; i++) {
            scratch[i] = group->standings[i].median_s[id];
        }
        Poll poll = poll_gpus(group, scratch);
        group->median_s[id] = poll.median;
        *usual |= BIT(id, 2 * poll.usual_on > group->gpus);
    }
}

static void number_runs(Group *group, Standing *standings) {
    for (size_t first = 0, end = 0; first < group->count; first = end, group->gpus++) {
        end = end_of_gpu(group, first);
        for (size_t i = first; i < end; i++) {
            standings[i].run = end - first > 1 ? i - first + 1 : 0;
        }
    }
}

// The runs that were won only settle a draw between the GPUs.
static void find_best(Group *group) {
    size_t most_runs = 0;
    for (StrategyId id = 0; id < STRATEGY_COUNT; id++) {
        size_t runs = 0;
        for (size_t first = 0, end = 0; first < group->count; first = end) {
            size_t before = runs;
            end = end_of_gpu(group, first);
            for (size_t i = first; i < end; i++) {
                runs += group->standings[i].best == id;
            }
            group->wins[id] += runs > before;
        }
        int order = compare_sizes(group->wins[id], group->wins[group->best]);
        if (order > 0 || (order == 0 && runs > most_runs)) {
            group->best = id;
            most_runs = runs;
        }
    }
}

double strategy_ratio(const Standing *standing, const Group *group, StrategyId id) {
    return standing->median_s[id] / group->median_s[id];
}

unsigned standing_out(const Standing *standing, const Group *group) {
    double bar = FAR_OFF * (standing->outlier ? fmax(1, standing->ratio) : 1);
    unsigned strategies = 0;
    for (StrategyId id = 0; id < STRATEGY_COUNT; id++) {
        strategies |= BIT(id, strategy_ratio(standing, group, id) >= bar);
    }
    return strategies & standing->far_off;
}

static void place(Standing *standing, const Group *group, unsigned usual, double threshold) {
    double ratios[STRATEGY_COUNT];
    size_t count = 0;
    for (StrategyId id = 0; id < STRATEGY_COUNT; id++) {
        double ratio = strategy_ratio(standing, group, id);
        standing->far_off |= BIT(id, isfinite(ratio) && ratio >= FAR_OFF &&
                                         standing->low_s[id] > group->median_s[id]);
        if (isfinite(ratio) &&
            (strategy_list[id].processor == ON_GPU || group->wins[group->best] == 0)) {
            ratios[count++] = ratio;
        }
        standing->suspects |=
            BIT(LOST_RESULT, (usual & 1U << id) && isnan(standing->median_s[id]) &&
                                 !(standing->suspects & DISQUALIFYING));
    }
    standing->ratio = median_of(ratios, count);
    standing->outlier = standing->ratio > 1 + threshold || (standing->suspects & DISQUALIFYING);
}

// A slot that allows less than the others' is a narrowed PCIe link too.
static void inspect_links(const Group *group, Standing *standings, double *scratch,
                          double threshold) {
    size_t count = group->count;
    double widest = 0;
    for (size_t i = 0; i < count; i++) {
        const Member *member = standings[i].member;
        scratch[i] = -member->upload_bytes_per_s;
        widest = fmax(widest, pcie_bytes_per_s(member->pcie.generation, member->pcie.width));
    }
    double usual_rate = -poll_gpus(group, scratch).median;
    for (size_t i = 0; i < count; i++) {
        const Member *member = standings[i].member;
        standings[i].suspects |= BIT(
            NARROWED_LINK, pcie_bytes_per_s(member->pcie.generation, member->pcie.width) < widest);
        standings[i].suspects |=
            BIT(SLOW_LINK, member->upload_bytes_per_s * (1 + threshold) < usual_rate &&
                               !(standings[i].suspects & ~DISQUALIFYING));
    }
}

// The runs that gave one answer.
typedef struct {
    const CaseAnswer *answer;
    const Member *last_voter;
    size_t gpus;
} Camp;

static Camp *camp_of(const CaseAnswer *answer, Camp *camps, size_t count) {
    Camp *camp = camps;
    while (camp < camps + count && camp->answer != answer &&
           compare_answers(camp->answer, answer) != ANSWERS_AGREE) {
        camp++;
    }
    return camp;
}

// An answer stands only if more GPUs gave it than any that differs, so in a draw neither does.
static void vote_on_answers(Standing *standings, size_t count, Camp *camps) {
    size_t camp_count = 0;
    for (const Standing *standing = standings; standing < standings + count; standing++) {
        if (!standing->answer.checksum && !standing->answer.summary.checksum) {
            continue;
        }
        Camp *camp = camp_of(&standing->answer, camps, camp_count);
        if (camp == camps + camp_count) {
            camps[camp_count++] = (Camp){&standing->answer, standing->member, 1};
        }
        camp->gpus += !is_same_gpu(camp->last_voter, standing->member);
        camp->last_voter = standing->member;
    }
    for (Standing *standing = standings; standing < standings + count; standing++) {
        const Camp *own = camp_of(&standing->answer, camps, camp_count);
        for (size_t i = 0; own < camps + camp_count && i < camp_count; i++) {
            standing->suspects |=
                BIT(OTHER_OUTPUT,
                    camps[i].gpus >= own->gpus &&
                        compare_answers(camps[i].answer, &standing->answer) == ANSWERS_DIFFER);
        }
    }
}

static int by_job_then_rank(const void *left, const void *right) {
    const Member *a = ((const Standing *)left)->member;
    const Member *b = ((const Standing *)right)->member;
    int order = compare_sizes(a->ranks, b->ranks);
    return order || a->ranks == 0 ? order : compare_doubles(a->rank, b->rank);
}

// A rank that died leaves no record, but those of the others say how many there were.
static bool find_missing_ranks(Fleet *fleet, Error *error) {
    Standing *all = fleet->standings;
    qsort(all, fleet->count, sizeof *all, by_job_then_rank);
    for (size_t first = 0, end = 0; first < fleet->count; first = end) {
        size_t ranks = all[first].member->ranks;
        size_t next = 0;
        for (; end < fleet->count && all[end].member->ranks == ranks; end++) {
            next += all[end].member->rank == (double)next;
        }
        if (next < ranks &&
            !fleet_add_problem(fleet, label_of("rank %zu of %zu", next, ranks).text,
                               "it is the first rank that has no record here", error)) {
            return false;
        }
    }
    return true;
}

static Group judge_group(Standing *standings, size_t count, double *scratch, double threshold) {
    Group group = {standings, count, .same_best = true};
    unsigned usual = 0;
    number_runs(&group, standings);
    find_medians(&group, scratch, &usual);
    find_best(&group);
    inspect_links(&group, standings, scratch, threshold);
    for (Standing *standing = standings; standing < standings + count; standing++) {
        place(standing, &group, usual, threshold);
        group.outliers += standing->outlier;
        group.uneven += standing_out(standing, &group) != 0;
        group.same_best &=
            standing->best == STRATEGY_COUNT || (standing->close_to_best & 1U << group.best);
    }
    qsort(standings, count, sizeof *standings, by_ratio);
    return group;
}

bool fleet_judge(Fleet *fleet, double threshold, Error *error) {
    fleet->threshold = threshold;
    if (fleet->count == 0) {
        return true;
    }
    if (!find_missing_ranks(fleet, error)) {
        return false;
    }
    Standing *all = fleet->standings;
    qsort(all, fleet->count, sizeof *all, by_kind_then_gpu);
    size_t groups = 1;
    for (size_t i = 1; i < fleet->count; i++) {
        groups += compare_kinds(&all[i - 1], &all[i]) != 0;
    }
    double *scratch = arena_allocate(&fleet->memory, fleet->count, sizeof *scratch);
    fleet->groups = arena_allocate(&fleet->memory, groups, sizeof *fleet->groups);
    Camp *camps = arena_allocate(&fleet->memory, fleet->count, sizeof *camps);
    if (!scratch || !camps || !fleet->groups) {
        return FAIL_NO_MEMORY(error);
    }
    for (size_t first = 0, end = 0; first < fleet->count; first = end) {
        while (end < fleet->count && compare_kinds(&all[first], &all[end]) == 0) {
            end++;
        }
        vote_on_answers(all + first, end - first, camps);
        fleet->groups[fleet->group_count] =
            judge_group(all + first, end - first, scratch, threshold);
        fleet->uneven += fleet->groups[fleet->group_count].uneven;
        fleet->outliers += fleet->groups[fleet->group_count++].outliers;
    }
    return true;
}

void fleet_free(Fleet *fleet) {
    free(fleet->standings);
    arena_free(&fleet->memory);
    *fleet = (Fleet){0};
}
