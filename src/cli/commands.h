#pragma once

#include "memstrat/memstrat.h"

// Parses the command line and carries it out, for a pipeline that has been checked.
int run_command_line(const memstrat_pipeline *pipeline, int argc, char **argv);
