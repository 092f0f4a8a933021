// The compact form in which all the traces are held, and the three stages that work on it.
#pragma once

#include "base/error.h"
#include "profile/reader.h"
#include "profile/tables.h"
#include "results/record.h"

enum { USE_BITS = 64 - EVENT_BYTES_BITS, THREAD_BITS = 24, MAX_CALL_DEPTH = 6 };

#define LOW_BITS(value, bits) ((value) & (((uint64_t)1 << (bits)) - 1))

typedef enum {
    STEP_PLAIN,
    STEP_LARGE,         // A copy that boost would stage. Its subject is a Block.
    STEP_LARGE_IF_IDLE, // The same, unless a kernel is running.
    STEP_FILLING,       // Not a call: from here to its next copy, the thread may fill a buffer.
    STEP_MAPPING,       // Its Block has a handle in place of a size.
} StepRole;

// A call, or work on the GPU. Times count from the program's start.
typedef struct __attribute__((packed, aligned(4))) {
    uint64_t start;
    uint64_t end;
    uint32_t overhead; // It follows the end.
    uint32_t
        subject; // The place of a wait, the Use of a copy, or the Block of what has an address.
    uint32_t thread : THREAD_BITS; // The process, for work on the GPU.
    uint32_t kind : 5;
    uint32_t role : 3;
} Step;
_Static_assert(EVENT_KIND_END <= 1 << 5, "a kind must fit in a Step");

typedef struct {
    uint64_t address;
    uint64_t bytes : EVENT_BYTES_BITS;
    uint64_t use : USE_BITS;
} Block;

// A site within one process. The first is a blank, so that 0 stands for none.
typedef struct {
    uint32_t site;
    uint32_t process;
    uint64_t counted_to; // The address up to which its host buffers are in distinct_bytes.
    bool has_moved;      // It made a call, or its pages migrated.
    // While sweeping:
    uint32_t calls;
    uint32_t copies;
    uint32_t large_calls;
    uint32_t fillers; // Threads.
    uint32_t next_active;
    uint64_t since;
    bool is_listed;
    bool is_waiting;
    bool is_exposed;
    bool is_alone;
    bool last_was_large; // The wait and the GPU's work that follow a call count as it does.
    bool is_large;
    bool is_filling;
} Use;

typedef struct {
    Site site;
    uint32_t place;
    uint64_t host_ns;
    uint64_t waiting_ns;
    uint64_t exposed_ns;
    uint64_t gpu_ns;
    uint64_t alone_ns;
    uint64_t large_ns;
    uint64_t filling_ns;
    // While sweeping:
    uint32_t alone_uses;
    uint32_t large_uses;
    uint32_t filling_uses;
    uint64_t alone_since;
    size_t alive_bytes;
} SiteTally;

typedef struct {
    const char *path;
    size_t events;    // A child that outlives the program may add more while we read.
    HashTable stacks; // To their number in Digest.texts.
    HashTable gpus;   // To 1 + the index in Digest.gpus.
    // While sweeping:
    HashTable alive; // From an address to 1 + the index of its Block.
    void *managed;
    uint32_t kernels;
    uint32_t copying_uses;
    uint32_t first_active; // Of the uses with a call or a copy under way.
} Process;

typedef struct {
    uint32_t process;
    uint64_t unseen_since; // While loading: the end of its latest call that was no allocation.
    // While sweeping:
    uint32_t last_copy; // The Use of its latest call, if that was a copy.
    uint32_t depth;
    Step *open[MAX_CALL_DEPTH];
    uint32_t watching;
    uint32_t use;       // What its time goes to now.
    uint32_t next_fill; // The Use of its next copy, if that comes from a library's buffer.
    uint32_t fills;     // The same, while it is in no call.
    Part part;
} Thread;

typedef struct {
    unsigned char uuid[16];
    size_t bytes;
    bool is_used;
} SeenGpu;

typedef struct {
    Record *record;
    uint64_t start_ns;
    uint64_t wall_ns;
    bool failed; // For lack of memory.
    Arena scratch;
    LIST_OF(Process) processes;
    LIST_OF(Thread) threads;
    LIST_OF(SeenGpu) gpus;
    LIST_OF(const char *) texts; // Each different stack, numbered from 1.
    CodePlace *places;           // By that number. The first is the unknown place.
    uint32_t *first_at_place;    // For each stack, the first that has the same place.
    LIST_OF(SiteTally) sites;
    LIST_OF(Use) uses;
    LIST_OF(Step) steps;
    LIST_OF(Block) blocks;
    LIST_OF(Span) spans;
    size_t gpu_faults;
    size_t host_faults;
    HashTable text_numbers;
    HashTable gpu_numbers;
    HashTable site_numbers;
} Digest;

static inline double seconds_of(uint64_t ns) {
    return (double)ns / 1e9;
}

// Memsets and copies within a GPU keep it busy and leave PCIe free, as kernels do.
static inline Lane lane_of(unsigned kind) {
    if (kind == GPU_UPLOAD || kind == MIGRATION_TO_GPU) {
        return UPLOAD;
    }
    return kind == GPU_DOWNLOAD || kind == MIGRATION_TO_HOST ? DOWNLOAD : KERNEL;
}

static inline SiteTally *tally_of(const Digest *digest, uint32_t use) {
    return &digest->sites.items[digest->uses.items[use].site];
}

// Reads what is not an event in time: stacks, GPUs, refusals, and whether each trace is whole.
bool survey_traces(Digest *digest, Error *error);
// Makes the steps and the timeline, and counts each site's calls and bytes.
bool load_steps(Digest *digest, Error *error);
// Goes through the steps in order, and shares out the time.
void sweep_steps(Digest *digest);
