// Managed memory. Each allocation is mapped twice, for the host and for kernels. A view has no
// access to pages that are on the other side, so a touch faults and migrates, as under the real
// driver. Small allocations share a page, and so share its fate.
#include "sim/state.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { PAGE_NS = SIM_PAGE / 16, DISCARDED_BYTE = 0xDD, ANYWHERE = AT_HOST | AT_DEVICE };

enum { PACKED_ALIGNMENT = 512 };

// The defaults in the driver's uvm_perf_thrashing.c.
enum { THRASHING_LAPSE_NS = 500000, THRASHING_THRESHOLD = 3 };

enum { MAX_PAGEABLE_RANGES = 64 };

static struct sigaction before_ours;

// The pageable memory that is on the GPU. An entry of no bytes is free.
static struct {
    uintptr_t first;
    size_t bytes;
} pageable_ranges[MAX_PAGEABLE_RANGES];

static size_t page_count(const Block *block) {
    return divide_up(block->size, SIM_PAGE);
}

// Where the block starts in its first page.
static size_t skew_of(const Block *block) {
    return (uintptr_t)block->address % SIM_PAGE;
}

static char *host_page(const Block *block, size_t page) {
    return block->address - skew_of(block) + page * SIM_PAGE;
}

static char *gpu_page(const Block *block, size_t page) {
    return block->bytes - skew_of(block) + page * SIM_PAGE;
}

static int access_for(unsigned state, unsigned side) {
    bool remote = side == AT_HOST ? sim.device->coherent && (state & AT_DEVICE)
                                  : (state & USED_REMOTELY) != 0;
    if ((state & ANYWHERE) == ANYWHERE) {
        return PROT_READ;
    }
    return (state & side) || remote ? PROT_READ | PROT_WRITE : PROT_NONE;
}

static void set_state(Block *block, size_t page, unsigned state) {
    sim.device_bytes[block->gpu] += state & AT_DEVICE ? SIM_PAGE : 0;
    sim.device_bytes[block->gpu] -= block->pages[page] & AT_DEVICE ? SIM_PAGE : 0;
    block->pages[page] = (unsigned char)state;
    mprotect(host_page(block, page), SIM_PAGE, access_for(state, AT_HOST));
    mprotect(gpu_page(block, page), SIM_PAGE, access_for(state, AT_DEVICE));
}

// A fault that moves a page soon after the last one did counts against it, and the count does not
// fade. Only a page that is already marked starts afresh: at a late fault, or if a prefetch moves
// it.
static void detect_thrashing(PageHistory *history, bool by_fault, uint64_t now_ns) {
    bool marked = history->quick_moves >= THRASHING_THRESHOLD;
    bool quick = by_fault && history->moved_ns && now_ns <= history->moved_ns + THRASHING_LAPSE_NS;
    sim.counters.thrashing_faults += marked && by_fault;
    if (marked && !quick) {
        *history = (PageHistory){0};
    } else if (by_fault) {
        *history = (PageHistory){now_ns, history->quick_moves + quick};
    }
}

// Returns when the page has arrived.
static uint64_t count_migration(unsigned to, bool by_fault) {
    *(to == AT_DEVICE ? &sim.counters.migrated_up : &sim.counters.migrated_down) += SIM_PAGE;
    sim.counters.faults += by_fault;
    uint64_t *clock_ns = to == AT_HOST && by_fault ? &sim.host_ns : &sim.migration_ns;
    Activity activity = {to == AT_DEVICE ? UPLOAD : DOWNLOAD, *clock_ns, *clock_ns + PAGE_NS,
                         SIM_PAGE, .mover = MOVED_BY_DRIVER};
    *clock_ns += PAGE_NS;
    if (sim.log && sim.log->has_migrations) {
        activity_add(sim.log, activity);
        activity.bytes = 0;
        activity.faults = by_fault;
        if (by_fault) {
            activity_add(sim.log, activity);
        }
    }
    return *clock_ns;
}

// A read-mostly page is copied, and the others move.
static void bring(Block *block, size_t page, unsigned to, bool by_fault) {
    unsigned state = block->pages[page];
    if (state & to) {
        return;
    }
    if (state & ANYWHERE) {
        uint64_t now_ns = count_migration(to, by_fault);
        bool tracked = sim.device->concurrent_managed && !(state & READ_MOSTLY);
        detect_thrashing(&block->histories[page], by_fault && tracked, now_ns);
    }
    set_state(block, page, (state & READ_MOSTLY ? state : state & ~(unsigned)ANYWHERE) | to);
}

