// One pipeline for each role that an array can have.
#include "workloads/shapes/formulas.h"
#include "workloads/workloads.h"

// Without the instruction, fmaf is a call for each element.
#if defined(__x86_64__) && !defined(__clang__)
#define WITH_FMA __attribute__((target_clones("fma", "default")))
#else
#define WITH_FMA
#endif

static void fill_input_and_output(const memstrat_range *range) {
    random_floats(range->inputs[0], range->first, range->count, range->seed, 0);
    random_floats(range->outputs[0], range->first, range->count, range->seed, 1);
}

WITH_FMA static void saxpy_expect(const memstrat_range *range) {
    const float *restrict x = range->inputs[0];
    float *restrict y = range->outputs[0];
    for (size_t i = 0, count = range->count; i < count; i++) {
        y[i] = saxpy_of(x[i], y[i]);
    }
}

const memstrat_pipeline saxpy_pipeline = {
    .struct_size = sizeof(memstrat_pipeline),
    .name = "saxpy",
    .input_sizes = {sizeof(float)},
    .output_sizes = {sizeof(float)},
    .output_types = {MEMSTRAT_FLOAT},
    .output_roles = {{MEMSTRAT_IN_PLACE}},
    .fill = fill_input_and_output,
    .launch = saxpy_launch,
    .expect = saxpy_expect,
    .replayable = 1,
};

static void blur_fill(const memstrat_range *range) {
    random_floats(range->inputs[0], range->first * BLUR_WIDTH, range->count * BLUR_WIDTH,
                  range->seed, 0);
}

WITH_FMA static void blur_expect(const memstrat_range *range) {
    for (size_t row = 0; row < range->count; row++) {
        const float *centre = (const float *)range->inputs[0] + row * BLUR_WIDTH;
        float *restrict out = (float *)range->outputs[0] + row * BLUR_WIDTH;
        float padded[BLUR_WIDTH + 2 * BLUR_RADIUS] = {0};
        float *columns = padded + BLUR_RADIUS;
        for (ptrdiff_t dy = -BLUR_RADIUS; dy <= BLUR_RADIUS; dy++) {
            const float *other =
                centre + blur_row(dy, range->before + row, range->after + range->count - 1 - row);
            for (size_t x = 0; x < BLUR_WIDTH; x++) {
                columns[x] += other[x];
            }
        }
        for (ptrdiff_t dx = 1; dx <= BLUR_RADIUS; dx++) {
            columns[-dx] = columns[0];
            columns[BLUR_WIDTH - 1 + dx] = columns[BLUR_WIDTH - 1];
        }
        for (ptrdiff_t x = 0; x < BLUR_WIDTH; x++) {
            float sum = 0;
            for (ptrdiff_t dx = -BLUR_RADIUS; dx <= BLUR_RADIUS; dx++) {
                sum += columns[x + dx];
            }
            out[x] = sum * BLUR_SCALE;
        }
    }
}

const memstrat_pipeline blur_pipeline = {
    .struct_size = sizeof(memstrat_pipeline),
    .name = "blur",
    .input_sizes = {BLUR_WIDTH * sizeof(float)},
    .output_sizes = {BLUR_WIDTH * sizeof(float)},
    .output_types = {MEMSTRAT_FLOAT},
    .input_roles = {{MEMSTRAT_HALO, BLUR_RADIUS}},
    .fill = blur_fill,
    .launch = blur_launch,
    .expect = blur_expect,
    .replayable = 1,
};

static void dot_fill(const memstrat_range *range) {
    for (size_t input = 0; input < 2; input++) {
        random_floats(range->inputs[input], range->first, range->count, range->seed, input);
    }
}

WITH_FMA static void dot_expect(const memstrat_range *range) {
    const float *a = range->inputs[0];
    const float *b = range->inputs[1];
    size_t count = range->count;
    double sum = 0;
#pragma omp simd reduction(+ : sum)
    for (size_t i = 0; i < count; i++) {
        sum += (double)a[i] * b[i];
    }
    *(double *)range->outputs[0] += sum;
}

// The products are exact in a double, so only the order of the additions differs.
const memstrat_pipeline dot_pipeline = {
    .struct_size = sizeof(memstrat_pipeline),
    .name = "dot",
    .input_sizes = {sizeof(float), sizeof(float)},
    .output_sizes = {sizeof(double)},
    .output_types = {MEMSTRAT_DOUBLE},
    .output_roles = {{MEMSTRAT_REDUCTION, 1}},
    .absolute_tolerance = 1e-6,
    .relative_tolerance = 1e-9,
    .fill = dot_fill,
    .launch = dot_launch,
    .expect = dot_expect,
    .replayable = 1,
};

static void lookup_fill(const memstrat_range *range) {
    uint32_t *keys = range->inputs[0];
    uint32_t salt = (uint32_t)(range->seed >> 16);
    for (size_t i = 0, first = range->first, count = range->count; i < count; i++) {
        uint32_t bits = (uint32_t)(first + i) * 0x9E3779B1U + salt;
        keys[i] = (bits ^ (bits >> 15)) % LOOKUP_ENTRIES;
    }
    random_floats(range->inputs[1], 0, LOOKUP_ENTRIES, range->seed, 1);
}

static void lookup_expect(const memstrat_range *range) {
    const uint32_t *keys = range->inputs[0];
    const float *table = range->inputs[1];
    float *out = range->outputs[0];
    for (size_t i = 0; i < range->count; i++) {
        out[i] = table[keys[i] % LOOKUP_ENTRIES];
    }
}

const memstrat_pipeline lookup_pipeline = {
    .struct_size = sizeof(memstrat_pipeline),
    .name = "lookup",
    .input_sizes = {sizeof(uint32_t), sizeof(float)},
    .output_sizes = {sizeof(float)},
    .output_types = {MEMSTRAT_FLOAT},
    .input_roles = {{MEMSTRAT_PLAIN}, {MEMSTRAT_FROZEN, LOOKUP_ENTRIES}},
    .fill = lookup_fill,
    .launch = lookup_launch,
    .expect = lookup_expect,
    .replayable = 1,
};

WITH_FMA static void solver_expect(const memstrat_range *range) {
    const float *restrict f = range->inputs[0];
    float *restrict u = range->outputs[0];
    for (size_t i = 0, count = range->count; i < count; i++) {
        u[i] = solver_step(f[i], u[i]);
    }
}

// It stands for a boundary condition that the host applies.
WITH_FMA static void solver_host_step(const memstrat_range *range) {
    float *u = range->outputs[0];
    for (size_t i = 0, count = range->count; i < count; i++) {
        u[i] *= 0.5F;
    }
}

const memstrat_pipeline solver_pipeline = {
    .struct_size = sizeof(memstrat_pipeline),
    .name = "solver",
    .input_sizes = {sizeof(float)},
    .output_sizes = {sizeof(float)},
    .output_types = {MEMSTRAT_FLOAT},
    .output_roles = {{MEMSTRAT_IN_PLACE}},
    .fill = fill_input_and_output,
    .launch = solver_launch,
    .expect = solver_expect,
    .steps = 100,
    .host_every = 25,
    .host_share = 0.01,
    .host_step = solver_host_step,
    .replayable = 1,
};
