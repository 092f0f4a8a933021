#include "compiler/steps.h"

#include "compiler/entry.h"
#include "compiler/types.h"
#include "platform/device.h"

enum { USUAL_BLOCK = 256 };

int launch_architecture(size_t device) {
    int major = 0;
    int minor = 0;
    size_t count = 0;
    Error none = {0};
    bool known =
        gpu_count(&count, &none) && device < count &&
        CUDA_OK(&none,
                cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, (int)device)) &&
        CUDA_OK(&none,
                cudaDeviceGetAttribute(&minor, cudaDevAttrComputeCapabilityMinor, (int)device));
    return known ? 10 * major + minor : 0;
}

static size_t variable_count(const Kernel *kernel) {
    return kernel->count - kernel->declarations.function.count;
}

bool launch_find_symbols(const Kernel *kernel, const char *ptx, Symbols *symbols) {
    const Function *function = &kernel->declarations.function;
    if (function->is_global) {
        entry_read_kernel(ptx, &symbols->kernel);
    } else {
        text_put(&symbols->kernel, ENTRY_NAME);
    }
    bool found = symbols->kernel.length > 0;
    for (size_t i = 0; i < variable_count(kernel); i++) {
        entry_read_variable(ptx, function->count + i, &symbols->variables[i]);
        found &= symbols->variables[i].length > 0;
    }
    return found;
}

void symbols_free(Symbols *symbols) {
    text_free(&symbols->kernel);
    for (size_t i = 0; i < MAX_VARIABLES; i++) {
        text_free(&symbols->variables[i]);
    }
}

static int load_compiled(const Kernel *kernel, const Compiled *compiled, int device,
                         KernelModule **module) {
    const Function *function = &kernel->declarations.function;
    Symbols symbols = {0};
    bool found = launch_find_symbols(kernel, text_string(&compiled->ptx), &symbols);
    ModuleImage program = {
        &kernel->file,
        text_string(&kernel->appended),
        &compiled->image,
        {function->is_global ? function->name.text : ENTRY_NAME, symbols.kernel.data},
        .variable_count = variable_count(kernel)};
    for (size_t i = 0; i < program.variable_count; i++) {
        program.variables[i] =
            (Symbol){kernel->parameters[function->count + i].name, symbols.variables[i].data};
    }
    int result = found ? module_load(module, &program, device) : cudaErrorInvalidSource;
    symbols_free(&symbols);
    return result;
}

// Only a second kind of GPU costs a second compilation.
static int load(const Kernel *kernel, int device, Loaded *loaded) {
    int architecture = launch_architecture((size_t)device);
    Compiled other = {0};
    int result = cudaErrorInvalidSource;
    if (architecture == 0 || architecture == kernel->architecture) {
        result = load_compiled(kernel, &kernel->compiled, device, &loaded->module);
    } else if (source_compile(&kernel->file, kernel->preprocessed.compiler,
                              text_string(&kernel->appended), architecture, &other, &(Error){0})) {
        result = load_compiled(kernel, &other, device, &loaded->module);
    }
    text_free(&other.ptx);
    text_free(&other.image);
    if (result == 0 && variable_count(kernel) > 0) {
        result = (int)cudaEventCreateWithFlags(&loaded->variables_are_free, cudaEventDisableTiming);
    }
    if (result != 0) {
        module_unload(loaded->module);
        *loaded = (Loaded){0};
    }
    return result;
}

int launch_open_device(int device, void *user) {
    Kernel *kernel = user;
    if (device >= MAX_DEVICES) {
        return cudaErrorInvalidDevice;
    }
    Loaded *loaded = &kernel->loaded[device];
    pthread_mutex_lock(&kernel->lock);
    int result = loaded->users > 0 ? cudaSuccess : load(kernel, device, loaded);
    loaded->users += result == cudaSuccess;
    pthread_mutex_unlock(&kernel->lock);
    return result;
}

void launch_close_device(int device, void *user) {
    Kernel *kernel = user;
    Loaded *loaded = &kernel->loaded[device];
    pthread_mutex_lock(&kernel->lock);
    if (--loaded->users == 0) {
        // It fails only with a lost context, which has been reported.
        if (loaded->variables_are_free) {
            (void)cudaEventDestroy(loaded->variables_are_free);
        }
        module_unload(loaded->module);
        *loaded = (Loaded){0};
    }
    pthread_mutex_unlock(&kernel->lock);
}