static void touch(Block *block, size_t page, unsigned side) {
    unsigned state = block->pages[page];
    unsigned stays_home = PREFERS_HOST | ACCESSED_BY_GPU;
    if ((state & ANYWHERE) == ANYWHERE) { // It could be read, so this is a write.
        set_state(block, page, (state & ~(unsigned)ANYWHERE) | side);
    } else if (side == AT_DEVICE && (state & stays_home) == stays_home) {
        sim.counters.mapped_written += SIM_PAGE;
        set_state(block, page, state | AT_HOST | USED_REMOTELY);
    } else {
        bring(block, page, side, true);
    }
}

// The fault is synchronous and never comes from inside the allocator, so taking the lock is safe.
static void on_fault(int number, siginfo_t *info, void *context) {
    (void)context;
    sim_lock();
    bool ours = false;
    for (Block *block = sim.blocks; block && !ours; block = block->next) {
        size_t in_host_view = (uintptr_t)info->si_addr - (uintptr_t)block->address;
        size_t in_gpu_view = (uintptr_t)info->si_addr - (uintptr_t)block->bytes;
        bool host = in_host_view < block->size;
        ours = block->kind == MANAGED && (host || in_gpu_view < block->size);
        if (ours && host && !sim.device->concurrent_managed && sim.kernels_unsynchronised > 0) {
            sim.sticky[block->gpu] = sim_violation(
                cudaErrorIllegalAddress, "the host touched managed memory during a kernel");
        }
        if (ours) {
            touch(block, (host ? in_host_view : in_gpu_view) / SIM_PAGE,
                  host ? AT_HOST : AT_DEVICE);
        }
    }
    if (!ours) {
        sigaction(number, &before_ours, NULL); // A real crash: let it happen again.
    }
    sim_unlock();
}

static void catch_faults(void) {
    struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO};
    struct sigaction current;
    sigaction(SIGSEGV, &action, &current);
    if (current.sa_sigaction != on_fault) {
        before_ours = current;
    }
}

static cudaError_t map_twice(void **pointer, size_t size) {
    size_t length = round_up(size, SIM_PAGE);
    int file = memfd_create("managed", MFD_CLOEXEC);
    if (file < 0) {
        return cudaErrorMemoryAllocation;
    }
    // The driver's blocks are 2 MiB, and it aligns allocations to them.
    char *room = ftruncate(file, (off_t)length) == 0
                     ? mmap(NULL, length + 2 * MIB, PROT_NONE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)
                     : MAP_FAILED;
    char *own = mmap(NULL, length, PROT_NONE, MAP_SHARED, file, 0);
    if (room == MAP_FAILED || own == MAP_FAILED) {
        close(file);
        munmap(room == MAP_FAILED ? own : room, length);
        return cudaErrorMemoryAllocation;
    }
    size_t head = -(uintptr_t)room % (2 * MIB);
    char *host = mmap(room + head, length, PROT_NONE, MAP_SHARED | MAP_FIXED, file, 0);
    close(file);
    munmap(room, head);
    munmap(host + length, 2 * MIB - head);
    Block *block = block_add(MANAGED, host, own, size);
    block->pages = sim_allocate(page_count(block));
    block->histories = sim_allocate(page_count(block) * sizeof *block->histories);
    *pointer = host;
    catch_faults();
    return cudaSuccess;
}

// Behind the newest small allocation, if its page has room.
static bool pack(void **pointer, size_t size) {
    const Block *last = sim.blocks;
    while (last && !(last->kind == MANAGED && last->gpu == current_gpu && last->size < SIM_PAGE)) {
        last = last->next;
    }
    size_t step = last ? round_up(last->size, PACKED_ALIGNMENT) : 0;
    if (!last || skew_of(last) + step + size > SIM_PAGE) {
        return false;
    }
    *pointer = last->address + step;
    Block *block = block_add(MANAGED, *pointer, last->bytes + step, size);
    block->pages = last->pages;
    block->histories = last->histories;
    return true;
}

cudaError_t cudaMallocManaged(void **devPtr, size_t size, unsigned int flags) {
    cudaError_t result = sim_enter(__func__);
    if (result) {
        return sim_leave(result);
    }
    sim.counters.managed_allocations++;
    size_t total = size;
    for (const Block *block = sim.blocks; block; block = block->next) {
        total += (block->kind == MANAGED || block->kind == ON_DEVICE) && block->gpu == current_gpu
                     ? block->size
                     : 0;
    }
    if (!sim.device->managed) {
        result = sim_violation(cudaErrorNotSupported, "this device has no managed memory");
    } else if (size == 0 || flags != cudaMemAttachGlobal) {
        result = sim_violation(cudaErrorInvalidValue, "%s with a bad size or flags", __func__);
    } else if (total > sim.config.memory) {
        result = sim_violation(cudaErrorMemoryAllocation, "managed memory oversubscribes the GPU");
    } else if (!pack(devPtr, size)) {
        result = map_twice(devPtr, size);
    }
    return sim_leave(result);
}

