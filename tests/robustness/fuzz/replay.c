/* Gives a fuzz target each file that is named, for builds without libFuzzer. */
#include "tests/robustness/fuzz/fuzz.h"

int main(int argc, char **argv)
{
    CHECK(argc > 1);
    for (int i = 1; i < argc; i++) {
        struct file_text input = read_file(argv[i]);
        fprintf(stderr, "%s\n", argv[i]);
        LLVMFuzzerTestOneInput((const uint8_t *)input.data, input.bytes);
        free(input.data);
    }
    return 0;
}
