#include "profile/digest.h"

#include "base/text.h"
#include "profile/ranges.h"
#include "profile/steps.h"

#include <dirent.h>
#include <errno.h>
#include <math.h>
#include <string.h>

static int is_trace(const struct dirent *entry) {
    return matches_pattern(entry->d_name, "*" TRACE_SUFFIX);
}

static bool find_traces(Digest *digest, const char *folder, Error *error) {
    struct dirent **entries;
    int count = scandir(folder, &entries, is_trace, alphasort);
    if (count < 0) {
        return FAIL(error, ERROR_FAILED, "cannot read %s: %s", folder, strerror(errno));
    }
    for (int i = 0; i < count; i++) {
        size_t size = strlen(folder) + strlen(entries[i]->d_name) + 2;
        char *path = arena_allocate(&digest->scratch, size, 1);
        if (path) {
            snprintf(path, size, "%s/%s", folder, entries[i]->d_name);
            (void)APPEND(digest->processes, &digest->failed, (Process){.path = path});
        }
        free(entries[i]);
    }
    free(entries);
    return true;
}

// The costliest first. Migrations under a kernel cost time too, which alone_ns leaves out.
static uint64_t cost_of(const SiteTally *tally) {
    return max_size(tally->alone_ns, tally->site.kind == SITE_MANAGED ? tally->gpu_ns : 0);
}

static int compare_tallies(const void *left, const void *right) {
    const SiteTally *a = left;
    const SiteTally *b = right;
    int order = compare_sizes(b->site.processes > 0, a->site.processes > 0);
    order = order ? order : compare_sizes(cost_of(b), cost_of(a));
    return order ? order : compare_sizes(b->site.bytes, a->site.bytes);
}

static void write_sites(Digest *digest) {
    Profile *profile = &digest->record->profile;
    size_t count = 0;
    for (uint32_t use = 1; use < digest->uses.count; use++) {
        if (digest->uses.items[use].has_moved) {
            count += tally_of(digest, use)->site.processes++ == 0;
        }
    }
    qsort(digest->sites.items, digest->sites.count, sizeof(SiteTally), compare_tallies);
    profile->site_count = min_size(count, MAX_SITES);
    profile->sites_left_out = count - profile->site_count;
    profile->sites = arena_allocate(&digest->record->memory, profile->site_count, sizeof(Site));
    for (size_t i = 0; profile->sites && i < profile->site_count; i++) {
        const SiteTally *tally = &digest->sites.items[i];
        Site *site = &profile->sites[i];
        *site = tally->site;
        site->host_s = seconds_of(tally->host_ns);
        site->waiting_s = seconds_of(tally->waiting_ns);
        site->exposed_s = seconds_of(tally->exposed_ns);
        site->gpu_s = seconds_of(tally->gpu_ns);
        site->alone_s = seconds_of(tally->alone_ns);
        site->large_s = seconds_of(tally->large_ns);
        site->filling_s = seconds_of(tally->filling_ns);
        site->saving_s = site->setup_s = NAN;
    }
}

static Migration migration_of(const Digest *digest) {
    Migration total = {.gpu_faults = (double)digest->gpu_faults,
                       .host_faults = (double)digest->host_faults};
    for (size_t i = 0; i < digest->sites.count; i++) {
        total.to_gpu_bytes += (double)digest->sites.items[i].site.to_gpu_bytes;
        total.to_host_bytes += (double)digest->sites.items[i].site.to_host_bytes;
    }
    bool was_traced =
        total.to_gpu_bytes + total.to_host_bytes + total.gpu_faults + total.host_faults > 0;
    return was_traced ? total : (Migration){NAN, NAN, NAN, NAN};
}

static void write_timeline(const Digest *digest) {
    Record *record = digest->record;
    record->timeline = (Trace){
        .source = record->simulated ? TRACED_SIM : TRACED_CUPTI,
        .run_s = record->profile.wall_s,
        .migration = migration_of(digest),
        .spans = arena_allocate(&record->memory, digest->spans.count, sizeof(Span)),
    };
    if (record->timeline.spans && digest->spans.count > 0) {
        memcpy(record->timeline.spans, digest->spans.items, digest->spans.count * sizeof(Span));
        record->timeline.span_count = digest->spans.count;
    }
}

static void write_gpus(const Digest *digest, unsigned char device_uuid[16]) {
    const SeenGpu *busiest = NULL;
    for (size_t i = 0; i < digest->gpus.count; i++) {
        const SeenGpu *gpu = &digest->gpus.items[i];
        if (gpu->is_used) {
            digest->record->profile.gpus++;
            busiest = busiest && busiest->bytes >= gpu->bytes ? busiest : gpu;
        }
    }
    if (busiest) {
        memcpy(device_uuid, busiest->uuid, sizeof busiest->uuid);
    }
}

static void digest_free(Digest *digest) {
    for (size_t i = 0; i < digest->processes.count; i++) {
        Process *process = &digest->processes.items[i];
        free(process->stacks.slots);
        free(process->gpus.slots);
        free(process->alive.slots);
        ranges_free(process->managed);
    }
    void *owned[] = {
        digest->processes.items,    digest->threads.items,     digest->gpus.items,
        digest->texts.items,        digest->sites.items,       digest->uses.items,
        digest->steps.items,        digest->blocks.items,      digest->spans.items,
        digest->text_numbers.slots, digest->gpu_numbers.slots, digest->site_numbers.slots};
    for (size_t i = 0; i < COUNT_OF(owned); i++) {
        free(owned[i]);
    }
    arena_free(&digest->scratch);
}

bool digest_traces(const char *folder, uint64_t start_ns, uint64_t end_ns, Record *record,
                   unsigned char device_uuid[16], Error *error) {
    Digest digest = {
        .record = record, .start_ns = start_ns, .wall_ns = max_size(start_ns, end_ns) - start_ns};
    memset(device_uuid, 0, 16);
    bool ok = find_traces(&digest, folder, error) && survey_traces(&digest, error) &&
              load_steps(&digest, error);
    if (ok) {
        record->profile.processes = digest.processes.count;
        record->profile.wall_s = seconds_of(digest.wall_ns);
        record->profile.overlap_bound_s = NAN;
        sweep_steps(&digest);
        write_sites(&digest);
        write_timeline(&digest);
        write_gpus(&digest, device_uuid);
        ok = !(digest.failed || record->memory.failed) || FAIL_NO_MEMORY(error);
    }
    digest_free(&digest);
    return ok;
}
