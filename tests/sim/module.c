// Takes the place of src/compiler/module.c: the host's C++ compiler builds the kernel with the
// shim.
#include "compiler/module.h"

#include "base/format.h"
#include "base/tool.h"
#include "sim/program.h"

#include <dlfcn.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_BLOCK_THREADS = 1024, MAX_GRID_Y_OR_Z = 65535, MAX_PARAMETER_BYTES = 32768 };

struct KernelModule {
    void *library;
    const SimProgram *program;
    size_t variable_count;
};

// For sed, once the includes are in: a launch becomes a plain call, which nothing reaches, and
// shared memory becomes static, as one block runs at a time.
static const char rewrites[] =
    "s/<<<[^;]*>>>//g;"
    "s/\\bextern\\s+([^;{}]*)__shared__([^;]*\\W)(\\w+)\\s*\\[\\s*\\]([^;]*);"
    "/\\1\\2(*\\3)\\4 = SimDynamicShared{};/g;"
    "s/(\\bstatic\\s+)?__shared__(\\s+static\\b)?/static/g";

static bool write_source(int descriptor, const ModuleImage *program) {
    Text text = {0};
    text_put(&text, "#include \"sim/kernel_file_shim.h\"\n#define main sim_unused_main\n");
    // Not by -D, which would reach the shim's own names.
    for (size_t i = 0; i < program->file->macros.count; i++) {
        const char *macro = program->file->macros.items[i];
        size_t name = strcspn(macro, "=");
        text_add(&text, "#define %.*s %s\n", (int)name, macro,
                 macro[name] ? macro + name + 1 : "1");
    }
    text_add(&text, "%s\n%s\nstatic const SimVariable sim_variables[] = {", program->file->text,
             program->appended ? program->appended : "");
    for (size_t i = 0; i < program->variable_count; i++) {
        const char *name = program->variables[i].name;
        text_add(&text, "{(void *)&%s, sizeof %s}, ", name, name);
    }
    text_add(&text,
             "{}};\nusing SimTheCall = SimCall<&%s>;\n"
             "extern \"C\" __attribute__((visibility(\"default\"))) const SimProgram sim_program = "
             "{SimTheCall::run, SimTheCall::sizes, sim_variables};\n",
             program->kernel.name);
    bool ok = !text.failed && dprintf(descriptor, "%s", text.data) > 0;
    text_free(&text);
    return ok;
}

static bool run(const char *const *command, Text *log) {
    int status = 0;
    return tool_run(&(Tool){command, .keeps_errors = true, .limit = MIB}, log, &status) == 0 &&
           status == 0;
}

static bool preprocess(const SourceFile *file, const char *from, const char *to, Text *log) {
    char *path = strdup(file->path ? file->path : "");
    const char *const fixed[] = {SIM_COMPILER, "-E", "-P", "-fpch-preprocess", from,
                                 "-o",         to,   "-I", dirname(path)};
    size_t count = sizeof fixed / sizeof *fixed;
    const char **command =
        (const char **)calloc(count + 2 * file->folders.count + 1, sizeof *command);
    if (command) {
        memcpy((void *)command, (const void *)fixed, sizeof fixed);
        for (size_t i = 0; i < file->folders.count; i++) {
            command[count++] = "-I";
            command[count++] = file->folders.items[i];
        }
    }
    bool ok = path && command && run(command, log) &&
              run((const char *[]){"env", "LC_ALL=C", "sed", "-Ezi", rewrites, to, NULL}, log);
    free((void *)command);
    free(path);
    return ok;
}

// What the kernel does not reach is dropped, so that nothing of a file's main has to link.
static bool compile(const char *from, const char *to, Text *log) {
    return run((const char *[]){SIM_COMPILER, "-shared", "-pipe", "-fno-gnu-unique",
                                "-ffunction-sections", "-fdata-sections", "-Wl,--gc-sections", from,
                                "-o", to, NULL},
               log);
}

