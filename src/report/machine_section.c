// The machine in words: for a report, for `devices`, and for `compare`.
#include "report/report.h"

#include "report/describe.h"
#include "report/sections.h"
#include "report/table.h"

#include <math.h>

static void put_text(Fact **next, const char *name, const char *value) {
    *(*next)++ = (Fact){name, value, {""}};
}

static void put_label(Fact **next, const char *name, bool known, Label value) {
    Fact *fact = (*next)++;
    *fact = (Fact){name, known ? fact->number.text : NULL, value};
}

static void put_count(Fact **next, const char *name, size_t count) {
    put_label(next, name, count > 0, label_of("%zu", count));
}

static void put_bytes(Fact **next, const char *name, size_t bytes) {
    put_label(next, name, bytes > 0, format_bytes(bytes));
}

static void device_facts(const Device *device, Fact *next) {
    put_text(&next, "GPU", device->name);
    put_text(&next, "UUID", device->uuid);
    put_text(&next, "PCI address", device->pci_bus_id);
    put_label(&next, "PCIe link", device->pcie.width > 0,
              describe_pcie(device->pcie.generation, device->pcie.width));
    put_label(&next, "PCIe link at most", device->pcie.max_width > 0,
              describe_pcie(device->pcie.max_generation, device->pcie.max_width));
    put_text(&next, "MIG", device->mig ? "on" : NULL);
    put_text(&next, "compute capability", device->compute_capability);
    put_count(&next, "SMs", device->multiprocessors);
    put_bytes(&next, "memory", device->memory_bytes);
    put_label(&next, "peak memory bandwidth", device->peak_bytes_per_s > 0,
              label_of("%s GB/s", format_rate(device->peak_bytes_per_s, 1).text));
    put_bytes(&next, "L2 cache", device->l2_bytes);
    put_count(&next, "threads in a block", device->max_block);
    put_bytes(&next, "shared memory for a block", device->shared_bytes_per_block);
    put_bytes(&next, "shared memory by opt-in", device->shared_bytes_opt_in);
    put_label(&next, "copy engines", !isnan(device->copy_engines),
              label_of("%g", device->copy_engines));

    // A record that lacks the device's details has them all false, which is no answer.
    const struct {
        const char *name;
        bool value;
    } abilities[] = {
        {"integrated", device->integrated},
        {"maps host memory", device->maps_host_memory},
        {"managed memory", device->managed_memory},
        {"concurrent managed access", device->concurrent_managed_access},
        {"pageable memory access", device->pageable_memory_access},
    };
    for (size_t i = 0; i < COUNT_OF(abilities); i++) {
        put_label(&next, abilities[i].name, device->multiprocessors > 0,
                  label_of("%s", abilities[i].value ? "yes" : "no"));
    }
    put_text(&next, "driver", device->driver);
    put_text(&next, "driver's CUDA version", device->driver_cuda);
    put_text(&next, "CUDA runtime", device->runtime);
}

static void put_bandwidth(Fact **next, const char *name, double bytes_per_s) {
    put_label(next, name, bytes_per_s > 0, label_of("%s GB/s", format_rate(bytes_per_s, 1).text));
    (*next)[-1].measured = bytes_per_s;
}

void machine_facts(const Record *record, Fact facts[MACHINE_FACTS]) {
    device_facts(&record->device, facts);
    Fact *next = facts + DEVICE_FACTS;
    const Conditions *conditions = &record->conditions;
    put_bandwidth(&next, "best upload bandwidth", record->best_bytes_per_s[UPLOAD]);
    put_bandwidth(&next, "best download bandwidth", record->best_bytes_per_s[DOWNLOAD]);
    put_bandwidth(&next, "host memory bandwidth", record->host_bytes_per_s);
    put_text(&next, "throttling",
             conditions->throttling && !conditions->throttling[0] ? "none"
                                                                  : conditions->throttling);
    put_label(&next, "other processes on the GPU", !isnan(conditions->other_processes),
              label_of("%.0f", conditions->other_processes));
    put_text(&next, "host", record->host.name);
    put_text(&next, "CPU", record->host.cpu);
    put_count(&next, "cores allowed", record->host.cores);
    put_count(&next, "threads", record->host.threads);
    put_text(&next, "build", record->host.build);
    put_text(&next, "kernel source", record->source_hash);
    put_bytes(&next, "host memory", record->host.memory_bytes);
    put_text(&next, "system", record->host.system);
    put_text(&next, "NUMA", record->host.numa);
    put_text(&next, "CUDA_LAUNCH_BLOCKING", record->host.launch_blocking ? "set" : NULL);
    put_text(&next, "memstrat", record->version);
}

static void put_facts(Page *page, const Fact *facts, size_t count) {
    Table table = table_begin(page, "ll", "property|value");
    for (size_t i = 0; i < count; i++) {
        if (facts[i].value) {
            TABLE_CELLS(&table, facts[i].name, facts[i].value);
        }
    }
    table_end(&table);
}

void section_machine(Page *page, const Record *record) {
    Fact facts[MACHINE_FACTS];
    machine_facts(record, facts);
    page_begin_details(page, "Machine");
    put_facts(page, facts, MACHINE_FACTS);
    if (record->created) {
        page_paragraph(page, PLAIN, "Recorded %s, with seed %zu.", record->created, record->seed);
    }
    page_end_details(page);
}

void report_devices(Page *page, const Device *devices, size_t count, bool simulated) {
    for (size_t i = 0; i < count; i++) {
        Fact facts[DEVICE_FACTS];
        device_facts(&devices[i], facts);
        page_heading(page, 2, "%sDevice %zu, at PCI %s", simulated ? "SIMULATED " : "",
                     devices[i].index, devices[i].pci_bus_id);
        put_facts(page, facts, DEVICE_FACTS);
    }
}
