// Finding the host's free memory opens dozens of files under /sys, and this suite measures many
// thousand times. So the linker's --wrap sends the question here, where each test asks it once.
#include <stdatomic.h>
#include <stddef.h>

// NOLINTBEGIN(bugprone-reserved-identifier): the linker dictates these names.
size_t __real_system_available_memory(const char *root);
size_t __wrap_system_available_memory(const char *root);

size_t __wrap_system_available_memory(const char *root) {
    static atomic_size_t bytes;
    if (bytes == 0) {
        bytes = __real_system_available_memory(root);
    }
    return bytes;
}
// NOLINTEND(bugprone-reserved-identifier)
