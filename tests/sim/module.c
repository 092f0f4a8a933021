// Takes the place of src/compiler/module.c: the host's C++ compiler builds the kernel with the
// shim.
#include "compiler/module.h"

#include "base/symbol.h"
#include "sim/sim.h"

#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

struct Module {
    void *library;
    SimCode run;
};

typedef struct {
    EntryArguments arguments;
    size_t grid;
    size_t block;
} Launch;

static const char runner[] =
    "\nextern \"C\" size_t sim_run(void *bytes) {\n"
    "  struct Launch { memstrat::arguments arguments; size_t grid, block; } *given = (Launch "
    "*)bytes;\n"
    "  SimLaunch<memstrat::arguments> launch = {{given->arguments}, " ENTRY_NAME
    ", given->grid, given->block};\n"
    "  return launch.run(&launch);\n}\n";

static bool compile(const char *from, const char *to, const char *folder) {
    const char *const command[] = {SIM_COMPILER,
                                   "-std=c++17",
                                   "-O1",
                                   "-w",
                                   "-shared",
                                   "-fPIC",
                                   "-fno-gnu-unique",
                                   "-I",
                                   (SIM_SOURCE_FOLDER "/tests"),
                                   "-I",
                                   (SIM_SOURCE_FOLDER "/include"),
                                   "-I",
                                   SIM_CUDA_INCLUDE,
                                   "-I",
                                   folder,
                                   "-include",
                                   "sim/kernel_shim.h",
                                   from,
                                   "-o",
                                   to,
                                   NULL};
    pid_t child = 0;
    int status = 1;
    return posix_spawn(&child, command[0], NULL, NULL, (char *const *)command, environ) == 0 &&
           waitpid(child, &status, 0) == child && status == 0;
}

int module_load(Module **module, const char *source, const char *folder, int device) {
    (void)device;
    char from[] = "/tmp/memstrat-sim-XXXXXX.cpp";
    int file = mkstemps(from, 4);
    Label to = label_of("%s.so", from);
    *module = calloc(1, sizeof **module);
    bool ok = *module && file >= 0 && dprintf(file, "%s%s", source, runner) > 0 &&
              compile(from, to.text, folder) && ((*module)->library = dlopen(to.text, RTLD_NOW)) &&
              LOAD_SYMBOL((*module)->library, "sim_run", (*module)->run);
    if (file >= 0) {
        close(file);
        unlink(from);
        unlink(to.text);
    }
    if (!ok) {
        module_unload(*module);
    }
    return ok ? cudaSuccess : cudaErrorInvalidSource;
}

int module_launch(const Module *module, const EntryArguments *arguments, unsigned grid,
                  unsigned block, cudaStream_t stream) {
    Launch launch = {*arguments, grid, block};
    sim_launch_code(ENTRY_NAME, module->run, &launch, sizeof launch, (size_t)grid * block, stream);
    return (int)cudaGetLastError();
}

void module_unload(Module *module) {
    if (module && module->library) {
        dlclose(module->library);
    }
    free(module);
}
