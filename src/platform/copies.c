#include "platform/copies.h"

#include "platform/copy_kernel.h"

// Reads must be many to hide the host's answer. Writes need none, so few blocks fill the link.
enum { UPLOAD_BLOCKS_AN_SM = 4, DOWNLOAD_BLOCKS = 32 };

bool copy_each(const Copies *copies, enum cudaMemcpyKind kind, size_t piece, cudaStream_t stream,
               Error *error) {
    bool ok = true;
    for (size_t i = 0; i < copies->count; i++) {
        size_t bytes = copies->bytes[i];
        size_t step = piece ? piece : bytes;
        for (size_t at = 0; ok && at < bytes; at += step) {
            ok = CUDA_OK(error,
                         cudaMemcpyAsync((char *)copies->to[i] + at, (char *)copies->from[i] + at,
                                         min_size(step, bytes - at), kind, stream));
        }
    }
    return ok;
}

bool upload_batch(const Gpu *gpu, Copies *copies, cudaStream_t stream, Error *error) {
#if CUDART_VERSION >= 12080
    if (gpu->copies_in_batches && copies->count > 1) {
        struct cudaMemcpyAttributes in_order = {.srcAccessOrder = cudaMemcpySrcAccessOrderStream};
        size_t from_the_first = 0;
#if CUDART_VERSION >= 13000
        return CUDA_OK(error, cudaMemcpyBatchAsync(copies->to, (const void *const *)copies->from,
                                                   copies->bytes, copies->count, &in_order,
                                                   &from_the_first, 1, stream));
#else
        size_t failed = 0;
        return CUDA_OK(error,
                       cudaMemcpyBatchAsync(copies->to, copies->from, copies->bytes, copies->count,
                                            &in_order, &from_the_first, 1, &failed, stream));
#endif
    }
#endif
    (void)gpu;
    return copy_each(copies, cudaMemcpyHostToDevice, 0, stream, error);
}

// Returns the number of words.
static size_t describe(const Copies *copies, CopySegment *segments) {
    size_t words = 0;
    for (size_t i = 0; copies && i < copies->count; i++) {
        uintptr_t bits = (uintptr_t)copies->to[i] | (uintptr_t)copies->from[i] | COPY_WIDEST_WORD;
        size_t width = bits & -bits;
        size_t bytes = copies->bytes[i];
        // Whole warps for each array, so that none of their requests straddles a line.
        words += round_up(bytes / width + bytes % width, 32);
        segments[i] = (CopySegment){copies->to[i], copies->from[i], bytes, words};
    }
    return words;
}

bool copy_by_kernel(const Gpu *gpu, const Copies *uploads, const Copies *downloads,
                    cudaStream_t stream, Error *error) {
    CopyTask task = {0};
    task.up_words = describe(uploads, task.up);
    task.down_words = describe(downloads, task.down);
    size_t blocks = gpu->facts.multiprocessors * UPLOAD_BLOCKS_AN_SM;
    blocks = min_size(task.up_words ? blocks : DOWNLOAD_BLOCKS,
                      divide_up(max_size(task.up_words, task.down_words), COPY_BLOCK));
    return blocks == 0 ||
           CUDA_OK_AS(error, (cudaError_t)copy_kernel_launch(&task, (unsigned)blocks, stream),
                      "copy kernel launch");
}
