/* Generates the interpreter during the build.
 *
 *   generator steps OUT.h TEMPLATE...             the steps' numbers
 *   generator tables OUT.c TEMPLATE...            the lowering's tables
 *   generator NAME:SM OUT.ptx TEMPLATE...         one interpreter
 *   generator NAME:SM OUT.ptx.zst TEMPLATE...     the same, compressed for embedding */
#include "interp/generator/catalog.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zstd.h>

enum { COMPRESSION_LEVEL = 9 };

static void write_named_interpreter(struct catalog *catalog, const char *request, struct text *out)
{
    for (unsigned i = 0; i < INTERPRETER_COUNT; i++) {
        size_t length = strlen(interpreters[i].name);
        if (strncmp(request, interpreters[i].name, length) == 0 && request[length] == ':') {
            write_interpreter(catalog, &interpreters[i], (unsigned)strtoul(request + length + 1, NULL, 10), out);
            return;
        }
    }
    generator_fail("there is no interpreter `%s`", request);
}

/* With its NUL, since the driver wants one. */
static void compress(struct text *text)
{
    size_t capacity = ZSTD_compressBound(text->size + 1);
    char *bytes = malloc(capacity);
    size_t size = bytes ? ZSTD_compress(bytes, capacity, text->bytes, text->size + 1, COMPRESSION_LEVEL) : 0;
    if (!bytes || ZSTD_isError(size))
        generator_fail("cannot compress the interpreter");
    text_release(text);
    *text = (struct text){.bytes = bytes, .size = size, .capacity = capacity};
}

int main(int argc, char **argv)
{
    static struct catalog catalog; /* Lives until exit. */
    if (argc < 4)
        generator_fail("usage: generator steps|tables|NAME:SM OUT TEMPLATE...");
    for (int i = 3; i < argc; i++)
        templates_read(&catalog.templates, argv[i]);
    catalog_add_steps(&catalog);
    catalog_add_handlers(&catalog);

    struct text out = {0};
    if (strcmp(argv[1], "steps") == 0)
        write_step_numbers(&catalog, &out);
    else if (strcmp(argv[1], "tables") == 0)
        write_tables(&catalog, &out);
    else
        write_named_interpreter(&catalog, argv[1], &out);
    if (out.failed)
        generator_fail("out of memory");
    const char *extension = strrchr(argv[2], '.');
    if (extension && strcmp(extension, ".zst") == 0)
        compress(&out);

    FILE *file = fopen(argv[2], "wb");
    if (!file || fwrite(out.bytes, 1, out.size, file) != out.size || fclose(file) != 0)
        generator_fail("cannot write %s", argv[2]);
    text_release(&out);
    return 0;
}
