#include "platform/copy_kernel.h"

// Without it, each thread copies the whole task to its stack in order to index it.
#if __CUDA_ARCH__ >= 700
#define IN_PLACE __grid_constant__
#else
#define IN_PLACE
#endif

namespace {

// A word that has been asked for. Storing it later lets other loads start meanwhile.
struct Word {
    char *to = nullptr;
    uint4 bits = {};
};

template <typename Narrow> __device__ void move(const CopySegment &segment, size_t word) {
    size_t whole = segment.bytes / sizeof(Narrow);
    if (word < whole) {
        reinterpret_cast<Narrow *>(segment.to)[word] =
            reinterpret_cast<const Narrow *>(segment.from)[word];
    } else if (size_t at = whole * sizeof(Narrow) + (word - whole); at < segment.bytes) {
        segment.to[at] = segment.from[at];
    }
}

// Anything but a whole, widest word is moved at once.
__device__ Word load(const CopySegment *segments, size_t words, size_t word) {
    if (word >= words) {
        return {};
    }
    size_t index = 0;
    while (word >= segments[index].end_word) {
        index++;
    }
    const CopySegment segment = segments[index];
    word -= index > 0 ? segments[index - 1].end_word : 0;
    uintptr_t bits =
        reinterpret_cast<uintptr_t>(segment.to) | reinterpret_cast<uintptr_t>(segment.from);
    if (bits % 16 == 0 && word < segment.bytes / sizeof(uint4)) {
        return {segment.to + word * sizeof(uint4),
                reinterpret_cast<const uint4 *>(segment.from)[word]};
    }
    if (bits % 16 == 0) {
        move<uint4>(segment, word);
    } else if (bits % 8 == 0) {
        move<uint64_t>(segment, word);
    } else if (bits % 4 == 0) {
        move<uint32_t>(segment, word);
    } else if (bits % 2 == 0) {
        move<uint16_t>(segment, word);
    } else {
        move<uint8_t>(segment, word);
    }
    return {};
}

__device__ void store(const Word &word) {
    if (word.to != nullptr) {
        *reinterpret_cast<uint4 *>(word.to) = word.bits;
    }
}

__device__ size_t thread_index() {
    return size_t{blockIdx.x} * blockDim.x + threadIdx.x;
}

__device__ size_t thread_count() {
    return size_t{gridDim.x} * blockDim.x;
}

__global__ void memstrat_copy_up(const IN_PLACE CopyTask task) {
    for (size_t word = thread_index(); word < task.up_words; word += thread_count()) {
        store(load(task.up, task.up_words, word));
    }
}

__global__ void memstrat_copy_down(const IN_PLACE CopyTask task) {
    for (size_t word = thread_index(); word < task.down_words; word += thread_count()) {
        store(load(task.down, task.down_words, word));
    }
}

// Two kernels would not overlap on the link. So while a thread waits for a word from the host, it
// sends down as many as keep the two directions at the same share of their way.
__global__ void memstrat_copy_both(const IN_PLACE CopyTask task) {
    float pace = static_cast<float>(task.down_words) / static_cast<float>(task.up_words);
    size_t down = thread_index();
    for (size_t up = thread_index(); up < task.up_words || down < task.down_words;
         up += thread_count()) {
        Word coming = load(task.up, task.up_words, up);
        auto due =
            static_cast<size_t>(pace * static_cast<float>(up + thread_count() - threadIdx.x % 32));
        for (; down < task.down_words && down - threadIdx.x % 32 < due; down += thread_count()) {
            store(load(task.down, task.down_words, down));
        }
        store(coming);
    }
}

__global__ void memstrat_nothing() {
}

} // namespace

int copy_kernel_launch(const CopyTask *task, unsigned blocks, cudaStream_t stream) {
    if (task->up_words > 0 && task->down_words > 0) {
        memstrat_copy_both<<<blocks, COPY_BLOCK, 0, stream>>>(*task);
    } else if (task->up_words > 0) {
        memstrat_copy_up<<<blocks, COPY_BLOCK, 0, stream>>>(*task);
    } else if (task->down_words > 0) {
        memstrat_copy_down<<<blocks, COPY_BLOCK, 0, stream>>>(*task);
    } else {
        memstrat_nothing<<<1, 1, 0, stream>>>();
    }
    return cudaGetLastError();
}
