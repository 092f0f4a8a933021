// Prints the programs of examples/standalone/, which cmake/Embed.cmake builds into the library.
#include "report/report.h"

#include "report/describe.h"
#include "report/programs.h"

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

bool report_code(Text *out, StrategyId strategy, size_t elements, const Tuning *tuning) {
    const Program *program = standalone_programs;
    while (program->strategy && strcmp(program->strategy, strategy_list[strategy].name) != 0) {
        program++;
    }
    Tuning own = tuning_only(*tuning, strategy_list[strategy].options);
    // No program has the two-way kernel. The nearest route is the default one of the copy engines,
    // or for small arrays two streams.
    Tuning nearest = {.copies = BY_KERNEL, .chunks = tuning->chunks, .streams = 2};
    if (tuning->schedule == TWO_WAY) {
        nearest = elements > 8 * MIB ? (Tuning){0} : nearest;
        tuning = &nearest;
    }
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
    if (program->strategy && describe_tuning_options(&own).text[0]) {
        text_add(out,
                 "// The constants below follow this tuning, as far as the program has its "
                 "parts:\n// %s\n\n",
                 describe_tuning_options(&own).text);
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
