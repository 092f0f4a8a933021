// What was seen of another program, and what each fix would save. It is a part of a Record.
// What was not measured is NaN or a NULL string.
#pragma once

#include "base/device_facts.h"
#include "base/events.h"

enum { MAX_SITES = 100, MAX_PROFILE_SPANS = 20000 };

// Where in the person's own code. With no debug information there is no file.
typedef struct {
    const char *file;
    size_t line;
    const char *function;
    const char *address; // Such as "app+0x1a2b", or NULL in Python.
    // "torch", "cupy", "numba", "jax" or "thrust" if one of them made the call; else NULL.
    const char *library;
    const char *callee; // The library's function that the line called, such as "cupy.asarray".
} CodePlace;

typedef enum {
    SITE_UPLOAD,
    SITE_DOWNLOAD,
    SITE_ALLOCATE,
    SITE_PIN,
    SITE_MANAGED,
    SITE_KIND_COUNT
} SiteKind;

typedef enum {
    FIX_NONE,
    FIX_PIN,      // Keep one pinned buffer.
    FIX_DROP_IN,  // memstrat's own copy. Release 1.2 also chose it where boost now serves.
    FIX_JOIN,     // Many small copies as one.
    FIX_HOIST,    // Allocate or pin once, outside the loop.
    FIX_OVERLAP,  // Only for a whole program, and only as a bound.
    FIX_PREFETCH, // These three are hints for unified memory, whose saving is a bound or NaN.
    FIX_READ_MOSTLY,
    FIX_PREFERRED_LOCATION,
    FIX_BOOST, // These two are only for a whole program, and the second only as a bound.
    FIX_KEEP,
    FIX_COUNT
} Fix;

// Their names in files and reports; NULL for an unset value.
extern const char *const site_kind_names[SITE_KIND_COUNT];
extern const char *const host_kind_names[HOST_KIND_COUNT];
extern const char *const fix_names[FIX_COUNT];

// The calls of one kind, on one kind of host memory, that one line of code made.
typedef struct {
    CodePlace place;
    SiteKind kind;
    HostKind memory;
    size_t count;
    size_t bytes;
    size_t largest_bytes;  // Of one call.
    size_t distinct_bytes; // What it takes to hold every host buffer of its copies; for
                           // allocations, the most that were alive at once.
    size_t processes;      // That made such calls.
    // The host's time in its calls, and in the waits that follow its copies from the same line. For
    // allocations it includes freeing them, wherever that was done.
    double host_s;
    double waiting_s; // The part of host_s in which a kernel, or another site's copy, was running.
    double exposed_s; // The GPU's time in its copies, where no kernel ran beside them and host_s
                      // does not cover it.
    double gpu_s;     // All the GPU's time in its copies.
    double alone_s;   // host_s - waiting_s + exposed_s, as a share of the wall clock: threads and
                      // processes that ran at once count once.
    // For copies:
    size_t large_count; // Of those that boost would stage, by their size.
    size_t large_bytes;
    double large_s;              // Their part of alone_s.
    size_t library_staged_bytes; // That went through a pinned buffer of a library's own.
    double filling_s;      // At most this much unseen time went to filling or emptying that buffer.
    size_t repeated_bytes; // Uploads of what seemed to have been uploaded before.
    size_t returned_bytes; // What seemed to come down only to go back, counted at both lines.
    // For SITE_MANAGED, which is an allocation:
    size_t to_gpu_bytes;
    size_t to_host_bytes;
    size_t bounced_bytes; // Moved in the same direction once more.
    size_t faults;
    size_t prefetches;

    Fix fix;         // A change to this line.
    double saving_s; // With its set-up taken off.
    double setup_s;
    bool is_bound;         // It saves at most that.
    double boost_saving_s; // Its share of the profile's.
    double keep_bound_s;   // The most that not moving its repeated and returned bytes could save.
} Site;

// Bandwidths of this machine, measured after the program had ended.
typedef struct {
    double pinned_bytes_per_s[LANE_COUNT];
    double pageable_bytes_per_s[LANE_COUNT]; // By cudaMemcpy, which is how joined copies would go.
    double drop_in_bytes_per_s[LANE_COUNT];
    double fresh_bytes_per_s; // The drop-in download, into memory that was never touched.
    double drop_in_setup_s;   // What its first call in a process takes beyond the copy.
    double pin_bytes_per_s;   // Allocating pinned memory and freeing it.
    double fill_bytes_per_s;  // One core's memcpy into pinned memory.
    double small_copy_s;      // One pinned copy of a few bytes, with the wait for it.
    const char *error;        // Why there are none.
} Routes;

// The parts of the wall clock. Each instant goes to the first of these that applies.
typedef enum {
    PART_OVERLAP, // A copy and a kernel ran at once.
    PART_KERNEL,
    PART_UPLOAD, // On the GPU, or the host was in the call.
    PART_DOWNLOAD,
    PART_START_UP, // Before CUDA started, after the last call, or in CALL_SET_UP.
    PART_ALLOCATE, // Allocating and pinning.
    PART_WATCHING, // Our own.
    PART_UNSEEN,
    TIME_PART_COUNT
} Part;

typedef struct {
    const char *command;      // The program and its script. NULL if the record is not a profile.
    const char *command_hash; // Of its whole command line.
    size_t exit_status;       // As a shell gives it.
    size_t processes;         // That used CUDA.
    size_t gpus;
    size_t events;
    size_t dropped;
    const char *refusal; // Why some process was not watched.
    double wall_s;
    double part_s[TIME_PART_COUNT]; // They add up to wall_s.
    double busy_s[LANE_COUNT];      // Of each engine, whatever ran beside it.
    size_t counts[LANE_COUNT];
    size_t bytes[LANE_COUNT];
    double boost_saving_s;  // With its set-up taken off; NaN if it is not worth it.
    double overlap_bound_s; // The most that more overlap could save, after the sites' fixes; NaN if
                            // it is not worth it.
    Routes routes;
    Site *sites; // By their saving, and then by their cost.
    size_t site_count;
    size_t sites_left_out;
    bool timeline_is_cut;
} Profile;
