// The best that the link and a launch can do, whatever the pipeline.
#pragma once

#include "engine/job.h"
#include "measure/request.h"
#include "platform/monitor.h"

typedef struct {
    double upload_bytes_per_s;
    double download_bytes_per_s;
    double launch_s;
} LinkRates;

bool probe_link(const Job *job, Monitor *monitor, LinkRates *rates, Error *error);
// Has each pair of the barrier's GPUs copy at once, and records how much that slows this one.
bool probe_neighbours(const Job *job, const BarrierMember *member, Record *record, Error *error);
