#include "compiler/ptx.h"

#include "base/arena.h"

#include <ctype.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

// A register or a symbol. Its marks are bits, whose meaning is the rule's.
typedef struct {
    const char *text;
    size_t length;
    unsigned marks;
} PtxName;

typedef struct {
    const char *opcode;
    unsigned address;     // The marks of what stands in square brackets,
    unsigned operands[2]; // of the first two other operands after the result,
    unsigned values;      // and of all those.
} Instruction;

typedef struct Flow {
    unsigned (*marks_of_symbol)(const struct Flow *flow, PtxName symbol);
    // Notes what it finds, and returns the marks of the instruction's result.
    unsigned (*rule)(struct Flow *flow, const Instruction *instruction);
    const char *name;
    RowParameters parameters;
    unsigned findings;

    void *marked; // A tree of the PtxNames of one function.
    Arena memory;
    bool changed;
} Flow;

static int compare_words(const void *first, const void *second) {
    const PtxName *a = first;
    const PtxName *b = second;
    return a->length != b->length ? compare_sizes(a->length, b->length)
                                  : memcmp(a->text, b->text, a->length);
}

static bool word_is(PtxName word, const char *text) {
    return compare_words(&word, &(PtxName){text, strlen(text)}) == 0;
}

static PtxName word_at(const char *text) {
    PtxName word = {text};
    while (isalnum((unsigned char)text[word.length]) ||
           (text[word.length] && strchr("_$%.:", text[word.length]))) {
        word.length++;
    }
    return word;
}

static unsigned marks_of(const Flow *flow, PtxName word) {
    PtxName *const *found = (PtxName *const *)tfind(&word, &flow->marked, compare_words);
    return found ? (*found)->marks : flow->marks_of_symbol(flow, word);
}

static void mark(Flow *flow, PtxName word, unsigned marks) {
    word.marks = marks | marks_of(flow, word);
    if (word.marks == marks_of(flow, word)) {
        return;
    }
    PtxName *kept = arena_allocate(&flow->memory, 1, sizeof *kept);
    PtxName **place =
        kept ? (*kept = word, (PtxName **)tsearch(kept, &flow->marked, compare_words)) : NULL;
    if (place) {
        (*place)->marks = word.marks;
    }
    flow->memory.failed |= !place;
    flow->changed |= place != NULL;
}

// Takes what follows the opcode, and returns its end.
static const char *follow_instruction(Flow *flow, const char *opcode, const char *start) {
    const char *end = start + strcspn(start, ";\f");
    const char *result_end = start;
    Instruction instruction = {opcode};
    size_t operand = 0;
    int depth = 0;
    bool in_address = false;
    for (const char *at = start; at < end;) {
        PtxName word = word_at(at);
        in_address = (in_address || *at == '[') && *at != ']';
        depth += (*at == '{' || *at == '[') - (*at == '}' || *at == ']');
        operand += *at == ',' && depth == 0;
        at += max_size(1, word.length);
        unsigned marks = word.length > 0 ? marks_of(flow, word) : 0;
        if (in_address) {
            instruction.address |= marks;
        } else if (operand > 0) {
            instruction.values |= marks;
            instruction.operands[operand == 2] |= operand <= 2 ? marks : 0;
        } else if (word.length > 0) {
            result_end = at;
        }
    }
    unsigned marks = flow->rule(flow, &instruction);
    for (const char *at = start; at < result_end; at += max_size(1, word_at(at).length)) {
        if (word_at(at).length > 0) {
            mark(flow, word_at(at), marks);
        }
    }
    return end;
}

// Passes over comments, directives, labels and predicates. Returns the function's end.
static const char *follow_once(Flow *flow, const char *at) {
    while (*at && *at != '\f') {
        PtxName word = word_at(at);
        if (*at == '/' || *at == '.') {
            at += strcspn(at, *at == '/' ? "\n\f" : ";\n\f");
        } else if (*at == '@') {
            at += strcspn(at, " \t\f");
        } else if (word.length > 0 && at[word.length - 1] != ':') {
            at = follow_instruction(flow, at, at + word.length);
        } else {
            at += max_size(1, word.length);
        }
    }
    return at;
}

static void keep(void *word) {
    (void)word;
}

