#include "cli/boosted.h"

#include "base/format.h"
#include "base/loader.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define PRELOAD_SEPARATORS " :"
// LD_PRELOAD has no quoting, and expands $LIB and its like.
#define NOT_IN_PRELOAD PRELOAD_SEPARATORS "$"

static const char *variable(const char *name) {
    const char *value = getenv(name);
    return value ? value : "";
}

// The link is kept, as a process that outlives us goes on starting others with its name.
static bool add_link_to(const char *library, Text *out, Error *error) {
    char parent[PATH_MAX];
    bool usable = realpath(temporary_folder(), parent) && !strpbrk(parent, NOT_IN_PRELOAD);
    Text link = {0};
    text_add(&link, "%s/memstrat-boost-%u", usable ? parent : "/tmp", geteuid());
    struct stat folder;
    bool ok = (mkdir(text_string(&link), S_IRWXU) == 0 || errno == EEXIST) &&
              lstat(text_string(&link), &folder) == 0 && S_ISDIR(folder.st_mode) &&
              folder.st_uid == geteuid() && !(folder.st_mode & (S_IWGRP | S_IWOTH));
    text_add(&link, "/%zx-" BOOST_LIBRARY, (size_t)hash_add(0, library, strlen(library)));
    ok = (ok && (symlink(library, text_string(&link)) == 0 || errno == EEXIST)) ||
         FAIL(error, ERROR_FAILED,
              "LD_PRELOAD cannot hold the path of " BOOST_LIBRARY
              ", and no private link to it can be made at %.400s; set TMPDIR to another folder",
              text_string(&link));
    text_put(out, text_string(&link));
    text_free_for(&link, out);
    return ok;
}

// An outer boost's library is left out, as two would each keep buffers and threads.
static void add_other_preloads(Text *out, const char *separator) {
    const size_t ours = strlen(BOOST_LIBRARY);
    for (const char *at = variable("LD_PRELOAD"); *(at += strspn(at, PRELOAD_SEPARATORS));) {
        size_t length = strcspn(at, PRELOAD_SEPARATORS);
        if (length < ours || strncmp(at + length - ours, BOOST_LIBRARY, ours) != 0) {
            text_add(out, "%s%.*s", separator, (int)length, at);
            separator = ":";
        }
        at += length;
    }
}

// NULL, with errno, if it is not a tally. It closes the file.
static BoostTally *map_tally(int file) {
    struct stat facts;
    void *tally = fstat(file, &facts) == 0 && facts.st_size == sizeof(BoostTally)
                      ? mmap(NULL, sizeof(BoostTally), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)
                      : MAP_FAILED;
    int cause = errno;
    close(file);
    errno = cause;
    return tally == MAP_FAILED ? NULL : tally;
}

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
        booster->tally = map_tally(file);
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
    char library[PATH_MAX];
    if (!find_own_file(BOOST_LIBRARY, "boost", library, error)) {
        return false;
    }
    text_put(&booster->others, "LD_PRELOAD=");
    add_other_preloads(&booster->others, "");
    // Ours comes first, as one that has a dlsym of its own would lead the program past ours.
    Text *preload = &booster->preload;
    text_put(preload, "LD_PRELOAD=");
    if (!strpbrk(library, NOT_IN_PRELOAD)) {
        text_put(preload, library);
    } else if (!add_link_to(library, preload, error)) {
        return false;
    }
    add_other_preloads(preload, ":");
    const char *options = variable("ASAN_OPTIONS");
    text_add(&booster->sanitizer, "ASAN_OPTIONS=%s%sverify_asan_link_order=0", options,
             options[0] ? ":" : "");
    if (counts) {
        open_tally(booster);
    }
    return !(booster->others.failed || preload->failed || booster->sanitizer.failed) ||
           FAIL_NO_MEMORY(error);
}

bool booster_run(const Booster *booster, bool boosted, Child child, int *status, Error *error) {
    const char *with[] = {booster->preload.data, booster->sanitizer.data,
                          booster->tally_setting.data, NULL};
    const char *without[] = {getenv("LD_PRELOAD") ? booster->others.data : NULL, NULL};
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
        [BOOST_NO_GAIN] = "had one core or MEMSTRAT_THREADS=1, short rows, or a GPU that shares "
                          "the host's memory",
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
    int file = open(variable(BOOST_TALLY_VARIABLE), O_RDWR | O_NOFOLLOW | O_CLOEXEC);
    BoostTally *outer = file < 0 ? NULL : map_tally(file);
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
    text_free(&booster->others);
    text_free(&booster->preload);
    text_free(&booster->sanitizer);
    text_free(&booster->tally_setting);
}
