// Usage: tally FILE. Prints the file's counters as shell variables, and sets them to 0.
#include "boost/tally.h"

#include <inttypes.h>
#include <stdio.h>

int main(int count, char **arguments) {
    static BoostTally tally;
    static const BoostTally zeros;
    FILE *file = count == 2 ? fopen(arguments[1], "r+b") : NULL;
    if (!file) {
        return 1;
    }
    if (fread(&tally, sizeof tally, 1, file) == 1) {
#define SHOW(name, counter) printf(#name "=%" PRIu64 " ", (uint64_t)tally.counter)
        SHOW(loaded, loaded);
        SHOW(used_cuda, used_cuda);
        SHOW(unknown, unknown);
        SHOW(staged, copies[BOOST_STAGED]);
        SHOW(staged_mib, bytes[BOOST_STAGED] / (1 << 20));
        SHOW(not_pageable, copies[BOOST_NOT_PAGEABLE]);
        SHOW(captured, copies[BOOST_CAPTURED]);
        SHOW(busy, copies[BOOST_BUSY]);
        SHOW(no_buffers, copies[BOOST_NO_BUFFERS]);
        SHOW(no_gain, copies[BOOST_NO_GAIN]);
        SHOW(unsure, copies[BOOST_UNSURE]);
    }
    rewind(file);
    size_t written = fwrite(&zeros, sizeof zeros, 1, file);
    return fclose(file) != 0 || written != 1;
}