size_t sim_managed_bytes_on_device(const void *allocation) {
    sim_lock();
    const Block *block = block_holding(allocation, 1);
    size_t bytes = 0;
    for (size_t page = 0; page < page_count(block); page++) {
        bytes += block->pages[page] & AT_DEVICE ? SIM_PAGE : 0;
    }
    sim_unlock();
    return bytes;
}

void managed_release(Block *block) {
    for (const Block *other = sim.blocks; other; other = other->next) {
        if (other != block && other->pages == block->pages) {
            return;
        }
    }
    sim.device_bytes[block->gpu] -= sim_managed_bytes_on_device(block->address);
    munmap(host_page(block, 0), round_up(block->size, SIM_PAGE));
    munmap(gpu_page(block, 0), round_up(block->size, SIM_PAGE));
    free(block->histories);
    free(block->pages);
}

void managed_before_launch(void) {
    sim.migration_ns = sim.host_ns;
    for (Block *block = sim.blocks; block && !sim.device->concurrent_managed; block = block->next) {
        for (size_t page = 0; block->kind == MANAGED && page < page_count(block); page++) {
            bring(block, page, AT_DEVICE, false);
        }
    }
    sim.host_ns = sim.migration_ns;
}

// So that the next kernel's writes across the link are counted again.
void managed_after_kernel(void) {
    for (Block *block = sim.blocks; block; block = block->next) {
        for (size_t page = 0; block->kind == MANAGED && page < page_count(block); page++) {
            if (block->pages[page] & USED_REMOTELY) {
                set_state(block, page, block->pages[page] & ~(unsigned)USED_REMOTELY);
            }
        }
    }
}

static void pageable_move_to_host(const void *address, size_t bytes) {
    for (size_t i = 0; i < MAX_PAGEABLE_RANGES; i++) {
        if (pageable_ranges[i].first >= (uintptr_t)address &&
            pageable_ranges[i].first + pageable_ranges[i].bytes <= (uintptr_t)address + bytes) {
            pageable_ranges[i].bytes = 0;
        }
    }
}

void pageable_move_to_device(const void *address, size_t bytes) {
    pageable_move_to_host(address, bytes); // So that none is listed twice.
    for (size_t i = 0; sim.device->coherent && i < MAX_PAGEABLE_RANGES; i++) {
        if (pageable_ranges[i].bytes == 0) {
            pageable_ranges[i].first = (uintptr_t)address;
            pageable_ranges[i].bytes = bytes;
            return;
        }
    }
}

size_t sim_pageable_bytes_on_device(void) {
    sim_lock();
    size_t bytes = 0;
    for (size_t i = 0; i < MAX_PAGEABLE_RANGES; i++) {
        bytes += pageable_ranges[i].bytes;
    }
    sim_unlock();
    return bytes;
}

// Both round outward to whole pages. What a discarded page held is gone.
void managed_execute(const Op *op) {
    Block *block = block_holding(op->to, op->size);
    if (op->lane == DOWNLOAD && sim.config.plant == PLANT_DROPPED_PREFETCH) {
        return;
    }
    if (!block) {
        (op->lane == UPLOAD ? pageable_move_to_device : pageable_move_to_host)(op->to, op->size);
        return;
    }
    size_t offset = (size_t)(op->to - block->address);
    size_t excess = op->kind == OP_DISCARD && sim.config.plant == PLANT_EAGER_DISCARD;
    size_t end = min_size(page_count(block), divide_up(offset + op->size, SIM_PAGE) + excess);
    for (size_t page = offset / SIM_PAGE - min_size(excess, offset / SIM_PAGE); page < end;
         page++) {
        if (op->kind == OP_DISCARD) {
            set_state(block, page, (block->pages[page] & ~(unsigned)ANYWHERE) | AT_DEVICE);
            memset(gpu_page(block, page), DISCARDED_BYTE, SIM_PAGE);
            sim.counters.discarded += SIM_PAGE;
        } else {
            bring(block, page, op->lane == UPLOAD ? AT_DEVICE : AT_HOST, false);
        }
    }
}
