// What the preloaded library tells `memstrat boost`: counters in a file that every process of the
// program maps and adds to. Without the variable, nothing is counted.
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define BOOST_LIBRARY "libmemstrat-boost.so"
// The path of a file of sizeof(BoostTally) zeros.
#define BOOST_TALLY_VARIABLE "MEMSTRAT_BOOST_TALLY"

// What became of a copy of 1 MiB or more.
typedef enum {
    BOOST_STAGED,
    BOOST_TOO_FEW,      // The process had not yet copied the 32 MiB that repay the set-up.
    BOOST_NOT_PAGEABLE, // Pinned, unified or device memory, wholly or in part.
    BOOST_CAPTURED,     // Its stream was recording a graph.
    BOOST_BUSY,         // Asynchronous, and waiting for its stream could have been for ever.
    BOOST_NO_BUFFERS,   // All were in use, or no memory could be pinned.
    BOOST_NO_GAIN,      // One core, short rows, or a GPU that shares the host's memory.
    BOOST_UNSURE,       // Anything else that only the driver can judge, errors among them.
    BOOST_FATE_COUNT
} BoostFate;

typedef struct {
    _Atomic uint64_t loaded;    // Processes that loaded the library,
    _Atomic uint64_t used_cuda; // and those in which it came between CUDA and a caller.
    _Atomic uint64_t unknown;   // Copy functions that were asked for in a version that it lacks.
    _Atomic uint64_t copies[BOOST_FATE_COUNT];
    _Atomic uint64_t bytes[BOOST_FATE_COUNT];
} BoostTally;

// NULL, with errno, if it is not a tally. It closes the file.
static inline BoostTally *boost_tally_map(int file) {
    struct stat facts;
    void *tally = fstat(file, &facts) == 0 && facts.st_size == sizeof(BoostTally)
                      ? mmap(NULL, sizeof(BoostTally), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)
                      : MAP_FAILED;
    int cause = errno;
    close(file);
    errno = cause;
    return tally == MAP_FAILED ? NULL : tally;
}

// NULL if there is no path, or no tally at it.
static inline BoostTally *boost_tally_open(const char *path) {
    int file = path ? open(path, O_RDWR | O_CLOEXEC | O_NOFOLLOW) : -1;
    return file < 0 ? NULL : boost_tally_map(file);
}
