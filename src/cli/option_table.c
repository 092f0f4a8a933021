#include "cli/options.h"

const CommandInfo command_table[COMMAND_COUNT] = {
    {"run", "", 0, 0, "Compare the strategies on one workload. This is the default."},
    {"sweep", "", 0, 0, "Compare them over a grid of sizes, shapes and settings."},
    {"advise", "", 0, 0, "Say which strategy suits your situation, with set-up counted."},
    {"timeline", "", 0, 0, "Show when each engine was busy, and how much overlapped."},
    {"report", "FILE...", 1, MAX_INPUTS, "Print saved records again, or convert them."},
    {"compare", "A.json B.json", 2, 2, "Mark each result of B faster, slower, same or unclear."},
    {"devices", "", 0, 0, "List each GPU and what it can do."},
};

#define IN(command) (1U << (command))
#define MEASURING (IN(RUN) | IN(SWEEP) | IN(ADVISE) | IN(TIMELINE))
#define SITUATION (MEASURING | WITH_FROM)
#define REPORTING (SITUATION | IN(REPORT))
#define ADVISING (IN(ADVISE) | WITH_FROM)

#define INTO(kind, member) .takes = (kind), .offset = offsetof(Options, member)
#define VALUE(member, ...) INTO(TAKES_VALUE, member), .rule = {__VA_ARGS__}
#define LIST(member, ...) INTO(TAKES_LIST, member), .rule = {__VA_ARGS__}
#define AXIS(axis, ...) LIST(request.axes[axis], __VA_ARGS__)
#define NAME(member, list, count) INTO(TAKES_NAME, member), .names = (list), .rule.maximum = (count)
#define OUTPUT(form) INTO(TAKES_PATH, paths[form])

static const char *const host_data_names[] = {"any", "malloc"};

