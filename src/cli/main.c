#include "cli/commands.h"
#include "workloads/workloads.h"

int main(int argc, char **argv) {
    return run_command_line(builtin_pipelines[0], builtin_pipelines, argc, argv);
}
