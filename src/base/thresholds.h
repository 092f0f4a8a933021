// Every figure that planning goes by, each with its reason. Sizes are bytes of all the arrays that
// are cut, and names that end in _S are seconds.
#pragma once

#include "base/common.h"

// The guess

// A CPU does this much in the time of one launch.
#define CPU_IS_QUICKER (96 * KIB)
// Above this the job is large: overlap surely beats whole copies, and kernels that read the host's
// memory fall behind the copy engines.
#define OVERLAP_PAYS (48 * MIB)
// Threads that each read a wider element scatter their reads, which the link serves slowly.
#define WIDEST_READ_ON_DEMAND ((size_t)16)
// Runs that move less than this in all cannot repay pinning the staging buffers.
#define WORTH_STAGING (32 * MIB)

// Whether to make trials

// Runs that move less than this in all take less time than trials could save. A large job's trials
// take longer, so it has more to repay.
#define WORTH_TRIALS MIB
#define WORTH_LARGE_TRIALS (2 * GIB + MIB)

// The time for trials

// Short enough not to be noticed beside starting CUDA.
#define TRIALS_BUDGET_S 0.25
// Shares of that budget. The CPU has at most two tunings.
#define BUDGET_FOR_CPU 0.05
// The GPU's tunings get half as much if time must be left for sharing the work with the CPU.
#define BUDGET_FOR_GPU 0.7
#define BUDGET_FOR_GPU_BESIDE_CPU 0.35
#define BUDGET_FOR_SHARING 0.3
// For trying again, in turns, the strategies that came close.
#define BUDGET_FOR_FINAL 0.35
// Two runs that each take more than this share would not fit into the final.
#define TOO_LONG_FOR_FINAL 0.2
// Pinning in place needs scratch arrays of its own, and making those takes the rest of the budget.
#define BUDGET_BEFORE_PINNING 0.4
#define BUDGET_FOR_PINNING 0.2

// One trial

// Beyond this the best tuning changes only in its number of chunks.
#define MAX_TRIAL (768 * MIB)
// Copies feel data that is still in the CPU's caches, so up to here each run gets fresh inputs.
#define CACHES_MATTER (256 * MIB)
// A program most often writes this little from one thread, and it then lies in that core's cache.
#define WRITTEN_BY_ONE_THREAD (4 * MIB)
// New streams are slow at first, so short runs are repeated for this long, or this often.
#define TRIAL_S 3e-3
#define MAX_TRIAL_RUNS ((size_t)15)
// The very first run also loads the kernel, which shows in a run that is shorter than this.
#define LOADING_SHOWS_S 0.1
// A host function that has run for this long has shown its pace, and need not finish.
#define PLAIN_PACE_S 4e-3
// Three frames keep upload, kernel and download busy, and four turns outweigh filling the pipe.
#define MAX_TRIAL_FRAMES ((size_t)3)
#define TURNS_OF_FRAMES ((size_t)4)

// Comparing trials

// The median of five outlasts two busy moments of the machine.
#define MAX_TRIAL_ROUNDS ((size_t)5)
// A smaller gain over the best guess is noise.
#define CLEARLY_FASTER 0.995
// A tuning that is further behind the leader than this will not catch up in another round.
#define WORTH_ANOTHER_ROUND 1.15
// Strategies are timed at different moments, so a wider gap may still be the machine's doing.
#define WORTH_THE_FINAL 1.3
// The CPU and the GPU gain from sharing only if neither is this many times as fast,
#define ONE_SIDED 10
// and if the faster takes longer than it does to start the other.
#define WORTH_SHARING_S 30e-6

// Host threads

// In a longer run on the CPU, waking the other cores costs nothing that a trial could find.
#define WAKING_SHOWS_S 2e-3
// Above this no tuning with fewer threads is tried. It would win only while the host is busy, and
// the plan would stay slow when the host is idle again.
#define FEWER_THREADS_MAY_WIN (16 * MIB)

// The tunings of `streams`

// A second chunk costs more than overlapping so little could save.
#define STREAMS_ONE_CHUNK (384 * KIB)
// Up to here the cost of each call counts, so graphs and few chunks win.
#define STREAMS_SMALL_JOB (16 * MIB)
// Copy engines are slow on data that is still in the CPU's caches; above this, little of it is.
#define STREAMS_ENGINES_WIN (128 * MIB)
// A chunk costs a fixed time and delays the end by its own, so their best number grows as the root
// of the size in these units, on top of the few that tapering takes.
#define STREAMS_CHUNK_UNIT (4 * MIB)
#define STREAMS_TAPER_CHUNKS 5
// Copy kernels start sooner than engines, so they can afford more chunks.
#define STREAMS_TWO_WAY_UNIT MIB

