#include "support/guarded.h"

#include <criterion/criterion.h>
#include <string.h>

enum { GUARD = 512, GUARD_BYTE = 0xA5 };

void guarded_open(Guarded *data, const memstrat_pipeline *pipeline, size_t elements,
                  MemoryKind kind, size_t skew) {
    static const StrategyId typical[MEMORY_KINDS] = {STRATEGY_EXPLICIT, STRATEGY_EXPLICIT_PINNED,
                                                     STRATEGY_MANAGED};
    *data = (Guarded){.pipeline = *pipeline, .shape = shape_of(pipeline)};
    data->job = (Job){&data->pipeline, &data->shape, workload_of(pipeline, elements),
                      .gpu = &data->gpu, .threads = pool_survey()};
    data->arrays = job_arrays(&data->job);
    cr_assert(gpu_describe(0, &data->memory, &data->gpu, &data->error), "%s", data->error.text);
    for (size_t i = 0; i < data->shape.count; i++) {
        const Array *array = &data->shape.arrays[i];
        size_t offset = GUARD + skew * min_size(array->size & -array->size,
                                                array->type == MEMSTRAT_DOUBLE ? 8 : 4);
        cr_assert(strategy_table[typical[kind]]->allocate(
                      &data->buffers[i], offset + array_bytes(array, elements) + GUARD, &data->job,
                      &data->error),
                  "%s", data->error.text);
        memset(data->buffers[i].data, GUARD_BYTE, data->buffers[i].bytes);
        data->arrays.data[i] = data->buffers[i].data + offset;
        if (i < data->shape.inputs) {
            data->inputs[i] = data->arrays.data[i];
        } else {
            data->outputs[i - data->shape.inputs] = data->arrays.data[i];
        }
    }
    Filling filling = filling_for(0, SETUP_INPUTS);
    fill_constants(&data->job, &data->arrays, &filling);
    guarded_fill(data, elements);
}

void guarded_close(Guarded *data) {
    Error error = {0};
    for (size_t i = 0; i < MAX_ARRAYS; i++) {
        buffer_free(&data->buffers[i], &error);
    }
    arena_free(&data->memory);
    cr_assert(error.kind == ERROR_NONE || error.kind == ERROR_STICKY, "%s", error.text);
}

memstrat_plan_options guarded_options(const Guarded *data, const char *strategy) {
    return (memstrat_plan_options){.struct_size = sizeof(memstrat_plan_options),
                                   .elements = data->arrays.count,
                                   .strategy = strategy,
                                   .quick = 1,
                                   .inputs = data->inputs,
                                   .outputs = data->outputs,
                                   .passes = data->job.workload.passes};
}

memstrat_plan *guarded_plan(Guarded *data, Choice choice, bool bound) {
    Text line = {0};
    tuning_line_write(choice.strategy->id, &choice.tuning,
                      &(TuningTarget){.elements = data->arrays.count}, &line);
    memstrat_plan_options options = guarded_options(data, NULL);
    options.tuning = line.data;
    options.check = MEMSTRAT_CHECK_NEVER; // The strategy is what is being tested.
    options.inputs = bound ? options.inputs : NULL;
    options.outputs = bound ? options.outputs : NULL;
    memstrat_plan *plan = NULL;
    memstrat_code code = memstrat_plan_create(&data->pipeline, &options, &plan);
    cr_assert(code == MEMSTRAT_SUCCESS || code == MEMSTRAT_UNAVAILABLE, "%s: %s", line.data,
              memstrat_last_error());
    text_free(&line);
    return plan;
}

static Arrays first_of(const Guarded *data, size_t count) {
    Arrays arrays = data->arrays;
    arrays.count = arrays.total = count;
    return arrays;
}

void guarded_fill(Guarded *data, size_t count) {
    Arrays arrays = first_of(data, count);
    for (size_t i = 0; i < data->shape.count; i++) {
        if (data->shape.arrays[i].role & CUT) {
            memset(data->buffers[i].data, GUARD_BYTE, data->buffers[i].bytes);
        }
    }
    Filling filling = filling_for(data->constants_seed, ++data->runs % INPUT_SETS);
    fill_arrays(&data->job, &arrays, &filling);
}

static bool guards_hold(Guarded *data, size_t count) {
    for (size_t i = 0; i < data->shape.count; i++) {
        const char *start = data->arrays.data[i];
        const char *end = start + array_bytes(&data->shape.arrays[i], count);
        for (const char *at = data->buffers[i].data;
             at < data->buffers[i].data + data->buffers[i].bytes;
             at = at + 1 == start ? end : at + 1) {
            if ((unsigned char)*at != GUARD_BYTE) {
                return FAIL(&data->error, ERROR_WRONG,
                            "a guard byte of array %zu was overwritten, at %td", i, at - start);
            }
        }
    }
    return true;
}

static bool inputs_hold(Guarded *data, const Job *job) {
    OwnedArrays fresh;
    Filling filling = filling_for(data->constants_seed, data->runs % INPUT_SETS);
    bool ok = arrays_allocate(&fresh, job, CUT, allocate_pageable, &data->error);
    fill_arrays(job, &fresh.arrays, &filling);
    for (size_t i = 0; ok && i < data->shape.inputs; i++) {
        ok = !fresh.buffers[i].data ||
             memcmp(fresh.buffers[i].data, data->arrays.data[i], fresh.buffers[i].bytes) == 0 ||
             FAIL(&data->error, ERROR_WRONG, "input %zu was changed", i);
    }
    arrays_free(&fresh, &data->error);
    return ok;
}

bool guarded_check(Guarded *data, size_t count) {
    Job job = data->job;
    job.workload.elements = count;
    Arrays arrays = first_of(data, count);
    Reference reference;
    error_clear(&data->error);
    bool ok = reference_open(&reference, &job, data->constants_seed, &data->error) &&
              reference_check(&reference, data->runs % INPUT_SETS, &arrays, &data->error) &&
              guards_hold(data, count) && inputs_hold(data, &job);
    reference_close(&reference);
    return ok;
}

bool guarded_run(Guarded *data, memstrat_plan *plan, size_t count) {
    guarded_fill(data, count);
    error_clear(&data->error);
    return (memstrat_plan_execute(plan, data->inputs, data->outputs, count) == MEMSTRAT_SUCCESS ||
            FAIL(&data->error, ERROR_FAILED, "%s", memstrat_last_error())) &&
           guarded_check(data, count);
}