static bool store_whole(const Parameter *parameter, const char *meaning, int64_t value, void *bytes,
                        Error *error) {
    return number_store_exactly(&parameter->type, value, true, bytes) ||
           FAIL(error, ERROR_USAGE,
                "%s cannot hold %lld, %s; give it a wider type, such as long long", parameter->name,
                (long long)value, meaning);
}

// False if the parameter's type cannot hold what it would get for some element.
static bool store_number(const Parameter *parameter, Evaluation evaluation,
                         const memstrat_range *range, void *bytes, Error *error) {
    int64_t value = (int64_t)range->count;
    bool is_global = evaluation.kernel->declarations.function.is_global;
    int64_t later = is_global ? 0 : value - 1;
    if (parameter->gets == GETS_EXPRESSION) {
        // A function of one element never learns of the cuts, so its n is that of whole arrays.
        evaluation.count += is_global ? 0 : range->before + range->after;
        evaluation.depth = 1;
        return geometry_evaluate(evaluation, parameter->declaration->value, &value, error) &&
               store_whole(parameter, "the value of its expression", value, bytes, error);
    }
    if (parameter->gets == GETS_COUNT) {
        return store_whole(parameter, "the count of elements", value, bytes, error);
    }
    if (parameter->gets == GETS_AFTER) {
        return store_whole(parameter, "the count of later elements", (int64_t)range->after + later,
                           bytes, error);
    }
    value = (int64_t)(parameter->gets == GETS_FIRST ? range->first : range->before);
    return store_whole(parameter, "the index of an element", value + later, bytes, error) &&
           store_whole(parameter, "the index of an element", value, bytes, error);
}

// Variables exist once on a GPU, so the launches that set them take turns.
static int launch_with_variables(Kernel *kernel, const memstrat_range *range, const Launch *launch,
                                 cudaStream_t stream) {
    const Loaded *loaded = &kernel->loaded[range->device];
    pthread_mutex_lock(&kernel->lock);
    int result = (int)cudaStreamWaitEvent(stream, loaded->variables_are_free, 0);
    for (size_t i = 0; result == 0 && i < variable_count(kernel); i++) {
        const Parameter *variable = &kernel->parameters[kernel->declarations.function.count + i];
        result = module_write(
            loaded->module, i, range->inputs[variable->array],
            kernel->pipeline.input_roles[variable->array].length * variable->type.size, stream);
    }
    result = result ? result : module_launch(loaded->module, launch, stream);
    result = result ? result : (int)cudaEventRecord(loaded->variables_are_free, stream);
    pthread_mutex_unlock(&kernel->lock);
    return result;
}

int launch_range(const memstrat_range *range, struct CUstream_st *stream) {
    Kernel *kernel = range->user;
    const Function *function = &kernel->declarations.function;
    const KernelModule *module = kernel->loaded[range->device].module;
    Evaluation evaluation = {kernel, range->count,
                             range->arguments ? range->arguments : kernel->arguments};
    uint64_t count = range->count;
    uint64_t numbers[MAX_PARAMETERS];
    Launch launch = {.count = !function->is_global, .values = {&count}, .sizes = {sizeof count}};
    Error error;
    error_clear(&error);
    if (!geometry_of_launch(
            evaluation,
            min_size(range->block ? range->block : USUAL_BLOCK, module_max_block(module)), &launch,
            &error)) {
        return cuda_code_for(&error);
    }
    for (size_t i = 0; i < function->count; i++, launch.count++) {
        const Parameter *parameter = &kernel->parameters[i];
        const void *value = &numbers[i];
        if (parameter->gets <= GETS_OUTPUT) {
            value =
                &(parameter->gets == GETS_INPUT ? range->inputs : range->outputs)[parameter->array];
        } else if (parameter->gets == GETS_SCALAR) {
            value = evaluation.arguments + parameter->offset;
        } else if (!store_number(parameter, evaluation, range, &numbers[i], &error)) {
            return cuda_code_for(&error);
        }
        launch.values[launch.count] = (void *)value;
        launch.sizes[launch.count] =
            parameter->gets <= GETS_OUTPUT ? sizeof(void *) : parameter->type.size;
    }
    return variable_count(kernel) > 0 ? launch_with_variables(kernel, range, &launch, stream)
                                      : module_launch(module, &launch, stream);
}
