#include "cli/files.h"

#include "base/clock.h"
#include "base/files.h"
#include "results/json.h"
#include "results/summary.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_LINKS = 40 };

bool load_records(const char *path, Records *records, struct stat *identity, Error *error) {
    size_t before = records->count;
    bool standard = strcmp(path, "-") == 0;
    int file = standard ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC);
    Text bytes = {0};
    Error why = {0};
    if (file < 0 || fstat(file, identity) != 0 || !read_all(file, MAX_RECORD_BYTES, &bytes)) {
        error_set(&why, ERROR_USAGE, "%s", strerror(errno));
    } else if (bytes.failed) {
        error_set(&why, ERROR_FAILED, "out of host memory");
    } else {
        records_from_json(text_string(&bytes), bytes.length, records, &why);
    }
    for (size_t i = before; i < records->count; i++) {
        if (!record_summarise(&records->items[i])) {
            error_set(&why, ERROR_FAILED, "out of host memory");
        }
    }
    if (file >= 0 && !standard) {
        close(file);
    }
    text_free(&bytes);
    return why.kind == ERROR_NONE || FAIL(error, why.kind, "%.400s: %s", path, why.text);
}

bool same_file(const struct stat *a, const struct stat *b) {
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

// The length of the part up to and with the last slash.
static int folder_length(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? (int)(slash - path) + 1 : 0;
}

static bool join(char joined[PATH_MAX], const char *folder, int length, const char *name) {
    bool fits = snprintf(joined, PATH_MAX, "%.*s%s", length, folder, name) < PATH_MAX;
    errno = fits ? errno : ENAMETOOLONG;
    return fits;
}

// realpath, for a file that need not exist yet, even at the end of a chain of links.
static bool resolve(const char *path, char target[PATH_MAX]) {
    char current[PATH_MAX];
    char other[PATH_MAX];
    bool ok = join(current, "", 0, path);
    for (int links = 0; ok && links < MAX_LINKS; links++) {
        ssize_t length = readlink(current, other, sizeof other - 1);
        if (length < 0) {
            break;
        }
        other[length] = '\0';
        ok = join(target, current, other[0] == '/' ? 0 : folder_length(current), other) &&
             join(current, "", 0, target);
    }
    int folder = ok ? folder_length(current) : 0;
    if (!ok || !join(other, current, folder, ".") || !realpath(other, target)) {
        return false;
    }
    return join(other, target, (int)strlen(target), "/") &&
           join(target, other, (int)strlen(other), current + folder);
}

// Beside the target, because a rename cannot cross file systems.
static int create_temporary(const char *target, char temporary[PATH_MAX]) {
    char name[64];
    snprintf(name, sizeof name, ".memstrat-%ld-%lld.tmp", (long)getpid(), (long long)clock_now());
    return join(temporary, target, folder_length(target), name)
               ? open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666)
               : -1;
}

static bool can_create_beside(const char *target) {
    char temporary[PATH_MAX];
    int file = create_temporary(target, temporary);
    if (file >= 0) {
        close(file);
        unlink(temporary);
    }
    return file >= 0;
}

// /dev/fd/3 may lead to a regular file, but it is the descriptor that its owner wants written.
static bool names_a_descriptor(const char *path) {
    return strncmp(path, "/dev/fd/", 8) == 0 || strncmp(path, "/dev/std", 8) == 0 ||
           strncmp(path, "/proc/self/fd/", 14) == 0;
}

static Delivery delivery_to(const char *path, const struct stat *existing) {
    struct stat standard;
    bool shared_device = S_ISCHR(existing->st_mode) && !names_a_descriptor(path); // /dev/null
    if (!shared_device && fstat(STDOUT_FILENO, &standard) == 0 && same_file(existing, &standard)) {
        return TO_STDOUT;
    }
    return S_ISREG(existing->st_mode) && !names_a_descriptor(path) ? BY_REPLACING : IN_PLACE;
}

static FileKind kind_at(const char *path) {
    Text head = {0};
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    bool is_read = file >= 0 && read_all(file, FILE_HEAD_BYTES, &head);
    FileKind kind = is_read ? file_kind(text_string(&head), head.length) : FOREIGN_FILE;
    if (file >= 0) {
        close(file);
    }
    text_free(&head);
    return kind;
}

static bool has_contents(const char *path) {
    struct stat old;
    return stat(path, &old) == 0 && old.st_size > 0;
}

static bool may_replace(const Destination *destination, Error *error) {
    FileKind found =
        has_contents(destination->target) ? kind_at(destination->target) : destination->kind;
    errno = 0;
    return found == destination->kind ||
           FAIL(error, ERROR_USAGE,
                "%.400s is %s, and will not be overwritten with %s; choose another name, or "
                "remove it",
                destination->path, file_kind_name(found), file_kind_name(destination->kind));
}

