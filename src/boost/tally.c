#include "boost/boost.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static BoostTally unread;
static BoostTally *shared = &unread;

BoostTally *boost_tally(void) {
    return shared;
}

// Before the program can change its environment, close descriptors or give up its rights.
__attribute__((constructor)) static void map_tally(void) {
    int before = errno;
    const char *path = secure_getenv(BOOST_TALLY_VARIABLE);
    int file = path ? open(path, O_RDWR | O_CLOEXEC | O_NOFOLLOW) : -1;
    struct stat facts;
    if (file >= 0 && fstat(file, &facts) == 0 && facts.st_size == sizeof *shared) {
        void *mapped = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
        shared = mapped == MAP_FAILED ? shared : mapped;
    }
    if (file >= 0) {
        close(file);
    }
    shared->loaded++;
    shared->used_cuda += shared == &unread ? 0 : unread.used_cuda; // In an earlier constructor.
    errno = before;
}
