#include "cli/options.h"

const CommandInfo command_table[COMMAND_COUNT] = {
    {"run", "", 0, 0, "Compare the strategies on one workload (the default)."},
    {"sweep", "", 0, 0, "Compare them over a grid of sizes and settings."},
    {"advise", "", 0, 0, "Say which strategy suits you, with set-up counted."},
    {"timeline", "", 0, 0, "Show how far copies and kernels overlapped."},
    {"report", "FILE...", 1, SIZE_MAX, "Print saved records again, or convert them."},
    {"compare", "A.json B.json", 2, 2, "Say what is faster or slower in record B than in A."},
    {"devices", "", 0, 0, "List each GPU and what it can do."},
    {"fleet", "PATH...", 1, SIZE_MAX, "Rank the records of many GPUs, and name the outliers."},
    {"code", "", 0, 0, "Print a standalone CUDA program for one strategy."},
    {"profile", "-- PROGRAM [ARGS]", 1, SIZE_MAX,
     "Run a program, and name its lines that lose time."},
    {"boost", "-- PROGRAM [ARGS]", 1, SIZE_MAX,
     "Run a program with its pageable copies made faster."},
};

#define IN(command) (1U << (command))
#define MEASURING (IN(RUN) | IN(SWEEP) | IN(ADVISE) | IN(TIMELINE))
#define SITUATION (MEASURING | WITH_FROM)
#define REPORTING (SITUATION | IN(REPORT) | IN(FLEET))
#define ADVISING (IN(ADVISE) | WITH_FROM)

#define INTO(kind, member) .takes = (kind), .offset = offsetof(Options, member)
#define VALUE(member, ...) INTO(TAKES_VALUE, member), .rule = {__VA_ARGS__}
#define FIELD(id) .takes = TAKES_VALUE, .field = &request_fields[FIELD_##id]
#define LIST(id) .takes = TAKES_LIST, .field = &request_fields[FIELD_##id]
#define NAME(member, list) INTO(TAKES_NAME, member), .names = (list), .rule.maximum = COUNT_OF(list)
#define TUNING(member, ...) VALUE(request.settings.tuning.member, __VA_ARGS__)
#define TUNING_NAME(member) NAME(request.settings.tuning.member, member##_names)
#define OUTPUT(form) INTO(TAKES_PATH, paths[form])

static const char *const host_data_names[] = {"any", "malloc"};
// In the order of builtin_pipelines.
static const char *const builtin_names[] = {"vector-add", "saxpy",  "blur",
                                            "dot",        "lookup", "solver"};

