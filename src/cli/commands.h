#pragma once

#include "memstrat/memstrat.h"

// Parses the command line and carries it out, for a pipeline that has been checked. `builtins` is
// NULL, or the pipelines that --pipeline chooses among, up to a NULL; only then is --kernel
// offered.
int run_command_line(const memstrat_pipeline *pipeline, const memstrat_pipeline *const *builtins,
                     int argc, char **argv);