const Option option_table[] = {
    {"size", "SIZE",
     "Bytes in each vector, or in a pipeline's widest array. Default: 256MiB, less on a small "
     "card; "
     "for sweep, 4KiB..1GiB.",
     SITUATION, LIST(sizes, AS_BYTES, 1, MAX_ELEMENTS)},
    {"elements", "N", "Elements in each array, instead of --size.", SITUATION,
     AXIS(AXIS_ELEMENTS, AS_ELEMENTS, 1, MAX_ELEMENTS)},
    {"work", "N|balanced",
     "Dependent multiply-adds for each element; balanced makes the kernel as long as the upload. "
     "Default: 0; for timeline, balanced.",
     SITUATION, AXIS(AXIS_WORK, AS_WORK, 0, MAX_WORK), .needs = MEMSTRAT_USES_WORK},
    {"passes", "N", "Times that the kernel goes over the data for each transfer. Default: 1.",
     SITUATION, AXIS(AXIS_PASSES, AS_COUNT, 1, MAX_PASSES)},
    {"touch", "P%",
     "Share of the inputs that the kernel reads, in scattered blocks. Default: 100%.", SITUATION,
     AXIS(AXIS_TOUCH, AS_PERCENT, 1, TOUCH_WHOLE), .needs = MEMSTRAT_USES_TOUCH},

    {"strategy", "A,B", "Run only these. Default: all; for timeline, explicit-pinned,streams.",
     MEASURING, INTO(TAKES_STRATEGIES, chosen)},
    {"skip", "A,B", "Leave these out; managed also leaves out managed-on-demand.", MEASURING,
     INTO(TAKES_STRATEGIES, skipped)},
    {"chunks", "N", "Chunks for streams; equal ones unless --chunk-sizes says. Default: tuned.",
     MEASURING, AXIS(AXIS_CHUNKS, AS_COUNT, 1, MAX_CHUNKS)},
    {"streams", "N", "Streams for streams; round-robin unless --schedule says. Default: tuned.",
     MEASURING, AXIS(AXIS_STREAMS, AS_COUNT, 1, MAX_STREAMS)},
    {"schedule", "NAME",
     "round-robin, or per-engine for one stream for each engine. Default: tuned.", MEASURING,
     NAME(request.settings.plan.schedule, schedule_names, SCHEDULE_COUNT)},
    {"chunk-sizes", "NAME", "equal, or tapered to shrink toward the end. Default: tuned.",
     MEASURING, NAME(request.settings.plan.chunk_sizes, chunk_sizes_names, CHUNK_SIZES_COUNT)},
    {"download-piece", "SIZE",
     "Download each chunk of streams in pieces of this size. Default: tuned; whole with --chunks.",
     MEASURING, VALUE(request.settings.plan.download_piece, AS_BYTES, 4 * KIB, MAX_ELEMENTS)},
    {"block", "N", "Threads in a block of the kernel. Default: the launcher's choice.", MEASURING,
     AXIS(AXIS_BLOCK, AS_COUNT, 1, MAX_BLOCK), .needs = MEMSTRAT_USES_BLOCK},
    {"threads", "N",
     "Host threads for cpu and streams-staged. Default: all allowed cores; streams-staged takes up "
     "to 16, or 32 if asked.",
     MEASURING, VALUE(request.settings.threads, AS_COUNT, 1, MAX_THREADS)},
    {"device-memory", "SIZE", "The most GPU memory that a strategy may take.", SITUATION,
     VALUE(request.settings.device_memory, AS_BYTES, 1, MAX_ELEMENTS)},
    {"device", "N", "The GPU to use. Default: 0.", MEASURING,
     VALUE(request.device, AS_COUNT, 0, 1023)},
    {"no-bind", NULL, "Do not bind to the GPU's NUMA node.", MEASURING,
     INTO(TAKES_NOTHING, request.no_bind)},

    {"repeats", "N",
     "Timed runs of each strategy. Default: until the interval is tight, or --budget.", MEASURING,
     VALUE(request.sampling.repeats, AS_COUNT, 1, MAX_REPEATS)},
    {"budget", "TIME",
     "Sampling time for each strategy in each case, past nine runs. Default: 0.5s.", MEASURING,
     VALUE(budget_us, AS_SECONDS, 1000, 3600000000)},
    {"rounds", "N",
     "Times that each strategy is set up afresh; its runs spread over them. Default: 3.", MEASURING,
     VALUE(request.sampling.rounds, AS_COUNT, 1, MAX_ROUNDS)},
    {"warmup", "N", "Untimed runs at the start of each round. Default: 1.", MEASURING,
     VALUE(request.sampling.warmup, AS_COUNT, 0, MAX_REPEATS)},
    {"seed", "N", "Picks the input values. Default: 0.", MEASURING,
     VALUE(request.seed, AS_COUNT, 0, UINT32_MAX)},

    {"runs", "N", "How often your program reuses its buffers. Default: 1000.", ADVISING,
     VALUE(runs, AS_COUNT, 1, 1000000000000)},
    {"host-data", "NAME", "malloc if your buffers cannot be reallocated. Default: any.", ADVISING,
     NAME(host_data, host_data_names, COUNT_OF(host_data_names))},
    {"from", "FILE", "Answer from this record instead of measuring.", ADVISING,
     INTO(TAKES_PATH, from)},
    {"fail-above", "P%", "Exit 4 if a result is surely more than this much slower, or has broken.",
     IN(COMPARE), VALUE(fail_above, AS_PERCENT, 1, 100 * TOUCH_WHOLE)},

    {"json", "FILE", "Save as JSON. A FILE of - is standard output, which then holds nothing else.",
     REPORTING | IN(DEVICES), OUTPUT(JSON_FORM)},
    {"csv", "FILE", "Save one row for each result.", REPORTING, OUTPUT(CSV_FORM)},
    {"markdown", "FILE", "Save the report as Markdown.", REPORTING | IN(COMPARE),
     OUTPUT(MARKDOWN_FORM)},
    {"html", "FILE", "Save the report as one self-contained page with charts.", REPORTING,
     OUTPUT(HTML_FORM)},
    {"svg", "DIR", "Save each chart of that page in this folder.", REPORTING,
     INTO(TAKES_PATH, svg_folder)},
    {"trace", "FILE", "Save the timelines as a Chrome trace, for Perfetto.",
     IN(RUN) | IN(TIMELINE) | IN(REPORT), OUTPUT(TRACE_FORM)},

    {"help", NULL, "Show the help.", ~0U, INTO(TAKES_NOTHING, help)},
    {"version", NULL, "Show the version.", ~0U, INTO(TAKES_NOTHING, version)},
};
