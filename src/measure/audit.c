#include "measure/audit.h"

#include "engine/execution.h"
#include "engine/owned_arrays.h"
#include "engine/queues.h"
#include "measure/checking.h"
#include "measure/matching.h"

#include <string.h>

#define SAMPLE_BYTES (48 * KIB)
#define LARGEST_SAMPLE (512 * MIB)
enum { PARTS = 3 };
// A caller's own data may be blank for long stretches, so more of it is looked at.
#define FUNCTION_SAMPLE_BYTES (64 * MIB)
enum { FUNCTION_PARTS = 4, FUNCTION_ROWS = FUNCTION_PARTS * FEWEST_ROWS };

typedef struct {
    Job job;
    uint64_t seed;
    const ArrayFunction *function;
    OwnedArrays inputs[INPUT_SETS]; // The second set surrounds a range, where it should not look.
    OwnedArrays whole;              // All the arrays after one launch on all of them.
    OwnedArrays other;              // After the launch that is compared with it.
    OwnedArrays device;
    Queues queues;
} Sample;

static size_t widest_halo(const Shape *shape) {
    size_t halo = 0;
    for (size_t i = 0; i < shape->inputs; i++) {
        halo = max_size(halo, shape->arrays[i].halo);
    }
    return halo;
}

static bool sample_open(Sample *sample, Error *error) {
    const Job *job = &sample->job;
    for (size_t set = 0; set < INPUT_SETS; set++) {
        if (!arrays_allocate(&sample->inputs[set], job, EVERY_ROLE, allocate_malloc, error)) {
            return false;
        }
        Filling filling = filling_for(sample->seed, set);
        Filling for_constants = filling_for(sample->seed, SETUP_INPUTS);
        fill_arrays(job, &sample->inputs[set].arrays, &filling);
        fill_constants(job, &sample->inputs[set].arrays, &for_constants);
    }
    return arrays_allocate(&sample->whole, job, EVERY_ROLE, allocate_malloc, error) &&
           arrays_allocate(&sample->other, job, EVERY_ROLE, allocate_malloc, error) &&
           arrays_allocate(&sample->device, job, CUT | ROLE_CONSTANT, allocate_device, error) &&
           queues_create(&sample->queues, job,
                         job->pipeline->launches_from_caller ? 1 : DEFAULT_STREAM, 1, false, error);
}

static void sample_close(Sample *sample, Error *error) {
    queues_destroy(&sample->queues, error);
    OwnedArrays *const all[] = {&sample->device, &sample->other, &sample->whole, &sample->inputs[0],
                                &sample->inputs[1]};
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        arrays_free(all[i], error);
    }
}

static bool copy(const Arrays *to, const Arrays *from, Role roles, enum cudaMemcpyKind kind,
                 Error *error) {
    Copies copies = arrays_copies(to, from, roles);
    bool ok = true;
    for (size_t i = 0; ok && i < copies.count; i++) {
        ok = CUDA_OK(error, cudaMemcpy(copies.to[i], copies.from[i], copies.bytes[i], kind));
    }
    return ok;
}

// A function's first and last parts are tiny. The mean of a large part would be so close to that of
// the whole that the difference passed for rounding.
static Share part_of(const Sample *sample, size_t index, size_t parts) {
    size_t count = sample->job.workload.elements;
    if (!sample->function || parts == 1) {
        return share_of(count, sample->job.shape->multiple, index, parts);
    }
    size_t end = count >= FUNCTION_ROWS ? FEWEST_ROWS : 0;
    const size_t cuts[FUNCTION_PARTS + 1] = {0, end, count / 2, count - end, count};
    return (Share){.first = cuts[index], .count = cuts[index + 1] - cuts[index]};
}

// A stream of its own and cudaMemcpy do not wait for each other.
static bool launch(Sample *sample, const Arrays *there, Error *error) {
    Queues *queues = &sample->queues;
    return (!queues->streams[0] || CUDA_OK(error, cudaStreamSynchronize(NULL))) &&
           queue_kernel(queues, 0, there, error) &&
           (!queues->streams[0] || queues_wait(queues, error));
}

// The outputs start as the poison of `poison_set`, and each part has the other inputs around it.
static bool run(Sample *sample, size_t parts, size_t poison_set, const Arrays *result,
                Error *error) {
    const Arrays *device = &sample->device.arrays;
    bool ok = copy(device, &sample->inputs[poison_set].arrays, ROLE_OUT | ROLE_CONSTANT,
                   cudaMemcpyHostToDevice, error) &&
              queue_open(&sample->queues, 0, error);
    for (size_t i = 0; ok && i < parts; i++) {
        Share share = part_of(sample, i, parts);
        Arrays there = arrays_part(device, share.first, share.count);
        Arrays given = arrays_part(&sample->inputs[0].arrays, share.first, share.count);
        Arrays back = arrays_part(result, share.first, share.count);
        ok = share.count == 0 ||
             ((parts == 1 ||
               copy(device, &sample->inputs[1].arrays, UPLOADED, cudaMemcpyHostToDevice, error)) &&
              copy(&there, &given, UPLOADED, cudaMemcpyHostToDevice, error) &&
              launch(sample, &there, error) &&
              copy(&back, &there, CUT | ROLE_CONSTANT, cudaMemcpyDeviceToHost, error));
    }
    return ok && queue_close(&sample->queues, 0, error) &&
           queues_finish(&sample->queues, result, error);
}

