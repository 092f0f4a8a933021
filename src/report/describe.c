#include "report/describe.h"

#include "base/text.h"
#include "results/metrics.h"

const char *const group_titles[] = {"from pageable memory", "from pinned memory",
                                    "from unified (managed) memory", "with the CPU computing"};

static void extend(Label *label, Label part) {
    if (part.text[0]) {
        *label = label_of("%s%s%s", label->text, label->text[0] ? ", " : "", part.text);
    }
}

static Label describe_shape(const Workload *workload) {
    Label label = {""};
    if (workload->balanced) {
        extend(&label, label_of("work balanced"));
    } else if (workload->work > 0) {
        extend(&label, label_of("work %zu", workload->work));
    }
    if (workload->passes > 1) {
        extend(&label, label_of("%zu passes", workload->passes));
    }
    if (workload->touch < 1) {
        extend(&label, label_of("touch %g%%", 100 * workload->touch));
    }
    if (workload->steps > 1) {
        extend(&label, label_of("%zu steps", workload->steps));
    }
    if (workload->host_every) {
        extend(&label, label_of("host takes %g%% every %zu", 100 * workload->host_share,
                                workload->host_every));
    }
    if (workload->in_flight) {
        extend(&label, label_of("%s in flight", format_count(workload->in_flight, "frame").text));
    }
    return label;
}

static Label part_in_words(TuningPart part, size_t value) {
    const PartInfo *about = &tuning_parts[part];
    switch (part) {
    case PART_SCHEDULE:
    case PART_CHUNK_SIZES:
        return label_of("%s", about->names[value]);
    case PART_CHUNKS:
        return format_count(value, "chunk");
    case PART_STREAMS:
        return format_count(value, "stream");
    case PART_THREADS:
        return format_count(value, "thread");
    case PART_DOWNLOAD_PIECE:
    case PART_SLOT:
        return label_of("%s of %s", part == PART_SLOT ? "slots" : "pieces",
                        format_bytes(value).text);
    case PART_GPU_SHARE:
        return label_of("%g%% on the GPU", 100 * (double)value / (double)WHOLE_SHARE);
    default:
        return label_of("%s %s%s", about->name, part == PART_COPIES ? "by " : "",
                        about->names[value]);
    }
}

Label describe_settings(const Case *one) {
    const Settings *settings = &one->settings;
    unsigned taken = one->result_count ? 0 : ~0U;
    for (size_t r = 0; r < one->result_count; r++) {
        taken |= strategy_info(one->results[r].strategy)->options;
    }
    Tuning tuning = tuning_only(settings->tuning, taken);
    Label label = {""};
    for (TuningPart part = 0; part < PART_COUNT; part++) {
        if (tuning_get(&tuning, part)) {
            extend(&label, part_in_words(part, tuning_get(&tuning, part)));
        }
    }
    if (settings->block) {
        extend(&label, label_of("block %zu", settings->block));
    }
    if (settings->device_memory) {
        extend(&label, label_of("device memory %s", format_bytes(settings->device_memory).text));
    }
    return label;
}

Label describe_variant(const Case *one) {
    Label label = describe_shape(&one->workload);
    extend(&label, describe_settings(one));
    return label;
}

Label describe_size(const Workload *workload) {
    return format_bytes(workload_size(workload));
}

Label describe_workload(const Workload *workload) {
    Label label = describe_size(workload);
    extend(&label, describe_shape(workload));
    return label;
}

Label describe_case(const Case *one) {
    Label label = describe_size(&one->workload);
    extend(&label, describe_variant(one));
    return label;
}

Label describe_host_turns(const Workload *workload) {
    if (workload_host_turns(workload) == 0) {
        return (Label){""};
    }
    return label_of(
        "the host changing %g%% of the in-place data after every %s", 100 * workload->host_share,
        workload->host_every > 1 ? label_of("%zu steps", workload->host_every).text : "step");
}

static Label exact_bytes(size_t bytes) {
    if (bytes % KIB) {
        return label_of("%zu", bytes);
    }
    return bytes % MIB ? label_of("%zuKiB", bytes / KIB) : label_of("%zuMiB", bytes / MIB);
}

