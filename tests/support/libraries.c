#include "support/libraries.h"

#include "base/random.h"
#include "cubin/elf.h"
#include "support/harness.h"

#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

bool library_find(const char *name, char path[PATH_MAX])
{
    glob_t found;
    bool exists = path_format(path, CUDA_ROOT "/lib*/lib%s.so.*", name) && glob(path, 0, NULL, &found) == 0;
    if (exists) {
        path_format(path, "%s", found.gl_pathv[0]);
        globfree(&found);
    }
    return exists;
}

void library_require(const char *name)
{
    char path[PATH_MAX];
    if (!library_find(name, path)) {
        printf("skipped: lib%s is not installed under %s\n", name, CUDA_ROOT);
        exit(EXIT_SKIPPED);
    }
}

struct library library_open(const char *name)
{
    char path[PATH_MAX];
    assert_true(library_find(name, path));
    int file = open(path, O_RDONLY);
    size_t file_size = (size_t)lseek(file, 0, SEEK_END);
    void *bytes = mmap(NULL, file_size, PROT_READ, MAP_PRIVATE, file, 0);
    assert_true(bytes != MAP_FAILED);
    file_close(file);

    struct elf elf;
    struct elf_section section;
    struct diagnostic diagnostic;
    fatbin_entries entries = {0};
    assert_int_equal(elf_open(bytes, file_size, &elf, &diagnostic), PTXL_OK);
    assert_true(elf_find_section(&elf, FATBIN_SECTION, &section));
    assert_int_equal(fatbin_list(section.bytes, section.size, &entries, &diagnostic), PTXL_OK);
    return (struct library){bytes, file_size, entries};
}

void library_close(struct library *library)
{
    free(library->entries.items);
    munmap(library->bytes, library->size);
}

void library_sample(const char *name, enum fatbin_kind kind, size_t budget,
                    void (*visit)(void *user, char *bytes, size_t size), void *user)
{
    struct library library = library_open(name);
    fatbin_entries entries = library.entries;
    struct diagnostic diagnostic;
    size_t visited = 0;

    struct random random = {1};
    while (entries.count) {
        struct fatbin_entry *drawn = &entries.items[random_next(&random) % entries.count], entry = *drawn;
        *drawn = entries.items[--entries.count];
        if (entry.kind != kind || (kind == FATBIN_CUBIN && entry.sm != 90) || entry.plain_size > budget)
            continue;
        char *plain;
        size_t size;
        assert_int_equal(fatbin_unpack(&entry, &plain, &size, &diagnostic), PTXL_OK);
        visit(user, plain, size);
        free(plain);
        budget -= entry.plain_size;
        visited++;
    }
    library_close(&library);
    assert_true(visited > 0);
}
