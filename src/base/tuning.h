// The choices that a strategy leaves open. No CUDA.
#pragma once

#include "base/common.h"

enum {
    MAX_CHUNKS = 65536,
    MAX_STREAMS = 64,
    MAX_THREADS = 1024,
    ENGINE_STREAMS = 3, // The per-engine schedule: upload, kernel, download.
};
#define WHOLE_SHARE ((size_t)1000000) // Shares are kept in millionths.

typedef enum { SCHEDULE_UNSET, ROUND_ROBIN, PER_ENGINE, TWO_WAY, SCHEDULE_COUNT } Schedule;
typedef enum { SIZES_UNSET, EQUAL_SIZES, TAPERED_SIZES, CHUNK_SIZES_COUNT } ChunkSizes;
typedef enum { COPIES_UNSET, BY_ENGINE, BY_KERNEL, COPIES_COUNT } CopyRoute;
typedef enum { GRAPH_UNSET, GRAPH_OFF, GRAPH_ON, GRAPH_COUNT } GraphUse;
// Which arrays the kernel itself reaches in pinned memory, so that they need no copy.
typedef enum { DIRECT_UNSET, DIRECT_NONE, DIRECT_OUTPUTS, DIRECT_ALL, DIRECT_COUNT } Direct;

// In what the user asked for, a zero leaves that choice to the tuner.
typedef struct {
    Schedule schedule;
    ChunkSizes chunk_sizes;
    CopyRoute copies;
    GraphUse graph;
    Direct direct;
    size_t chunks;
    size_t streams;
    size_t download_piece; // Bytes; 0 downloads each chunk whole.
    size_t slot;           // Bytes of one staging buffer.
    size_t threads;
    size_t gpu_share; // Of the elements.
} Tuning;

typedef enum {
    PART_SCHEDULE,
    PART_CHUNK_SIZES,
    PART_CHUNKS,
    PART_STREAMS,
    PART_DOWNLOAD_PIECE,
    PART_COPIES,
    PART_DIRECT,
    PART_GRAPH,
    PART_SLOT,
    PART_THREADS,
    PART_GPU_SHARE,
    PART_COUNT,
} TuningPart;

typedef struct {
    const char *name; // Also its option.
    size_t offset;
    const char *const *names; // Of its values, if it is an enum. The first is NULL.
    size_t least;
    size_t most;
} PartInfo;

extern const PartInfo tuning_parts[PART_COUNT];
extern const char *const schedule_names[SCHEDULE_COUNT];
extern const char *const chunk_sizes_names[CHUNK_SIZES_COUNT];
extern const char *const copies_names[COPIES_COUNT];
extern const char *const graph_names[GRAPH_COUNT];
extern const char *const direct_names[DIRECT_COUNT];

size_t tuning_get(const Tuning *tuning, TuningPart part);
void tuning_set(Tuning *tuning, TuningPart part, size_t value);
// `parts` has a bit for each TuningPart to keep.
Tuning tuning_only(Tuning tuning, unsigned parts);
// With every part that `asked` sets taken from there.
Tuning tuning_overlaid(Tuning tuning, const Tuning *asked);
int compare_tunings(const Tuning *a, const Tuning *b);

typedef struct {
    Tuning tuning;
    size_t block;
    size_t device_memory;
} Settings;
