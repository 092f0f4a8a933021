#include "cli/boosted.h"

#include "base/format.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static char *tally_path(const Booster *booster) {
    return booster->tally_setting.data + sizeof BOOST_TALLY_VARIABLE;
}

static void open_tally(Booster *booster) {
    char folder[PATH_MAX]; // Absolute, as the program may change its folder.
    int file = -1;
    if (realpath(temporary_folder(), folder)) {
        text_add(&booster->tally_setting, BOOST_TALLY_VARIABLE "=%s/memstrat-XXXXXX", folder);
        file = booster->tally_setting.failed ? -1 : mkstemp(tally_path(booster));
    }
    // With no room for the page, the program would get a SIGBUS.
    int cause = file < 0 ? errno : posix_fallocate(file, 0, sizeof(BoostTally));
    if (file >= 0) {
        booster->tally = boost_tally_map(file);
    }
    if (!booster->tally) {
        booster->tally_failure = cause ? cause : errno;
        if (file >= 0) {
            unlink(tally_path(booster));
        }
        text_free(&booster->tally_setting);
    }
}

bool booster_open(Booster *booster, bool counts, Error *error) {
    *booster = (Booster){0};
    // Ours comes first, as one that has a dlsym of its own would lead the program past ours.
    bool ok = preload_make(&booster->preload, BOOST_LIBRARY, "boost", PRELOAD_FIRST, error);
    if (ok && counts) {
        open_tally(booster);
    }
    return ok;
}

bool booster_run(const Booster *booster, bool boosted, Child child, int *status, Error *error) {
    const char *with[] = {booster->preload.with.data, booster->preload.sanitizer.data,
                          booster->tally_setting.data, NULL};
    const char *without[] = {getenv("LD_PRELOAD") ? booster->preload.without.data : NULL, NULL};
    child.settings = boosted ? with : without;
    return child_run(&child, status, error);
}

static Label count_copies(size_t count, const char *kind) {
    return label_of("%zu %s%s", count, kind, count == 1 ? "copy" : "copies");
}

static void say_why_none(const BoostTally *tally, Text *out) {
    static const char *const reasons[BOOST_FATE_COUNT] = {
        [BOOST_TOO_FEW] = "came before the 32 MiB that repay the set-up",
        [BOOST_NOT_PAGEABLE] = "used pinned, unified or device memory",
        [BOOST_CAPTURED] = "went into a graph",
        [BOOST_BUSY] = "went to a busy stream",
        [BOOST_NO_BUFFERS] = "found no pinned buffers",
        [BOOST_NO_GAIN] = ("had one core or MEMSTRAT_THREADS=1, short rows, or a GPU that shares "
                           "the host's memory"),
        [BOOST_UNSURE] = "could be judged only by the driver",
    };
    bool any = false;
    for (BoostFate fate = BOOST_STAGED + 1; fate < BOOST_FATE_COUNT; fate++) {
        if (tally->copies[fate] > 0) {
            text_add(out, "%s%s %s", any ? "; " : "",
                     count_copies(tally->copies[fate], "large ").text, reasons[fate]);
            any = true;
        }
    }
    if (any) {
        return;
    }
    if (tally->loaded == 0) {
        text_put(out, "the library was never loaded, as happens with a static or setuid program");
    } else if (tally->used_cuda == 0) {
        text_put(out, "the program never used CUDA, or only where LD_PRELOAD did not reach");
    } else {
        text_put(out, "no copy of 1 MiB or more between host and GPU was completed");
    }
}

void booster_say_tally(const Booster *booster, Text *out) {
    const BoostTally *tally = booster->tally;
    if (!tally) {
        text_add(out, "could not count its copies in %s: %s; set TMPDIR to another folder",
                 temporary_folder(), strerror(booster->tally_failure));
    } else if (tally->copies[BOOST_STAGED] > 0) {
        text_add(out, "staged %s, %s in all", count_copies(tally->copies[BOOST_STAGED], "").text,
                 format_bytes(tally->bytes[BOOST_STAGED]).text);
    } else {
        text_put(out, "staged nothing: ");
        say_why_none(tally, out);
        text_put(out, tally->unknown ? "; CUDA has copy functions too new for this memstrat" : "");
    }
}

// The program counted in our tally, and so not in that of a boost around us.
static void add_to_outer(const BoostTally *tally) {
    BoostTally *outer = boost_tally_open(getenv(BOOST_TALLY_VARIABLE));
    if (!outer) {
        return;
    }
    outer->loaded += tally->loaded;
    outer->used_cuda += tally->used_cuda;
    outer->unknown += tally->unknown;
    for (BoostFate fate = 0; fate < BOOST_FATE_COUNT; fate++) {
        outer->copies[fate] += tally->copies[fate];
        outer->bytes[fate] += tally->bytes[fate];
    }
    munmap(outer, sizeof *outer);
}

void booster_close(Booster *booster) {
    if (booster->tally) {
        add_to_outer(booster->tally);
        munmap(booster->tally, sizeof *booster->tally);
        unlink(tally_path(booster));
    }
    preload_free(&booster->preload);
    text_free(&booster->tally_setting);
}
