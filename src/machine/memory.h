/* The simulated GPU's global memory: host buffers whose bounds are known, so that every access can be checked. A
 * buffer's address is its host address, unless it is a mirror. Every function may be called from several threads at
 * once. */
#ifndef PTXLAB_MACHINE_MEMORY_H
#define PTXLAB_MACHINE_MEMORY_H

#include "base/diagnostic.h"

#include <stdbool.h>

struct machine_memory;

enum machine_buffer_kind {
    MACHINE_BUFFER_ALLOCATED,
    MACHINE_BUFFER_REGISTERED,
    MACHINE_BUFFER_HEAP, /* From a kernel's malloc. */
};

struct machine_buffer {
    uint64_t address;
    uint64_t size;
    enum machine_buffer_kind kind;
    uint8_t *host;
};

/* NULL when memory runs out. */
struct machine_memory *machine_memory_create(void);
/* Frees every buffer that is left. Accepts NULL. */
void machine_memory_destroy(struct machine_memory *memory);

/* Zeroed, and aligned to 256 bytes. A size of 0 gives an address that no access may touch. */
ptxl_status machine_memory_allocate(struct machine_memory *memory, size_t size, uint64_t *address,
                                    struct diagnostic *diagnostic);
/* Lets kernels reach the caller's own memory, which must not overlap another buffer. */
ptxl_status machine_memory_register(struct machine_memory *memory, void *host, size_t size, uint64_t *address,
                                    struct diagnostic *diagnostic);
/* A zeroed buffer that answers to an address of the caller's choice, such as one on a real GPU. */
ptxl_status machine_memory_mirror(struct machine_memory *memory, uint64_t address, size_t size,
                                  struct diagnostic *diagnostic);
/* Frees an allocation or forgets a registration. False if none begins at `address`. */
bool machine_memory_free(struct machine_memory *memory, uint64_t address);

/* The range must lie within one buffer; otherwise PTXL_ERROR_ARGUMENT. */
ptxl_status machine_memory_write(struct machine_memory *memory, uint64_t address, const void *source, size_t size,
                                 struct diagnostic *diagnostic);
ptxl_status machine_memory_read(struct machine_memory *memory, void *destination, uint64_t address, size_t size,
                                struct diagnostic *diagnostic);

/* A kernel's malloc and free, on a heap of CUDA's default size. Allocating gives 0 when the heap is full. */
uint64_t machine_heap_allocate(struct machine_memory *memory, uint64_t size);
bool machine_heap_free(struct machine_memory *memory, uint64_t address);

/* The buffer that holds all of the range. */
bool machine_memory_find(struct machine_memory *memory, uint64_t address, uint64_t size, struct machine_buffer *buffer);
/* The buffer with the lowest address from `address` on. False if there is none. */
bool machine_memory_next(struct machine_memory *memory, uint64_t address, struct machine_buffer *buffer);
/* Changes whenever a buffer goes away, so that what machine_memory_find gave may be kept until then. */
uint64_t machine_memory_generation(const struct machine_memory *memory);
/* Says where an address stands against the nearest buffer, as in "4 bytes past the end of the 64-byte buffer at ...".
 */
void machine_memory_describe(struct machine_memory *memory, uint64_t address, char *text, size_t capacity);
/* The same for an offset from the start of anything that has a size and a name. */
void machine_describe_offset(int64_t offset, uint64_t size, const char *name, char *text, size_t capacity);

static inline uint8_t *machine_host_pointer(uint64_t address)
{
    return (uint8_t *)(uintptr_t)address; // NOLINT(performance-no-int-to-ptr): addresses are host addresses.
}

#endif
