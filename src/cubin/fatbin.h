/* Fatbins: the containers in which nvcc keeps a program's PTX and cubins. */
#ifndef PTXLAB_CUBIN_FATBIN_H
#define PTXLAB_CUBIN_FATBIN_H

#include "base/array.h"
#include "base/diagnostic.h"

#define FATBIN_SECTION ".nv_fatbin"

enum fatbin_kind { FATBIN_PTX = 1, FATBIN_CUBIN = 2 };
enum fatbin_compression { FATBIN_PLAIN, FATBIN_LZ4, FATBIN_ZSTD };

struct fatbin_entry {
    uint16_t kind; /* enum fatbin_kind, or one that is not known here. */
    uint32_t sm;
    enum fatbin_compression compression;
    const uint8_t *stored; /* Borrowed from the fatbin. */
    size_t stored_size;
    size_t plain_size;
};

/* free(entries.items) releases it. */
typedef ARRAY(struct fatbin_entry) fatbin_entries;

/* Appends the entries of a .fatbin file, or of the run of containers in a FATBIN_SECTION. */
ptxl_status fatbin_list(const void *bytes, size_t size, fatbin_entries *entries, struct diagnostic *diagnostic);

/* The caller frees *contents, which has a NUL after its *size bytes. PTX comes without its padding. */
ptxl_status fatbin_unpack(const struct fatbin_entry *entry, char **contents, size_t *size,
                          struct diagnostic *diagnostic);

#endif
