// Lets Criterion start under ThreadSanitizer, on x86-64.
//
// Criterion's sandbox maps its shared memory at BASE + rand_r() * STEP, and gives up after a few
// tries. The sanitizer holds nearly all of those addresses, so this rand_r picks among the others.
#include <stdlib.h>

#define BASE 0x200000000000
#define LEFT_TO_PROGRAMS 0x550000000000
enum { STEP = 1 << 24, CHOICES = 4096 };

int rand_r(unsigned *seed) {
    return (int)((LEFT_TO_PROGRAMS - BASE) / STEP) + (int)(++*seed % CHOICES);
}
