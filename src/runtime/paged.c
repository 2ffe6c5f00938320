/* The public API of paged spaces. src/channel serves their misses; this gives them memory on the context's device. */
#include "channel/pager.h"
#include "runtime/channel.h"
#include "runtime/sized.h"

#include <stdlib.h>

struct ptxl_paged {
    ptxl_context *context;
    struct pager pager;
    struct mapping mapping;
    uint64_t space;
    pthread_mutex_t flush_lock;
};

static ptxl_status start(ptxl_paged *paged, ptxl_channel *channel, const ptxl_paged_options *options,
                         struct diagnostic *diagnostic)
{
    ptxl_context *context = paged->context;
    struct pager *pager = &paged->pager;
    ptxl_paged_options chosen;
    uint64_t address;
    if (options_copy(&chosen, sizeof chosen, options, diagnostic) ||
        pager_open(pager, &channel->host, &chosen, context->gpu.memory_bytes, diagnostic) ||
        memory_allocate(context, pager->device_bytes, &address, diagnostic))
        return diagnostic->status;
    paged->space = address;
    if (mapping_create(context, pager->mapped_bytes, &paged->mapping, diagnostic) ||
        pager_start(pager, paged->mapping.host, diagnostic))
        return diagnostic->status;
    struct ptxl_space space = pager_space(pager, address, paged->mapping.address, channel->link);
    return memory_write(context, address, &space, sizeof space, context->gpu.side_stream, diagnostic);
}

ptxl_status ptxl_paged_create(ptxl_channel *channel, const ptxl_paged_options *options, ptxl_paged **paged,
                              ptxl_error **error)
{
    if (!channel || !options || !paged)
        return error_report_null(__func__, error);
    struct call call;
    ptxl_status status = call_begin(&call, channel->context);
    ptxl_paged *created = status ? NULL : calloc(1, sizeof *created);
    if (created) {
        created->context = channel->context;
        pthread_mutex_init(&created->flush_lock, NULL);
        status = start(created, channel, options, &call.diagnostic);
    } else if (!status) {
        status = fail_memory(&call.diagnostic);
    }
    if (status)
        ptxl_paged_free(created);
    *paged = status ? NULL : created;
    return call_end(&call, status, NULL, error);
}

void ptxl_paged_free(ptxl_paged *paged)
{
    if (!paged)
        return;
    /* The first free waits for running kernels, whose misses must still be served. */
    mapping_release(paged->context, (struct mapping){0}, paged->space);
    pager_close(&paged->pager);
    mapping_release(paged->context, paged->mapping, 0);
    pthread_mutex_destroy(&paged->flush_lock);
    free(paged);
}

ptxl_space *ptxl_paged_space(const ptxl_paged *paged)
{
    return (ptxl_space *)machine_host_pointer(paged->space);
}

static ptxl_status fetch(void *user, void *destination, uint64_t offset, size_t size, struct diagnostic *diagnostic)
{
    const ptxl_paged *paged = user;
    return memory_read(paged->context, destination, paged->space + offset, size, paged->context->gpu.side_stream,
                       diagnostic);
}

static ptxl_status flush(ptxl_paged *paged, struct diagnostic *diagnostic)
{
    size_t size = (uintptr_t)paged->pager.layout.data;
    void *tables = malloc(size);
    if (!tables)
        return fail_memory(diagnostic);
    ptxl_status status = fetch(paged, tables, 0, size, diagnostic);
    if (!status) {
        struct diagnostic ignored;
        status = pager_flush(&paged->pager, tables, fetch, paged, diagnostic);
        ptxl_status restored = memory_write(paged->context, paged->space, tables, size, paged->context->gpu.side_stream,
                                            status ? &ignored : diagnostic);
        status = status ? status : restored;
    }
    free(tables);
    return status;
}

ptxl_status ptxl_paged_flush(ptxl_paged *paged, ptxl_stream stream, ptxl_error **error)
{
    if (!paged)
        return error_report_null(__func__, error);
    struct call call;
    ptxl_status status = call_begin(&call, paged->context);
    if (!status)
        status = streams_wait(paged->context, stream, 0, &call.diagnostic);
    pthread_mutex_lock(&paged->flush_lock);
    if (!status)
        status = flush(paged, &call.diagnostic);
    pthread_mutex_unlock(&paged->flush_lock);
    return call_end(&call, status, NULL, error);
}

ptxl_status ptxl_paged_read_counts(ptxl_paged *paged, ptxl_paged_counts *counts, ptxl_error **error)
{
    if (!paged || !counts)
        return error_report_null(__func__, error);
    struct call call;
    struct ptxl_space space;
    ptxl_status status = call_begin(&call, paged->context);
    if (!status)
        status = fetch(paged, &space, 0, sizeof space, &call.diagnostic);
    if (!status) {
        ptxl_paged_counts facts = {.misses = paged->pager.served[PTXL_TRANSFER_READ],
                                   .read_ahead = paged->pager.served[PTXL_TRANSFER_READ_AHEAD],
                                   .written = paged->pager.served[PTXL_TRANSFER_WRITE]};
        for (unsigned i = 0; i < PTXL_HIT_COUNTERS; i++)
            facts.hits += space.hits[i][0];
        result_copy(counts, &facts, sizeof facts);
    }
    return call_end(&call, status, NULL, error);
}
