#include "platform/system.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static FILE *open_under(const char *root, const char *path) {
    char full[PATH_MAX];
    int length = snprintf(full, sizeof full, "%s%s", root, path);
    return length < (int)sizeof full ? fopen(full, "re") : NULL;
}

Label system_read(const char *root, const char *path, const char *key) {
    Label value = {""};
    FILE *file = open_under(root, path);
    if (!file) {
        return value;
    }
    char line[PATH_MAX];
    while (fgets(line, sizeof line, file)) {
        if (strncmp(line, key, strlen(key)) == 0) {
            const char *start = line + strlen(key);
            start += strspn(start, " \t:");
            value = label_of("%.*s", (int)strcspn(start, "\n"), start);
            break;
        }
    }
    fclose(file);
    return value;
}

Label system_cpu_name(const char *root) {
    static const struct {
        unsigned long maker, part;
        const char *name;
    } cores[] = {
        {0x41, 0xD07, "Arm Cortex-A57"},    {0x41, 0xD0C, "Arm Neoverse N1"},
        {0x41, 0xD40, "Arm Neoverse V1"},   {0x41, 0xD42, "Arm Cortex-A78AE"},
        {0x41, 0xD49, "Arm Neoverse N2"},   {0x41, 0xD4F, "Arm Neoverse V2"},
        {0x41, 0xD83, "Arm Neoverse V3AE"}, {0x41, 0xD84, "Arm Neoverse V3"},
        {0x4E, 0x004, "NVIDIA Carmel"},
    };
    Label maker = system_read(root, "/proc/cpuinfo", "CPU implementer");
    Label part = system_read(root, "/proc/cpuinfo", "CPU part");
    for (size_t i = 0; i < COUNT_OF(cores); i++) {
        if (strtoul(maker.text, NULL, 16) == cores[i].maker &&
            strtoul(part.text, NULL, 16) == cores[i].part) {
            return label_of("%s", cores[i].name);
        }
    }
    return part.text[0] ? label_of("Arm CPU (implementer %.20s, part %.20s)", maker.text, part.text)
                        : system_read(root, "/proc/cpuinfo", "model name");
}

// "max" and "-1", the cgroups' ways to say "no limit", give the fallback too.
static size_t number_in(const char *text, size_t fallback) {
    return text[0] >= '0' && text[0] <= '9' ? (size_t)strtoull(text, NULL, 10) : fallback;
}

static size_t read_number(const char *folder, const char *file, const char *key, size_t fallback) {
    return number_in(system_read(folder, file, key).text, fallback);
}

typedef size_t (*GroupLimit)(const char *folder);

// A parent's limit binds its children, and a container sees only the top of its own path.
static size_t least_up_the_tree(const char *root, const char *mount, const char *path,
                                GroupLimit limit) {
    char folder[2 * PATH_MAX];
    snprintf(folder, sizeof folder, "%s/sys/fs/cgroup/%s%s", root, mount, path);
    size_t top = strlen(folder) - strlen(path);
    size_t least = limit(folder);
    for (char *slash = strrchr(folder + top, '/'); slash; slash = strrchr(folder + top, '/')) {
        *slash = '\0';
        least = min_size(least, limit(folder));
    }
    return least;
}

// Each line of /proc/self/cgroup is "id:controllers:path". Version 2 names no controllers.
static size_t least_over_cgroups(const char *root, GroupLimit limit) {
    FILE *file = open_under(root, "/proc/self/cgroup");
    if (!file) {
        return SIZE_MAX;
    }
    size_t least = SIZE_MAX;
    char line[PATH_MAX];
    while (fgets(line, sizeof line, file)) {
        line[strcspn(line, "\n")] = '\0';
        char *controllers = strchr(line, ':');
        char *path = controllers ? strchr(controllers + 1, ':') : NULL;
        if (path) {
            *path = '\0';
            least = min_size(least, least_up_the_tree(root, controllers + 1, path + 1, limit));
        }
    }
    fclose(file);
    return least;
}

// Version 1 counts a group's children only in its totals.
static size_t memory_statistic(const char *folder, const char *name) {
    return read_number(folder, "/memory.stat", label_of("total_%s ", name).text,
                       read_number(folder, "/memory.stat", label_of("%s ", name).text, 0));
}

static size_t memory_left_in_group(const char *folder) {
    size_t limit = read_number(folder, "/memory.max", "",
                               read_number(folder, "/memory.limit_in_bytes", "", SIZE_MAX));
    if (limit == SIZE_MAX) {
        return SIZE_MAX;
    }
    size_t used = read_number(folder, "/memory.current", "",
                              read_number(folder, "/memory.usage_in_bytes", "", 0));
    // The page cache, without tmpfs and locked pages, which the kernel keeps on other lists.
    size_t reclaimable =
        memory_statistic(folder, "active_file") + memory_statistic(folder, "inactive_file");
    return limit - min_size(limit, used - min_size(used, reclaimable));
}

size_t system_available_memory(const char *root) {
    size_t kib = read_number(root, "/proc/meminfo", "MemAvailable:", SIZE_MAX);
    return min_size(kib == SIZE_MAX ? SIZE_MAX : kib * KIB,
                    least_over_cgroups(root, memory_left_in_group));
}

static size_t cores_in_group(const char *folder) {
    Label both = system_read(folder, "/cpu.max", "");
    const char *space = strchr(both.text, ' ');
    size_t quota = number_in(both.text, read_number(folder, "/cpu.cfs_quota_us", "", 0));
    size_t period =
        space ? number_in(space + 1, 0) : read_number(folder, "/cpu.cfs_period_us", "", 0);
    return quota && period ? divide_up(quota, period) : SIZE_MAX;
}

size_t system_core_quota(const char *root) {
    return least_over_cgroups(root, cores_in_group);
}

// Each line is "start-end permissions offset device inode path".
Mapping system_mapping_of(const void *address) {
    Mapping mapping = {0};
    FILE *file = open_under("", "/proc/self/maps");
    char line[2 * PATH_MAX];
    while (file && fgets(line, sizeof line, file)) {
        char *at = NULL;
        uintptr_t start = strtoull(line, &at, 16);
        if ((uintptr_t)address - start < strtoull(at + 1, &at, 16) - start) {
            mapping = (Mapping){at[2] != 'w', strchr(at, '/') != NULL};
        }
    }
    if (file) {
        fclose(file);
    }
    return mapping;
}

bool system_fork_keeps_pins(const char *root) {
    Label release = system_read(root, "/proc/sys/kernel/osrelease", "");
    return strverscmp(release.text, "5.12") >= 0;
}
