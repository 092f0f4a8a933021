// Prints the programs of examples/standalone/, which cmake/Embed.cmake builds into the library.
#include "report/code.h"

#include "report/describe.h"

#include <string.h>

typedef struct {
    const char *opening; // Of the line that sets it.
    Label value;         // "" leaves the line as it is.
} Constant;

static Label number_or_none(size_t value) {
    return value ? label_of("%zu", value) : (Label){""};
}

static Label truth_or_none(bool known, bool value) {
    return label_of("%s", (const char *[]){"", "false", "true"}[known + (known && value)]);
}

#define PART(name) (1U << PART_##name)

// No program has the two-way kernel. The nearest route is the default one of the copy engines, or
// for small arrays two streams.
static Tuning nearest_to_two_way(const Tuning *two_way, size_t elements) {
    if (elements > 8 * MIB) {
        return (Tuning){
            .chunk_sizes = TAPERED_SIZES, .copies = BY_ENGINE, .chunks = 20, .streams = 3};
    }
    return (Tuning){.chunk_sizes = two_way->chunk_sizes,
                    .copies = BY_KERNEL,
                    .chunks = two_way->chunks,
                    .streams = 2};
}

static Tuning taken_by_streams(Tuning tuning) {
    tuning = tuning_only(tuning, PART(CHUNK_SIZES) | PART(CHUNKS) | PART(STREAMS) | PART(COPIES) |
                                     PART(DOWNLOAD_PIECE));
    tuning.schedule = ROUND_ROBIN;
    tuning.direct = DIRECT_NONE;
    tuning.graph = GRAPH_OFF;
    tuning.chunk_sizes = tuning.chunks && !tuning.chunk_sizes ? EQUAL_SIZES : tuning.chunk_sizes;
    return tuning;
}

static Tuning taken_by_staged(Tuning tuning) {
    bool in_slot = tuning.direct == DIRECT_ALL;
    tuning = tuning_only(tuning, PART(STREAMS) | PART(SLOT) | PART(THREADS) |
                                     (in_slot ? 0 : PART(DOWNLOAD_PIECE)));
    tuning.copies = in_slot ? COPIES_UNSET : BY_ENGINE;
    tuning.direct = in_slot ? DIRECT_ALL : DIRECT_NONE;
    tuning.threads += tuning.threads == 1; // One of them only directs the GPU.
    return tuning;
}

ProgramTuning program_tuning(StrategyId strategy, size_t elements, const Tuning *measured,
                             const Tuning *asked) {
    bool staged = strategy == STRATEGY_STREAMS_STAGED;
    // Staging derives its chunks from the slot, and has no slot where it takes the arrays whole.
    unsigned derived = staged ? PART(STREAMS) | (measured->slot ? 0 : PART(CHUNKS)) : 0;
    Tuning own = tuning_only(*measured, strategy_list[strategy].options | derived);
    Tuning near =
        tuning_overlaid(own.schedule == TWO_WAY ? nearest_to_two_way(&own, elements) : own, asked);
    ProgramTuning tuning = {.wanted = tuning_overlaid(own, asked)};
    if (staged) {
        tuning.taken = taken_by_staged(near);
    } else if (strategy == STRATEGY_STREAMS || strategy == STRATEGY_STREAMS_REGISTERED) {
        tuning.taken = taken_by_streams(near);
    } else if (strategy == STRATEGY_MANAGED_STREAMS) {
        tuning.taken.chunks = near.chunks;
    }
    return tuning;
}

Label program_lacks(const ProgramTuning *tuning) {
    unsigned parts = 0;
    for (TuningPart part = 0; part < PART_COUNT; part++) {
        bool differs = tuning_get(&tuning->wanted, part) != tuning_get(&tuning->taken, part);
        parts |= (unsigned)differs << part;
    }
    Tuning lacking = tuning_only(tuning->wanted, parts);
    return describe_tuning_options(&lacking);
}

static void put_preface(Text *out, const ProgramTuning *tuning) {
    Label taken = describe_tuning_options(&tuning->taken);
    Label lacks = program_lacks(tuning);
    if (compare_tunings(&tuning->wanted, &(Tuning){0}) == 0) {
        return;
    }
    if (taken.text[0]) {
        text_add(out, "// This program has the tuning\n//     %s\n", taken.text);
    }
    if (lacks.text[0]) {
        text_add(out, "// This program does NOT follow\n//     %s\n", lacks.text);
    }
    text_put(out, "\n");
}

bool report_code(Text *out, StrategyId strategy, size_t elements, const ProgramTuning *choice) {
    const StandaloneProgram *program = standalone_programs;
    while (program->strategy && strcmp(program->strategy, strategy_list[strategy].name) != 0) {
        program++;
    }
    const Tuning *tuning = &choice->taken;
    const Constant constants[] = {
        {"constexpr size_t DEFAULT_LENGTH = ", number_or_none(elements)},
        {"constexpr size_t CHUNKS = ", number_or_none(tuning->chunks)},
        {"constexpr size_t STREAMS = ", number_or_none(tuning->streams)},
        {"constexpr size_t PIECE_BYTES = ", number_or_none(tuning->download_piece)},
        {"constexpr size_t THREADS = ", number_or_none(tuning->threads)},
        {"constexpr size_t SLOT_BYTES = ", number_or_none(tuning->slot)},
        {"constexpr bool TAPERED = ",
         truth_or_none(tuning->chunk_sizes, tuning->chunk_sizes == TAPERED_SIZES)},
        {"constexpr bool COPY_BY_KERNEL = ",
         truth_or_none(tuning->copies, tuning->copies == BY_KERNEL)},
        {"constexpr bool WORK_IN_SLOT = ",
         truth_or_none(tuning->direct, tuning->direct == DIRECT_ALL)},
    };
    if (program->strategy) {
        put_preface(out, choice);
    }
    for (const char *line = program->strategy ? program->text : ""; *line;) {
        size_t length = strcspn(line, "\n") + 1;
        size_t kept_from = 0;
        for (const Constant *constant = constants; constant < constants + COUNT_OF(constants);
             constant++) {
            if (constant->value.text[0] &&
                strncmp(line, constant->opening, strlen(constant->opening)) == 0) {
                text_add(out, "%s%s", constant->opening, constant->value.text);
                kept_from = strcspn(line, ";");
            }
        }
        text_append(out, line + kept_from, length - kept_from);
        line += length;
    }
    return program->strategy != NULL;
}