static void look_for_changed_inputs(const Sample *sample, Audit *audit) {
    const Shape *shape = sample->job.shape;
    for (size_t i = 0; i < shape->inputs; i++) {
        if (memcmp(sample->whole.arrays.data[i], sample->inputs[0].arrays.data[i],
                   sample->whole.buffers[i].bytes) != 0) {
            error_set(&audit->finding, ERROR_WRONG,
                      "the kernel changes input %zu; hint: leave it alone, or declare it as an "
                      "output that is in place",
                      i);
        }
    }
}

// An element that kept its poison was never written, which every run's check finds and says.
static void look_for_read_outputs(const Sample *sample, Audit *audit) {
    const Job *job = &sample->job;
    Mismatch bad = find_mismatch(job, &sample->other.arrays, &sample->whole.arrays, ROLE_OUT);
    if (bad.element == NO_MISMATCH) {
        return;
    }
    // Poison is so large that adding to it changes nothing, so a run from zeros decides.
    bool untouched = is_poison(job, bad.output, bad.expected, filling_for(sample->seed, 0).poison);
    for (size_t i = 0; i < value_size(job->pipeline->output_types[bad.output]); i++) {
        untouched &= bad.got[i] == 0;
    }
    if (!untouched) {
        error_set(&audit->finding, ERROR_WRONG,
                  "the kernel reads output %zu: its result depends on what was there before; hint: "
                  "only write it, or declare it as in place",
                  bad.output);
    }
}

static void look_for_cut_marks(const Sample *sample, Audit *audit) {
    const Job *job = &sample->job;
    Mismatch bad = find_mismatch(job, &sample->other.arrays, &sample->whole.arrays, WRITTEN);
    if (bad.element == NO_MISMATCH) {
        return;
    }
    const char *hint =
        "check that output i depends only on input i; a kernel that reads its neighbours needs a "
        "halo, and one that uses its index must add the range's first";
    if (job->shape->arrays[job->shape->inputs + bad.output].role == ROLE_REDUCTION) {
        hint = "a range must add into its partial result, not overwrite it; a sum of floats needs "
               "a tolerance";
    } else if (widest_halo(job->shape) > 0) {
        hint = "the halo is too small for what the kernel reads, or the kernel takes the ends of "
               "its range for the ends of the array";
    }
    audit->only_when_cut = true;
    error_set(&audit->finding, ERROR_WRONG,
              "output %zu changes when the arrays are cut into ranges, first at index %zu of a "
              "sample; hint: %s",
              bad.output, bad.element, hint);
}

static bool examine(Sample *sample, Audit *audit, Error *error) {
    const Shape *shape = sample->job.shape;
    for (size_t i = shape->inputs; i < shape->count; i++) {
        if (shape->arrays[i].role == ROLE_OUT) {
            memset(sample->inputs[1].buffers[i].data, 0, sample->inputs[1].buffers[i].bytes);
        }
    }
    if (!run(sample, 1, 0, &sample->whole.arrays, error) ||
        !run(sample, 1, 1, &sample->other.arrays, error)) {
        return false;
    }
    look_for_changed_inputs(sample, audit);
    look_for_read_outputs(sample, audit);
    if (audit->finding.kind != ERROR_NONE || shape->uncut) {
        return true;
    }
    if (!run(sample, PARTS, 0, &sample->other.arrays, error)) {
        return false;
    }
    look_for_cut_marks(sample, audit);
    return true;
}

static bool agrees(const Sample *sample, FunctionFault fault, Audit *audit) {
    const Job *job = &sample->job;
    Mismatch bad = find_mismatch(job, &sample->other.arrays, &sample->whole.arrays, WRITTEN);
    audit->only_when_cut = fault == CHANGES_WHEN_CUT;
    return bad.element == NO_MISMATCH ||
           blame_function(sample->function, job, 0, &bad, fault, &audit->finding);
}

// It cannot read its outputs, and it may change its inputs, which every checked run gets afresh.
static bool examine_function(Sample *sample, Audit *audit, Error *error) {
    (void)(run(sample, 1, 0, &sample->whole.arrays, error) &&
           run(sample, 1, 1, &sample->other.arrays, error) &&
           agrees(sample, CHANGES_BY_ITSELF, audit) &&
           run(sample, FUNCTION_PARTS, 0, &sample->other.arrays, error) &&
           agrees(sample, CHANGES_WHEN_CUT, audit));
    return error->kind == ERROR_NONE;
}

static size_t sample_elements(const Shape *shape, bool of_function) {
    return of_function ? max_size(packed_capacity(shape, FUNCTION_SAMPLE_BYTES), FUNCTION_ROWS)
                       : max_size(packed_capacity(shape, SAMPLE_BYTES),
                                  PARTS * round_up(2 * widest_halo(shape) + 2, shape->multiple));
}

bool audit_kernel(const Job *job, const Request *request, Audit *audit, Error *error) {
    *audit = (Audit){0};
    Sample sample = {.job = *job, .seed = request->seed, .function = request->function};
    Workload *workload = &sample.job.workload;
    size_t wanted = sample_elements(job->shape, sample.function);
    workload->elements =
        job->shape->uncut ? workload->elements : min_size(workload->elements, wanted);
    workload->passes = workload->steps = 1;
    workload->host_every = 0;
    if (!sample.function &&
        shape_bytes(job->shape, EVERY_ROLE, workload->elements) > LARGEST_SAMPLE) {
        return true;
    }
    bool ok = sample_open(&sample, error) &&
              (sample.function ? examine_function : examine)(&sample, audit, error);
    sample_close(&sample, error);
    return ok && error->kind == ERROR_NONE;
}
