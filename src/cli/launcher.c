#include "cli/launcher.h"

#include "base/format.h"

#include <string.h>
#include <sys/utsname.h>

bool has_placeholder(const char *name, const char *placeholder) {
    return name && strstr(name, label_of("{%s}", placeholder).text);
}

void expand_placeholders(const char *name, const Launcher *launcher, size_t device, Text *out) {
    struct utsname system = {0};
    uname(&system);
    const struct {
        const char *mark;
        Label value;
    } known[] = {{"{host}", label_of("%s", system.nodename)},
                 {"{rank}", label_of("%zu", launcher->rank)},
                 {"{device}", label_of("%zu", device)}};
    while (*name) {
        size_t i = 0;
        while (i < COUNT_OF(known) && strncmp(name, known[i].mark, strlen(known[i].mark)) != 0) {
            i++;
        }
        text_add(out, "%.*s", i < COUNT_OF(known) ? (int)strlen(known[i].value.text) : 1,
                 i < COUNT_OF(known) ? known[i].value.text : name);
        name += i < COUNT_OF(known) ? strlen(known[i].mark) : 1;
    }
}

bool tells_ranks_apart(const char *name, const Launcher *launcher, bool own_gpus) {
    bool hosts_apart = launcher->one_host || has_placeholder(name, "host");
    bool apart_on_a_host =
        launcher->max_on_a_host == 1 || (own_gpus && has_placeholder(name, "device"));
    return launcher->ranks <= 1 || has_placeholder(name, "rank") ||
           (hosts_apart && apart_on_a_host);
}