// Staging

// A short job is over before its data has left the cores' own caches, and a long one does not fit
// in the cache that they share.
#define STAGED_SHORT_JOB (16 * MIB)
#define STAGED_LONG_JOB (256 * MIB)
// Up to here a second launch costs more than hiding the host's copies could save.
#define STAGED_ONE_CHUNK (2 * MIB)
// More streams than this make the copy engines share the link among chunks, which delays them all.
// Kernels that cross the link need more, to cover each other's launches.
enum { STREAMS_FOR_ENGINES = 3, STREAMS_FOR_KERNELS = 8 };
// With more pinned slots than streams, the threads can work ahead of the GPU.
enum { SLOTS_A_STREAM = 2 };
// Feeders are the threads that copy. A few cannot fill the link, and beyond the default they gain
// nothing.
enum { FEW_FEEDERS = 4, DEFAULT_FEEDERS = 16, MAX_FEEDERS = 32 };
// Non-temporal stores run into the bandwidth of main memory before PCIe is full. Loading slots into
// the shared cache does not, but each core is slower at it, so it takes this many.
enum { CORES_TO_DEMOTE = 12 };
// Less than this is copied before another thread could start on it.
#define WORTH_A_FEEDER (96 * KIB)
// What a core's own cache holds with ease; a slot has this much for each feeder,
#define SLOT_A_FEEDER (704 * KIB)
// but at least so much that the calls that send it cost little beside copying it.
#define WORTH_SENDING (8 * MIB)
// Below these, those calls take longer than the copy: where device memory is short, and where a
// crowded host has the ring cut up.
#define SMALLEST_SLOT (192 * KIB)
#define SMALLEST_CUT_SLOT (512 * KIB)
// A smaller last chunk is back too soon to be worth cutting in two.
#define WORTH_TAPERING MIB
// Rather than take for ever in a few kilobytes of device memory, the strategy is skipped.
#define MAX_STAGED_CHUNKS ((size_t)1 << 22)
// Elements too large for a slot get fewer slots rather than a ring beyond this.
#define MAX_RING (512 * MIB)
// Small pieces keep many threads evenly busy. The largest still takes far less than a time slice.
#define SMALL_PIECE (128 * KIB)
#define MAX_PIECE (512 * KIB)
// A plain copy is cut so that the host's share overlaps the link's, in chunks long enough to hide
// the copy engine's pause between them.
#define COPY_CHUNKS_TO_OVERLAP 8
#define COPY_SMALLEST_CHUNK (256 * KIB)
#define COPY_LARGEST_CHUNK (2 * MIB)
// The engine's pause between two uploads is longer, so they join slots unless the host is crowded.
#define COPY_SLOTS_AN_UPLOAD 4
// Loading into the shared cache is slow until the slots are there, so it uses few, half as large.
#define COPY_SLOTS_IN_CACHE ((size_t)4)
// Nothing hides the loading of an upload's first chunk, so it is this much smaller than the rest.
#define COPY_FIRST_CHUNK_SHARE 16
// Waking more threads than one for each of these costs more than they save.
#define COPY_BYTES_A_THREAD (256 * KIB)
// Up to here a copy takes so little time that it needs finer pieces to end evenly, and a worker's
// first call of CUDA would show.
#define COPY_SHORT (16 * MIB)
#define COPY_SHORT_PIECE (64 * KIB)
// Below this the driver's own staging is done before a worker could be woken.
#define COPY_BY_DRIVER MIB
// Behind a running kernel, driver 580 returns from a pageable upload of 2 MiB and waits in one of
// 4 MiB. From twice that, no program can count on a return.
#define DRIVER_WOULD_WAIT (8 * MIB)
// The threads would gather shorter rows no faster than the driver does.
#define SHORTEST_ROW ((size_t)512)
// Copies in the background leave some of the threads to the caller, who has kernels to launch.
#define THREADS_FOR_A_FEED 0.9

// Falling back from the CPU to the GPU

// The CPU must take this many times the GPU's trial, so often in a row, before the plan changes,
#define CPU_HAS_FALLEN_BEHIND 2
#define SLOW_RUNS_IN_A_ROW 3
// and it gets another try after this many runs, which makes a failed try cost little.
#define RUNS_BEFORE_RETRYING 50
