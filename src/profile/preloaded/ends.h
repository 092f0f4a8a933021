// What the watcher asks of the small library that `profile` preloads beside it.
#pragma once

// A signal handler may call any of them.
typedef struct {
    void (*before_exit)(void);
    void (*before_exec)(void);
    void (*after_failed_exec)(void);
} EndHooks;

// From now on the hooks are called in this process, but not in its children.
void memstrat_hook_ends(const EndHooks *wanted);
