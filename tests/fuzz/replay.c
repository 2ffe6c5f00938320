/* Stands in for libFuzzer's main: gives each file that is named to the target, in a block of exactly its size. */
#include "base/file.h"
#include "fuzz/fuzz.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(int argc, char **argv)
{
    REQUIRE(argc > 1);
    for (int i = 1; i < argc; i++) {
        struct text contents = {0};
        fprintf(stderr, "%s\n", argv[i]);
        REQUIRE(!file_read(argv[i], SIZE_MAX, &contents) && contents.size);
        uint8_t *data = malloc(contents.size);
        REQUIRE(data);
        LLVMFuzzerTestOneInput(memcpy(data, contents.bytes, contents.size), contents.size);
        free(data);
        text_release(&contents);
    }
    return 0;
}