const Option option_table[] = {
    {"size", "SIZE",
     "Bytes in each vector, or in a workload's widest array. Default: 256MiB, less on a small "
     "card; for sweep, 4KiB..1GiB.",
     SITUATION | IN(CODE), LIST(SIZE), .brief = "Bytes in each array, such as 64MiB.",
     .heading = "What to measure"},
    {"elements", "N", "Elements in each array (rows, for blur), instead of --size.",
     SITUATION | IN(CODE), LIST(ELEMENTS)},
    {"pipeline", "NAME",
     "The built-in workload: vector-add, saxpy, blur, dot, lookup or solver. Default: vector-add.",
     SITUATION, NAME(builtin, builtin_names), .needs = NEEDS_BUILTINS},
    {"work", "N|balanced",
     "Extra multiply-adds for each element of vector add; balanced makes the kernel as long as the "
     "upload. Default: 0; for timeline, balanced.",
     SITUATION | IN(CODE), LIST(WORK), .needs = MEMSTRAT_USES_WORK,
     .brief = "Extra arithmetic for each element of vector add."},
    {"passes", "N", "How often the kernel goes over the data for each transfer. Default: 1.",
     SITUATION | IN(CODE), LIST(PASSES), .brief = "How often the kernel goes over the data."},
    {"touch", "P%",
     "The share of its inputs that vector add reads, in scattered blocks. Default: 100%.",
     SITUATION | IN(CODE), LIST(TOUCH), .needs = MEMSTRAT_USES_TOUCH},
    {"steps", "N",
     "Steps in a run of the solver or a kernel file. Default: 100 for the solver; for a kernel "
     "file, what it declares, or 1.",
     SITUATION, FIELD(STEPS), .needs = NEEDS_HOST_STEP},
    {"host-every", "N",
     "The host changes the in-place data after every N steps. Default: 25 for the solver; for a "
     "kernel file, never.",
     SITUATION, FIELD(HOST_EVERY), .needs = NEEDS_HOST_STEP},
    {"host-share", "P%", "The share of that data which the host changes. Default: 1%.", SITUATION,
     FIELD(HOST_SHARE), .needs = NEEDS_HOST_STEP},
    {"in-flight", "N",
     "Treat runs as frames, keep this many going at once, and report frames a second and latency.",
     SITUATION, FIELD(IN_FLIGHT)},

    {"kernel", "FILE.cu", "Measure the kernel in this file instead.", SITUATION,
     INTO(TAKES_PATH, kernel), .needs = NEEDS_BUILTINS, .brief = "Measure the kernel in this file.",
     .heading = "Your own kernel"},
    {"declare", "TEXT",
     "What would follow #pragma memstrat in that file, such as 'uncut'. May be repeated.",
     SITUATION, INTO(TAKES_WORDS, declarations), .needs = NEEDS_BUILTINS,
     .brief = "A fact about that kernel, such as 'in_place y'."},
    {"include", "FOLDER", "Look there too for that file's headers; also -I. May be repeated.",
     SITUATION, INTO(TAKES_WORDS, include_folders), .needs = NEEDS_BUILTINS},
    {"define", "NAME=VALUE", "Define a macro for that file; also -D. May be repeated.", SITUATION,
     INTO(TAKES_WORDS, macros), .needs = NEEDS_BUILTINS},
    {"set", "A=1,B=2", "Values for that kernel's scalar parameters.", SITUATION,
     INTO(TAKES_TEXT, scalars), .needs = NEEDS_BUILTINS},
    {"input", "NAME=FILE.npy",
     "Your own data for one of that kernel's arrays. May be repeated. Default: generated values.",
     SITUATION, INTO(TAKES_WORDS, input_files), .needs = NEEDS_BUILTINS,
     .brief = "Your own data for one of its arrays."},
    {"expect", "NAME=FILE.npy",
     "The right values of one of its outputs, for those inputs. May be repeated.", MEASURING,
     INTO(TAKES_WORDS, expected_files), .needs = NEEDS_BUILTINS},

    {"strategy", "A,B",
     "Use only these, or all. Default: all; for timeline, explicit-pinned,streams. code takes just "
     "one.",
     MEASURING | IN(CODE) | IN(COMPARE), INTO(TAKES_STRATEGIES, chosen),
     .brief = "Use only these strategies.", .heading = "Strategies and GPUs"},
    {"skip", "A,B", "Leave these out. Naming managed leaves out all that use unified memory.",
     MEASURING | IN(COMPARE), INTO(TAKES_STRATEGIES, skipped),
     .brief = "Leave these strategies out."},
    {"require", "A,B", "Exit 1 if one of these did not run.", MEASURING,
     INTO(TAKES_STRATEGIES, required)},
    {"device", "N,M|all",
     "The GPUs to measure, one after another. Default: 0; under srun or mpirun, the rank's place "
     "on its host.",
     MEASURING, INTO(TAKES_DEVICES, devices), .rule = {AS_COUNT, 0, 1023},
     .brief = "The GPUs to measure."},
    {"device-memory", "SIZE", "The most GPU memory that a strategy may take.", SITUATION,
     FIELD(DEVICE_MEMORY)},
    {"together", NULL, "Then measure those GPUs again, all at the same moment.",
     IN(RUN) | IN(SWEEP), INTO(TAKES_NOTHING, together)},
    {"no-bind", NULL, "Do not move threads and memory to the GPU's NUMA node.", MEASURING,
     INTO(TAKES_NOTHING, request.no_bind)},

    {"runs", "N", "How often your program reuses its buffers. Default: 1000.", ADVISING,
     VALUE(runs, AS_COUNT, 1, 1000000000000), .brief = "How often your program reuses its buffers.",
     .heading = "Advice and gates"},
    {"host-data", "NAME", "malloc if your buffers must stay in pageable memory. Default: any.",
     ADVISING, NAME(host_data, host_data_names),
     .brief = "malloc if your buffers must stay pageable."},
    {"from", "FILE",
     "Take the figures from this saved record, and measure nothing. advise then refuses the "
     "options of a measurement. In code, the options of the workload only pick the record's case.",
     ADVISING | IN(CODE), INTO(TAKES_PATH, from),
     .brief = "Take the figures from this saved record."},
    {"fail-above", "P%",
     "Exit 4 if a result is more than this much slower, or is wrong, failed or lost, or if the "
     "outputs differ.",
     IN(COMPARE) | IN(FLEET), VALUE(fail_above, AS_PERCENT, 1, 100 * WHOLE_SHARE),
     .brief = "Exit 4 if a result is this much slower, or wrong."},

    {"compare", NULL,
     "Run the program several times, with and without boost in turns, and compare the times, the "
     "output and the exit status.",
     IN(BOOST), INTO(TAKES_NOTHING, compare),
     .brief = "Run it several times, both ways, and give the gain.",
     .heading = "Boosting a program"},
    {"quiet", NULL, "Leave out the line that says what was staged.", IN(BOOST),
     INTO(TAKES_NOTHING, quiet), .brief = "Leave out the line that says what was staged."},

    {"json", "FILE",
     "Save as JSON. A FILE of - is standard output, except in profile and boost. When measuring, "
     "{host}, "
     "{rank} and {device} are filled into any output's name.",
     REPORTING | IN(DEVICES) | IN(COMPARE) | IN(PROFILE) | IN(BOOST), OUTPUT(JSON_FORM),
     .brief = "Save as JSON.", .heading = "Saving"},
    {"csv", "FILE", "Save one row for each result.", REPORTING, OUTPUT(CSV_FORM),
     .brief = "Save one row for each result."},
    {"markdown", "FILE", "Save the report as Markdown.",
     REPORTING | IN(COMPARE) | IN(PROFILE) | IN(BOOST), OUTPUT(MARKDOWN_FORM),
     .brief = "Save the report as Markdown."},
    {"html", "FILE", "Save the report as one self-contained page with charts.",
     REPORTING | IN(PROFILE) | IN(BOOST), OUTPUT(HTML_FORM),
     .brief = "Save the report as a page with charts."},
    {"svg", "DIR", "Save each chart of that page in this folder.", REPORTING | IN(PROFILE),
     INTO(TAKES_PATH, svg_folder)},
    {"junit", "FILE", "Save each result as a test in JUnit's XML, for CI.",
     MEASURING | IN(REPORT) | IN(COMPARE) | IN(FLEET), OUTPUT(JUNIT_FORM),
     .brief = "Save each result as a test, for CI."},
    {"trace", "FILE", "Save the timelines as a Chrome trace, for Perfetto.",
     IN(RUN) | IN(TIMELINE) | IN(REPORT) | IN(PROFILE), OUTPUT(TRACE_FORM)},
    {"resume", NULL, "Keep the cases that the --json file already has, and measure the rest.",
     IN(SWEEP), INTO(TAKES_NOTHING, resume)},

    {"repeats", "N",
     "Timed runs of each strategy. Default: until its time is known to 1%, or --budget is spent. "
     "For boost --compare, runs each way; 5 by default.",
     MEASURING | IN(BOOST), FIELD(REPEATS), .heading = "How long to measure"},
    {"budget", "TIME",
     "How long to go on timing each strategy in each case. Nine runs are made however long they "
     "take. Default: 0.5s.",
     MEASURING, VALUE(budget_us, AS_SECONDS, 1000, 3600000000)},
    {"rounds", "N",
     "How often each strategy is set up afresh; its runs are spread over these rounds. Default: 3.",
     MEASURING, FIELD(ROUNDS)},
    {"warmup", "N", "Untimed runs at the start of each round, or of boost --compare. Default: 1.",
     MEASURING | IN(BOOST), FIELD(WARMUP)},
    {"seed", "N", "Picks the input values. Default: 0.", MEASURING, FIELD(SEED)},

    {"help", NULL, "Show this help. -h shows the everyday options only.", ~0U,
     INTO(TAKES_NOTHING, help), .brief = "Show every option.", .heading = "Help"},
    {"version", NULL, "Show the version.", ~0U, INTO(TAKES_NOTHING, version),
     .brief = "Show the version."},

    {"chunks", "N",
     "How many parts streams, streams-registered and managed-streams cut the arrays into; equal "
     "ones unless --chunk-sizes says otherwise. Default: tuned.",
     MEASURING | IN(CODE), LIST(CHUNKS),
     .heading = "Tuning, which memstrat does itself if you leave it open"},
    {"streams", "N",
     "How many CUDA streams the chunks of streams and streams-registered take turns on. Default: "
     "tuned.",
     MEASURING | IN(CODE), LIST(STREAMS)},
    {"schedule", "NAME",
     "round-robin gives each chunk one stream; per-engine has one stream each for uploads, kernels "
     "and downloads; two-way has one kernel copy in both directions. Default: tuned.",
     MEASURING, TUNING_NAME(schedule)},
    {"chunk-sizes", "NAME", "equal, or tapered to make them shrink toward the end. Default: tuned.",
     MEASURING | IN(CODE), TUNING_NAME(chunk_sizes)},
    {"download-piece", "SIZE", "Download each chunk in pieces of this size. Default: tuned.",
     MEASURING | IN(CODE), TUNING(download_piece, AS_BYTES, 4 * KIB, MAX_ELEMENTS)},
    {"copies", "NAME",
     "engine has the GPU's copy engines move the chunks; kernel has a small kernel do it. Default: "
     "tuned.",
     MEASURING | IN(CODE), TUNING_NAME(copies)},
    {"direct", "NAME",
     "Which arrays the kernel reaches in pinned memory, with no copy: none, outputs or all. "
     "Default: tuned.",
     MEASURING, TUNING_NAME(direct)},
    {"graph", "on|off", "Record a run of streams in a CUDA graph, and replay it. Default: tuned.",
     MEASURING, TUNING_NAME(graph)},
    {"slot", "SIZE", "The size of each pinned buffer of streams-staged. Default: tuned.",
     MEASURING | IN(CODE), TUNING(slot, AS_BYTES, 256, MAX_ELEMENTS)},
    {"gpu-share", "P%", "The share of the elements that hybrid gives the GPU. Default: tuned.",
     MEASURING, TUNING(gpu_share, AS_PERCENT, 1, WHOLE_SHARE)},
    {"block", "N", "Threads in a block of the kernel. Default: the workload's own.", MEASURING,
     LIST(BLOCK), .needs = MEMSTRAT_USES_BLOCK},
    {"threads", "N",
     "Host threads for cpu, hybrid and streams-staged, which takes no more than 32. Default: "
     "tuned, up to the allowed cores.",
     MEASURING | IN(CODE), TUNING(threads, AS_COUNT, 1, MAX_THREADS)},
};

// A record may be of any pipeline, so its reader is offered what any of them has.
bool option_is_offered(const Option *option, const Options *options) {
    const memstrat_pipeline *pipeline = options->request.pipeline;
    uint64_t has =
        options->kernel
            ? MEMSTRAT_USES_BLOCK
            : pipeline->uses & (MEMSTRAT_USES_WORK | MEMSTRAT_USES_TOUCH | MEMSTRAT_USES_BLOCK);
    bool open_question =
        options->builtins && !options->names_pipeline && (options->from || options->help);
    has |= (options->builtins ? NEEDS_BUILTINS : 0) |
           (pipeline->host_step || options->kernel || open_question ? NEEDS_HOST_STEP : 0);
    return (option->needs & ~has) == 0;
}
