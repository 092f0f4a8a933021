#include "boost/boost.h"

#include <errno.h>
#include <stdlib.h>

static BoostTally unread;
static BoostTally *shared = &unread;

BoostTally *boost_tally(void) {
    return shared;
}

// Before the program can change its environment, close descriptors or give up its rights.
__attribute__((constructor)) static void map_tally(void) {
    int before = errno;
    BoostTally *mapped = boost_tally_open(secure_getenv(BOOST_TALLY_VARIABLE));
    shared = mapped ? mapped : shared;
    shared->loaded++;
    shared->used_cuda += shared == &unread ? 0 : unread.used_cuda; // In an earlier constructor.
    errno = before;
}
