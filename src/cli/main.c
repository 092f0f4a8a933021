#include "vector_add/vector_add.h"

int main(int argc, char **argv) {
    return memstrat_main(&vector_add_pipeline, argc, argv);
}