Label describe_workload_options(const Workload *workload) {
    Label work =
        workload->balanced ? label_of(" --work balanced") : label_of(" --work %zu", workload->work);
    Label size = has_own_lengths(workload)
                     ? label_of("--elements %zu", workload->elements)
                     : label_of("--size %s", exact_bytes(workload_size(workload)).text);
    return label_of(" %s%s%s%s", size.text, workload->balanced || workload->work ? work.text : "",
                    workload->passes > 1 ? label_of(" --passes %zu", workload->passes).text : "",
                    workload->touch < 1 ? label_of(" --touch %g%%", 100 * workload->touch).text
                                        : "");
}

Label describe_tuning_options(const Tuning *tuning) {
    Label label = {""};
    for (TuningPart part = 0; part < PART_COUNT; part++) {
        const PartInfo *about = &tuning_parts[part];
        size_t value = tuning_get(tuning, part);
        if (value == 0) {
            continue;
        }
        Label text = about->names ? label_of("%s", about->names[value]) : label_of("%zu", value);
        if (part == PART_DOWNLOAD_PIECE || part == PART_SLOT) {
            text = exact_bytes(value);
        } else if (part == PART_GPU_SHARE) {
            text = label_of("%g%%", 100 * (double)value / (double)WHOLE_SHARE);
        }
        label =
            label_of("%s%s--%s %s", label.text, label.text[0] ? " " : "", about->name, text.text);
    }
    return label;
}

bool has_picked_strategies(const Case *one) {
    return one->result_count <= STRATEGY_COUNT / 2;
}

Label describe_tuning(const Result *result) {
    const StrategyInfo *info = strategy_info(result->strategy);
    Tuning own = tuning_only(result->tuning, info->options);
    // With the chunks and the schedule given, these are what the other options default to.
    if (own.schedule && own.chunks) {
        own.graph = own.graph == GRAPH_OFF ? GRAPH_UNSET : own.graph;
        own.direct = own.direct == DIRECT_NONE ? DIRECT_UNSET : own.direct;
    }
    Label label = describe_tuning_options(&own);
    if (result->tuning.chunks && !strategy_takes(info, PART_CHUNKS)) {
        label = label_of("%s%s(%s on %s)", label.text, label.text[0] ? " " : "",
                         format_count(result->tuning.chunks, "chunk").text,
                         format_count(result->tuning.streams, "stream").text);
    }
    return label;
}

static const char *route_in_words(const Tuning *tuning) {
    bool by_kernel = tuning->copies == BY_KERNEL;
    if (tuning->schedule == TWO_WAY) {
        return ", with a copy kernel that uploads one chunk while it downloads the one before";
    }
    if (tuning->direct == DIRECT_ALL) {
        return ", with no copies: the kernel read and wrote mapped pinned memory";
    }
    if (tuning->direct == DIRECT_OUTPUTS) {
        return by_kernel ? ", with a copy kernel for the inputs, and the outputs written straight "
                           "to mapped pinned memory"
                         : ", with the outputs written straight to mapped pinned memory";
    }
    return by_kernel ? ", with copy kernels in place of cudaMemcpyAsync" : "";
}

Label describe_streams_form(const Case *one, const Result *result) {
    if (!result || !strategy_takes(strategy_info(result->strategy), PART_STREAMS)) {
        return (Label){""};
    }
    const Tuning *tuning = &result->tuning;
    const char *route = route_in_words(tuning);
    if (tuning->chunks == 1) {
        bool serial = tuning->direct <= DIRECT_NONE && one->workload.in_flight <= 1;
        return label_of("ran as a single chunk%s%s",
                        tuning->schedule == TWO_WAY ? ", with copy kernels" : route,
                        serial ? ", so it overlapped nothing" : "");
    }
    if (tuning->streams == 1) {
        return label_of("ran its chunks on one stream%s", route);
    }
    return route[0] ? label_of("ran its chunks on several streams%s", route) : (Label){""};
}

Label describe_roster(const Roster *roster) {
    Label label = {""};
    for (size_t i = 0; i < roster->count; i++) {
        label = label_of("%s%s%s", label.text, list_separator(i, roster->count), roster->names[i]);
    }
    return label;
}

Label describe_pcie(size_t generation, size_t width) {
    return label_of("PCIe %zu x%zu", generation, width);
}

const char *device_name(const Record *record) {
    if (record->device.name) {
        return record->device.name;
    }
    return record->host.cpu ? record->host.cpu : "an unnamed device";
}
