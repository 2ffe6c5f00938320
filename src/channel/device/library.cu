/* The device headers' operations, as functions that hand-written PTX can call. The build compiles this file to PTX, and
 * link.c appends to a module the functions that it declares. Each must therefore stand alone, with no callees. */
#define PTXL_OUTLINE PTXL_INLINE
#include "ptxlab/channel.cuh"
#include "ptxlab/paging.cuh"

#define LINKED extern "C" __device__ __noinline__

namespace linked
{

typedef ptxl_u32 u32;
typedef ptxl_u64 u64;

LINKED u32 ptxl_cancelled(ptxl_link *link)
{
    return ::ptxl_cancelled(link);
}

LINKED u32 ptxl_printf(ptxl_link *link, const char *format, const void *arguments)
{
    return ptxl_detail::print(link, format, arguments, arguments ? PTXL_MAX_PRINT_ARGUMENT_BYTES : 0);
}

LINKED u32 ptxl_progress(ptxl_link *link, u64 done, u64 total)
{
    return ::ptxl_progress(link, done, total);
}

LINKED u32 ptxl_receive(ptxl_link *link, void *buffer, u32 capacity, u32 *size, u64 timeout)
{
    return ::ptxl_receive(link, buffer, capacity, size, timeout);
}

LINKED u32 ptxl_call(ptxl_link *link, u32 function, const void *argument, u32 argument_bytes, void *result,
                     u32 result_bytes, u64 timeout)
{
    return ptxl_call_bytes(link, function, argument, argument_bytes, result, result_bytes, timeout);
}

LINKED u32 ptxl_submit(ptxl_link *link, u32 function, const void *argument, u32 argument_bytes, u32 result_bytes,
                       ptxl_ticket *ticket, u64 timeout)
{
    return ptxl_submit_bytes(link, function, argument, argument_bytes, result_bytes, ticket, timeout);
}

LINKED u32 ptxl_wait(ptxl_link *link, ptxl_ticket *ticket, void *result, u64 timeout)
{
    return ::ptxl_wait(link, ticket, result, timeout);
}

LINKED u64 ptxl_size(ptxl_space *space)
{
    return ::ptxl_size(space);
}

LINKED u32 ptxl_page_size(ptxl_space *space)
{
    return ::ptxl_page_size(space);
}

LINKED u32 ptxl_read(ptxl_space *space, u64 offset, void *to, u64 bytes, u64 timeout)
{
    return ::ptxl_read(space, offset, to, bytes, timeout);
}

LINKED u32 ptxl_write(ptxl_space *space, u64 offset, const void *from, u64 bytes, u64 timeout)
{
    return ::ptxl_write(space, offset, from, bytes, timeout);
}

LINKED u32 ptxl_pin(ptxl_space *space, u64 offset, u32 writes, ptxl_page *page, u64 timeout)
{
    return ::ptxl_pin(space, offset, writes ? PTXL_WRITE : PTXL_READ, page, timeout);
}

LINKED void ptxl_unpin(ptxl_space *space, ptxl_page *page)
{
    ::ptxl_unpin(space, page);
}

LINKED void ptxl_prefetch(ptxl_space *space, u64 offset)
{
    ::ptxl_prefetch(space, offset);
}

LINKED u32 ptxl_flush(ptxl_space *space, u64 timeout)
{
    return ::ptxl_flush(space, timeout);
}

} // namespace linked