bool is_outdated(const char *path) {
    char beside[PATH_MAX];
    return join(beside, path, (int)strlen(path), PARTIAL_SUFFIX) &&
           kind_at(beside) == MEASUREMENT_FILE;
}

bool destination_check(Destination *destination, const char *path, FileKind kind,
                       const struct stat *inputs, size_t input_count, Error *error) {
    *destination = (Destination){.delivery = TO_STDOUT, .kind = kind, .path = path};
    bool standard = strcmp(path, "-") == 0;
    struct stat existing;
    bool exists = (standard ? fstat(STDOUT_FILENO, &existing) : stat(path, &existing)) == 0;
    for (size_t i = 0; exists && i < input_count; i++) {
        if (S_ISREG(existing.st_mode) && same_file(&existing, &inputs[i])) {
            errno = 0;
            return FAIL(error, ERROR_USAGE, "%.400s is an input, and will not be overwritten",
                        standard ? "standard output" : path);
        }
    }
    if (standard) {
        return true;
    }
    if (exists && S_ISDIR(existing.st_mode)) {
        errno = EISDIR;
        return FAIL(error, ERROR_USAGE, "cannot write %.400s: it is a folder", path);
    }
    bool ok = exists || errno == ENOENT;
    destination->delivery = exists ? delivery_to(path, &existing) : BY_REPLACING;
    if (ok && exists && destination->delivery != TO_STDOUT) {
        ok = access(path, W_OK) == 0;
    }
    if (ok && destination->delivery == BY_REPLACING) {
        ok = resolve(path, destination->target) && can_create_beside(destination->target);
    }
    if (!ok) {
        return FAIL(error, ERROR_USAGE, "cannot write %.400s: %s", path, strerror(errno));
    }
    destination->holds_old = destination->delivery == BY_REPLACING && has_contents(path);
    return !destination->holds_old || may_replace(destination, error);
}

bool destinations_clash(const Destination *a, const Destination *b) {
    return a->delivery == b->delivery &&
           (a->delivery == TO_STDOUT ||
            (a->delivery == BY_REPLACING && strcmp(a->target, b->target) == 0));
}

static bool write_all(int file, const Text *text) {
    for (size_t done = 0; done < text->length;) {
        ssize_t wrote = write(file, text->data + done, text->length - done);
        if (wrote < 0 && errno != EINTR) {
            return false;
        }
        done += wrote > 0 ? (size_t)wrote : 0;
    }
    return true;
}

// Keeps the first failure's errno.
static bool close_after(int file, bool ok) {
    int cause = errno;
    bool closed = close(file) == 0;
    errno = ok ? errno : cause;
    return ok && closed;
}

static bool replace(const Destination *destination, const Text *text) {
    const char *target = destination->target;
    const char *mark = destination->kind == MARKDOWN_FILE ? MARKDOWN_MARK : "";
    char temporary[PATH_MAX];
    int file = create_temporary(target, temporary);
    if (file < 0) {
        return false;
    }
    struct stat old;
    if (stat(target, &old) == 0) {
        (void)fchmod(file, old.st_mode & 0777); // Some file systems have no modes.
    }
    if (close_after(file,
                    dprintf(file, "%s", mark) >= 0 && write_all(file, text) && fsync(file) == 0) &&
        rename(temporary, target) == 0) {
        return true;
    }
    int cause = errno;
    unlink(temporary);
    errno = cause;
    return false;
}

bool destination_write(const Destination *destination, const Text *text, Error *error) {
    const char *name = destination->delivery == TO_STDOUT ? "standard output" : destination->path;
    bool ok = false;
    if (text->failed) {
        errno = ENOMEM;
    } else if (destination->delivery == TO_STDOUT) {
        // A reader such as `head` that has had enough is no failure.
        ok = (fflush(stdout) == 0 && write_all(STDOUT_FILENO, text)) || errno == EPIPE;
    } else if (destination->delivery == IN_PLACE) {
        int file = open(destination->path, O_WRONLY | O_APPEND | O_CLOEXEC | O_NOCTTY);
        ok = file >= 0 && close_after(file, write_all(file, text));
    } else if (may_replace(destination, error)) { // Another program may have made it meanwhile.
        ok = replace(destination, text);
    } else {
        return false;
    }
    return ok || FAIL(error, ERROR_FAILED, "could not write %.400s: %s", name, strerror(errno));
}

bool folder_check(const char *path, Error *error) {
    char inside[PATH_MAX];
    bool ok = (mkdir(path, 0777) == 0 || errno == EEXIST) &&
              join(inside, path, (int)strlen(path), "/") && can_create_beside(inside);
    return ok || FAIL(error, ERROR_USAGE, "cannot write into %.400s: %s", path, strerror(errno));
}
