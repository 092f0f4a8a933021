#include "record/describe.h"

#include "record/catalogue.h"
#include "record/metrics.h"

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
    return label;
}

Label describe_settings(const Settings *settings) {
    const Plan *plan = &settings->plan;
    Label label = {""};
    if (plan->schedule) {
        extend(&label, label_of("%s", schedule_names[plan->schedule]));
    }
    if (plan->chunk_sizes) {
        extend(&label, label_of("%s", chunk_sizes_names[plan->chunk_sizes]));
    }
    if (plan->chunks) {
        extend(&label, format_count(plan->chunks, "chunk"));
    }
    if (plan->streams) {
        extend(&label, format_count(plan->streams, "stream"));
    }
    if (plan->download_piece) {
        extend(&label, label_of("pieces of %s", format_bytes(plan->download_piece).text));
    }
    if (settings->block) {
        extend(&label, label_of("block %zu", settings->block));
    }
    if (settings->threads) {
        extend(&label, format_count(settings->threads, "thread"));
    }
    if (settings->device_memory) {
        extend(&label, label_of("device memory %s", format_bytes(settings->device_memory).text));
    }
    return label;
}

Label describe_variant(const Case *one) {
    Label label = describe_shape(&one->workload);
    extend(&label, describe_settings(&one->settings));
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

Label describe_plan(const Result *result) {
    const Plan *plan = &result->plan;
    if (strategy_is(result->strategy, PLANNED) && plan->schedule && plan->chunk_sizes) {
        size_t piece = plan->download_piece;
        Label pacing = piece % KIB ? label_of(" --download-piece %zu", piece)
                                   : label_of(" --download-piece %zuKiB", piece / KIB);
        return label_of("--schedule %s --chunk-sizes %s --chunks %zu --streams %zu%s",
                        schedule_names[plan->schedule], chunk_sizes_names[plan->chunk_sizes],
                        plan->chunks, plan->streams, piece ? pacing.text : "");
    }
    return describe_settings(&(Settings){
        .plan = {.chunks = plan->chunks, .streams = plan->streams},
        .threads = result->threads,
    });
}

const char *device_name(const Record *record) {
    if (record->device.name) {
        return record->device.name;
    }
    return record->host.cpu ? record->host.cpu : "an unnamed device";
}

const char *pipeline_name(const Record *record) {
    return record->pipeline ? record->pipeline : "vector add";
}