// The real compiler has taken the file, so the fault is the simulator's.
static int refuse(const SourceFile *file, const Text *log) {
    const char *cause = strstr(text_string(log), "error: ");
    cause = cause ? cause + strlen("error: ") : text_string(log);
    Error why = {0};
    error_set(&why, ERROR_UNAVAILABLE,
              "the simulator cannot build %.400s, as it has only a part of CUDA C++ (%.*s); run it "
              "on a GPU",
              file->path, (int)min_size(strcspn(cause, "\n"), 300), cause);
    return cuda_code_for(&why);
}

int module_load(KernelModule **module, const ModuleImage *program, int device) {
    (void)device;
    char from[] = "/tmp/memstrat-sim-XXXXXX.cpp";
    int file = mkstemps(from, 4);
    Label whole = label_of("%s.ii", from);
    Label to = label_of("%s.so", from);
    KernelModule *made = calloc(1, sizeof *made);
    Text log = {0};
    bool ok = made && file >= 0 && write_source(file, program) &&
              preprocess(program->file, from, whole.text, &log) &&
              compile(whole.text, to.text, &log) && (made->library = dlopen(to.text, RTLD_LAZY)) &&
              (made->program = dlsym(made->library, "sim_program"));
    if (file >= 0) {
        close(file);
        unlink(from);
        unlink(whole.text);
        unlink(to.text);
    }
    if (ok) {
        made->variable_count = program->variable_count;
    } else {
        module_unload(made);
    }
    *module = ok ? made : NULL;
    int result = ok ? cudaSuccess : refuse(program->file, &log);
    text_free(&log);
    return result;
}

// 0 if a GPU would refuse the launch.
static size_t threads_of(const Launch *launch) {
    size_t block = (size_t)launch->block[0] * launch->block[1] * launch->block[2];
    bool legal = block <= MAX_BLOCK_THREADS && launch->block[2] <= 64 &&
                 launch->grid[0] <= INT32_MAX &&
                 max_size(launch->grid[1], launch->grid[2]) <= MAX_GRID_Y_OR_Z &&
                 launch->shared_bytes <= SIM_MOST_SHARED_BYTES;
    return legal ? block * launch->grid[0] * launch->grid[1] * launch->grid[2] : 0;
}

int module_launch(const KernelModule *module, const Launch *launch, cudaStream_t stream) {
    struct {
        SimGeometry geometry;
        char parameters[MAX_PARAMETER_BYTES];
    } packed;
    packed.geometry = (SimGeometry){{launch->grid[0], launch->grid[1], launch->grid[2]},
                                    {launch->block[0], launch->block[1], launch->block[2]},
                                    launch->shared_bytes};
    const size_t *sizes = module->program->parameter_sizes;
    size_t used = 0;
    for (size_t i = 0; i < launch->count; i++) {
        size_t room = round_up(sizes[i], 8);
        if (sizes[i] == 0 || launch->sizes[i] != sizes[i] || used + room > MAX_PARAMETER_BYTES) {
            return cudaErrorInvalidValue;
        }
        memcpy(memset(packed.parameters + used, 0, room), launch->values[i], sizes[i]);
        used += room;
    }
    if (sizes[launch->count] != 0) {
        return cudaErrorInvalidValue;
    }
    sim_launch_code("memstrat_kernel", module->program->run, &packed, sizeof packed.geometry + used,
                    threads_of(launch), stream);
    return (int)cudaGetLastError();
}

typedef struct {
    void *to;
    const void *from;
    size_t bytes;
} Write;

static size_t write_variable(void *arguments) {
    const Write *copy = arguments;
    memcpy(copy->to, copy->from, copy->bytes);
    return 0;
}

int module_write(const KernelModule *module, size_t variable, const void *from, size_t bytes,
                 cudaStream_t stream) {
    if (variable >= module->variable_count || bytes > module->program->variables[variable].size) {
        return cudaErrorInvalidValue;
    }
    Write copy = {module->program->variables[variable].address, from, bytes};
    sim_launch_code(__func__, write_variable, &copy, sizeof copy, 1, stream);
    return (int)cudaGetLastError();
}

// The simulator has no registers to run out of, and does not read __launch_bounds__.
unsigned module_max_block(const KernelModule *module) {
    (void)module;
    return MAX_BLOCK_THREADS;
}

void module_unload(KernelModule *module) {
    if (module && module->library) {
        dlclose(module->library);
    }
    free(module);
}
