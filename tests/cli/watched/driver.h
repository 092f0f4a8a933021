// Stands in for the driver and CUPTI together. Nothing moves: each call only takes a little time,
// and tells whoever has subscribed what the real ones would.
#pragma once

#include "platform/cupti_abi.h"

// Loads the library that CUDA_INJECTION64_PATH names.
void driver_start(void);
void driver_subscribe_another_tool(void);
void driver_drop_records(size_t count);
void driver_fail_next_call(void);
void driver_deliver_late(size_t records_a_flush);

uint64_t driver_allocate(size_t bytes);
uint64_t driver_allocate_managed(size_t bytes);
void driver_free(uint64_t address);
void driver_upload(uint64_t to, const void *from, size_t bytes);
void driver_download(void *to, uint64_t from, size_t bytes);
void driver_run_kernel(void);
// `counter` is ABI_MIGRATED_TO_DEVICE or one of those after it.
void driver_count(uint32_t counter, uint64_t address, uint64_t value);
// Any other call that driver.c names. `copy` has the direction, the kinds of memory and the bytes
// of what it moved, or is NULL.
void driver_tell(const char *name, const uint64_t *parameters, const AbiCopy *copy);
