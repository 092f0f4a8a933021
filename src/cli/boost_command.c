// boost: runs a program with its large pageable copies staged.
#include "cli/boosted.h"
#include "cli/invocation.h"
#include "cli/terminal.h"

static int run_once(Invocation *call, const Booster *booster, Child child) {
    int status = MEMSTRAT_EXIT_FAILED;
    if (booster_run(booster, true, child, &status, &call->error) && !call->options.quiet) {
        Text line = {0};
        booster_say_tally(booster, &line);
        complain(call->outputs.program, "boost %s", text_string(&line));
        text_free(&line);
    }
    return status;
}

int boost_command(Invocation *call) {
    SavedSignals saved;
    catch_child_signals(&saved); // Until the tally's file is gone.
    Child child = {.words = call->options.inputs,
                   .write_signals = &call->write_signals,
                   .child_signals = &saved};
    Booster booster;
    int status = booster_open(&booster, !call->options.quiet, &call->error)
                     ? run_once(call, &booster, child)
                     : status_for(&call->error);
    booster_close(&booster);
    release_child_signals(&saved);
    return status;
}