// False if memory ran out.
static bool follow(Flow *flow, const char *code) {
    for (const char *end = code; *code; code = end + (*end != '\0')) {
        do {
            flow->changed = false;
            end = follow_once(flow, code);
        } while (flow->changed);
        tdestroy(flow->marked, keep);
        flow->marked = NULL;
    }
    bool ok = !flow->memory.failed;
    arena_free(&flow->memory);
    return ok;
}

static bool is_one_of(const Instruction *instruction, const char *opcodes) {
    return has_word(opcodes, instruction->opcode, strcspn(instruction->opcode, ". \t;"));
}

enum { ITS_ADDRESS = 1, ITS_OLD_VALUE = 2 };
enum { READ = 1, WRITTEN = 2, ESCAPES = 4 };

static unsigned marks_of_variable(const Flow *flow, PtxName symbol) {
    return word_is(symbol, flow->name) ? ITS_ADDRESS : 0;
}

static unsigned follow_variable(Flow *flow, const Instruction *instruction) {
    bool loads = is_one_of(instruction, " ld ldu ");
    bool stores = is_one_of(instruction, " st red atom ");
    bool reaches = instruction->address & ITS_ADDRESS;
    bool escapes = stores ? instruction->values & ITS_ADDRESS : reaches && !loads;
    bool uses_old_value = (instruction->address | instruction->values) & ITS_OLD_VALUE;
    flow->findings |= (reaches && !stores) || uses_old_value ? READ : 0;
    flow->findings |= (reaches && stores ? WRITTEN : 0) | (escapes ? ESCAPES : 0);
    return reaches && stores ? ITS_OLD_VALUE : instruction->values;
}

VariableUse flow_use_of_variable(const char *code, const char *symbol) {
    Flow flow = {marks_of_variable, follow_variable, symbol};
    bool known = !ptx_mentions(code, symbol) || follow(&flow, code);
    return (VariableUse){flow.findings & READ, flow.findings & WRITTEN,
                         !known || flow.findings & ESCAPES};
}

enum { OF_THREAD = 1, OF_ARRAY = 2, OF_COUNT = 4, OF_SCALAR = 8, OF_PRODUCT = 16 };
enum { STEPS = 1, IS_GUARDED = 2 };

static unsigned marks_of_parameter(const Flow *flow, PtxName symbol) {
    static const char infix[] = "_param_";
    size_t length = strlen(flow->name);
    if (strncmp(symbol.text, flow->name, length) != 0 ||
        strncmp(symbol.text + length, infix, strlen(infix)) != 0) {
        return word_is(symbol, "%tid.x") || word_is(symbol, "%ctaid.x") ? OF_THREAD : 0;
    }
    uint64_t bit = (uint64_t)1 << strtoul(symbol.text + length + strlen(infix), NULL, 10) % 64;
    return (flow->parameters.arrays & bit ? OF_ARRAY : 0) |
           (flow->parameters.count & bit ? OF_COUNT : 0) |
           (flow->parameters.scalar & bit ? OF_SCALAR : 0);
}

// Whether one operand has the mark `some`, and the other has `only` and no other.
static bool joins(const Instruction *instruction, unsigned some, unsigned only) {
    const unsigned *operands = instruction->operands;
    return (operands[0] & some && operands[1] == only) ||
           (operands[1] & some && operands[0] == only);
}

// A quotient, a remainder or a loaded value could be anything, so it loses its marks.
static unsigned follow_rows(Flow *flow, const Instruction *instruction) {
    if (strncmp(instruction->opcode, "ld.param", strlen("ld.param")) == 0) {
        return instruction->address;
    }
    if (instruction->address & OF_ARRAY && instruction->address & OF_PRODUCT) {
        flow->findings |= STEPS;
    }
    if ((is_one_of(instruction, " setp min ") && joins(instruction, OF_PRODUCT, OF_COUNT)) ||
        (is_one_of(instruction, " div ") && joins(instruction, OF_COUNT, OF_SCALAR))) {
        flow->findings |= IS_GUARDED;
    }
    if (is_one_of(instruction, " mul mad ") && joins(instruction, OF_THREAD, OF_SCALAR)) {
        return instruction->values | OF_PRODUCT;
    }
    return is_one_of(instruction, " mov cvt cvta add sub mul mad shl or ") ? instruction->values
                                                                           : 0;
}

bool flow_steps_by_rows(const char *code, const char *kernel, RowParameters parameters) {
    Flow flow = {marks_of_parameter, follow_rows, kernel, parameters};
    return follow(&flow, code) && flow.findings == STEPS;
}
