// Traces, through the reader and into a profile.
#include "profile/digest.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check(const Profile *profile) {
    double total_s = 0;
    for (size_t part = 0; part < TIME_PART_COUNT; part++) {
        total_s += profile->part_s[part];
    }
    if (fabs(total_s - profile->wall_s) > 1e-12) {
        abort();
    }
    for (size_t i = 0; i < profile->site_count; i++) {
        const Site *site = &profile->sites[i];
        if (site->waiting_s > site->host_s || site->exposed_s > site->gpu_s ||
            site->alone_s > profile->wall_s ||
            site->alone_s > site->host_s - site->waiting_s + site->exposed_s + 1e-12) {
            abort();
        }
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char folder[] = "/tmp/fuzz-trace-XXXXXX";
    char path[64];
    if (!mkdtemp(folder)) {
        abort();
    }
    snprintf(path, sizeof path, "%s/1" TRACE_SUFFIX, folder);
    FILE *file = fopen(path, "wb");
    if (!file || fwrite(data, 1, size, file) != size || fclose(file) != 0) {
        abort();
    }
    Record record = {0};
    unsigned char uuid[16];
    bool ok = digest_traces(folder, 5, 1000000000, &record, uuid, &(Error){0});
    unlink(path);
    rmdir(folder);
    if (!ok || (size % sizeof(Event) != 0 && !record.partial)) {
        abort();
    }
    check(&record.profile);
    record_free(&record);
    return 0;
}
