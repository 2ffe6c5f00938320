#include "channel/channel.h"

#include "base/numbers.h"
#include "machine/memory.h"

#include <math.h>
#include <string.h>

enum { DEFAULT_SLOTS = 256, DEFAULT_TIMEOUT_SECONDS = 10 };

/* Just short of wrapping, so that every run of some length shows that it does no harm. */
#define FIRST_MESSAGE ((uint32_t)-2 * PTXL_LETTERS)

ptxl_status channel_plan(ptxl_channel_options *options, struct channel_layout *layout, struct diagnostic *diagnostic)
{
    if (options->slots > SERVER_MAX_DOORBELLS || options->threads > SERVER_MAX_THREADS)
        return fail(diagnostic, PTXL_ERROR_LIMIT, "a channel has at most %d slots and %d threads", SERVER_MAX_DOORBELLS,
                    SERVER_MAX_THREADS);
    if (isnan(options->timeout_seconds))
        return fail(diagnostic, PTXL_ERROR_ARGUMENT, "the timeout is not a number");
    options->slots = options->slots ? options->slots : DEFAULT_SLOTS;
    options->threads = MAX(options->threads, 1);
    if (options->timeout_seconds == 0)
        options->timeout_seconds = DEFAULT_TIMEOUT_SECONDS;
    layout->doorbells = sizeof(struct ptxl_board);
    layout->slots = align_up(layout->doorbells + options->slots * sizeof(struct ptxl_doorbell), 128);
    layout->bytes = layout->slots + options->slots * sizeof(struct ptxl_slot);
    return PTXL_OK;
}

ptxl_u64 channel_nanoseconds(double seconds)
{
    return seconds < 0 || seconds > 1e9 ? ~0ULL : (ptxl_u64)MAX(seconds * 1e9, 1);
}

void channel_open(struct channel *channel)
{
    pthread_mutex_init(&channel->callback_lock, NULL);
    pthread_mutex_init(&channel->lock, NULL);
    channel->functions[PTXL_FUNCTION_PROGRESS] =
        (struct host_function){calls_report_progress, channel, 2 * sizeof(uint64_t), 0};
}

ptxl_status channel_start(struct channel *channel, void *mapped, struct channel_layout layout, bool on_gpu,
                          struct diagnostic *diagnostic)
{
    channel->board = mapped;
    channel->slots = (void *)((char *)mapped + layout.slots);
    channel->server = (struct server){.doorbells = (void *)((char *)mapped + layout.doorbells),
                                      .doorbell_count = channel->options.slots,
                                      .thread_count = channel->options.threads,
                                      .shares_cores = !on_gpu,
                                      .serve = calls_serve,
                                      .expect = calls_expect,
                                      .user = channel};
    return server_start(&channel->server, diagnostic);
}

void channel_close(struct channel *channel)
{
    server_stop(&channel->server);
    pthread_mutex_destroy(&channel->callback_lock);
    pthread_mutex_destroy(&channel->lock);
}

size_t channel_link_bytes(const struct channel *channel)
{
    return sizeof(struct ptxl_link) + channel->options.slots * sizeof(struct ptxl_claim);
}

/* The slot is free, whatever tickets were left unspent, but not before the host has answered its last request. */
static struct ptxl_claim free_claim(const struct channel *channel, unsigned slot)
{
    ptxl_u32 sequence = mapped_acquire(&channel->server.doorbells[slot].request) & PTXL_SEQUENCE_MASK;
    bool is_answered = (mapped_acquire(&channel->slots[slot].answers[0][0]) & PTXL_SEQUENCE_MASK) == sequence;
    return (struct ptxl_claim){.state =
                                   sequence << PTXL_CLAIM_REQUESTS_SHIFT | (is_answered ? 0 : PTXL_CLAIM_ABANDONED)};
}

void channel_restart(struct channel *channel, uint64_t mapped_address, struct channel_layout layout,
                     struct ptxl_link *link)
{
    struct ptxl_board *board = channel->board;
    pthread_mutex_lock(&channel->lock);
    channel->failure.status = PTXL_OK;
    channel->sent = FIRST_MESSAGE;
    for (uint32_t number = FIRST_MESSAGE - PTXL_LETTERS; number != FIRST_MESSAGE; number++)
        board->letters[number % PTXL_LETTERS].sent = board->letters[number % PTXL_LETTERS].taken = number + 1;
    mapped_release(&board->trouble, 0);
    mapped_release(&board->closed, 0);
    mapped_release(&board->cancelled, 0);
    pthread_mutex_unlock(&channel->lock);
    *link = (struct ptxl_link){.version = PTXL_LINK_VERSION,
                               .slot_count = channel->options.slots,
                               .timeout = channel_nanoseconds(channel->options.timeout_seconds),
                               .board = (void *)machine_host_pointer(mapped_address),
                               .doorbells = (void *)machine_host_pointer(mapped_address + layout.doorbells),
                               .slots = (void *)machine_host_pointer(mapped_address + layout.slots),
                               .received = FIRST_MESSAGE};
    for (unsigned slot = 0; slot < channel->options.slots; slot++)
        ((struct ptxl_claim *)(link + 1))[slot] = free_claim(channel, slot);
}

ptxl_status channel_register(struct channel *channel, unsigned number, ptxl_host_function *run, size_t argument_bytes,
                             size_t result_bytes, void *user, struct diagnostic *diagnostic)
{
    if (number >= PTXL_MAX_FUNCTIONS)
        return fail(diagnostic, PTXL_ERROR_LIMIT, "host functions are numbered below %d, so %u is too high",
                    PTXL_MAX_FUNCTIONS, number);
    if (MAX(argument_bytes, result_bytes) > PTXL_MAX_PAYLOAD_BYTES)
        return fail(diagnostic, PTXL_ERROR_LIMIT, "an argument or a result has at most %d bytes, not %zu",
                    PTXL_MAX_PAYLOAD_BYTES, MAX(argument_bytes, result_bytes));
    struct host_function *function = &channel->functions[number];
    pthread_mutex_lock(&channel->lock);
    bool taken = function->run != NULL;
    if (!taken) {
        function->user = user;
        function->argument_bytes = (uint32_t)argument_bytes;
        function->result_bytes = (uint32_t)result_bytes;
        function->run = run;
    }
    pthread_mutex_unlock(&channel->lock);
    return taken ? fail(diagnostic, PTXL_ERROR_ARGUMENT, "host function %u is registered already", number) : PTXL_OK;
}

static ptxl_status fail_cancelled(struct diagnostic *diagnostic)
{
    return fail(diagnostic, PTXL_ERROR_CANCELLED, "the channel was cancelled");
}

ptxl_status channel_try_send(struct channel *channel, const void *message, size_t size, struct diagnostic *diagnostic)
{
    if (size > PTXL_MAX_MESSAGE_BYTES)
        return fail(diagnostic, PTXL_ERROR_LIMIT, "a message has at most %d bytes, not %zu", PTXL_MAX_MESSAGE_BYTES,
                    size);
    if (mapped_acquire(&channel->board->cancelled))
        return fail_cancelled(diagnostic);
    ptxl_status status = PTXL_OK;
    pthread_mutex_lock(&channel->lock);
    struct ptxl_letter *letter = &channel->board->letters[channel->sent % PTXL_LETTERS];
    if (mapped_acquire(&channel->board->closed)) {
        status = fail(diagnostic, PTXL_ERROR_ARGUMENT, "the channel is closed to further messages");
    } else if (mapped_acquire(&letter->taken) != channel->sent + 1 - PTXL_LETTERS) {
        status = PTXL_ERROR_TIMEOUT;
    } else {
        memcpy(letter->words, size ? message : "", size);
        letter->size = (ptxl_u32)size;
        mapped_release(&letter->sent, ++channel->sent);
    }
    pthread_mutex_unlock(&channel->lock);
    return status;
}

void channel_end_messages(struct channel *channel)
{
    pthread_mutex_lock(&channel->lock);
    mapped_release(&channel->board->closed, 1);
    pthread_mutex_unlock(&channel->lock);
}

void channel_note_failure(struct channel *channel, const struct diagnostic *failure)
{
    pthread_mutex_lock(&channel->lock);
    if (!channel->failure.status)
        channel->failure = *failure;
    pthread_mutex_unlock(&channel->lock);
}

static ptxl_status explain_trouble(ptxl_u32 trouble, struct diagnostic *diagnostic)
{
    switch (trouble) {
    case PTXL_TROUBLE_NO_SLOT:
        return fail(diagnostic, PTXL_ERROR_TIMEOUT,
                    "the kernel timed out waiting for a free slot: the host is too slow, or tickets hold them all");
    case PTXL_TROUBLE_NO_ANSWER:
        return fail(diagnostic, PTXL_ERROR_TIMEOUT, "the kernel timed out waiting for the host to answer");
    case PTXL_TROUBLE_NO_TRANSFER:
        return fail(diagnostic, PTXL_ERROR_TIMEOUT, "the kernel timed out waiting for a page to be read or written");
    case PTXL_TROUBLE_LONG_PRINT:
        return fail(diagnostic, PTXL_ERROR_LIMIT,
                    "a printf from the kernel has more than %d arguments or %d bytes of format and strings, or too few "
                    "arguments",
                    PTXL_MAX_PRINT_ARGUMENT_BYTES / 8, PTXL_MAX_PRINT_TEXT_BYTES);
    case PTXL_TROUBLE_LARGE_PAYLOAD:
        return fail(diagnostic, PTXL_ERROR_LIMIT, "the kernel's call has an argument or a result of more than %d bytes",
                    PTXL_MAX_PAYLOAD_BYTES);
    case PTXL_TROUBLE_SMALL_BUFFER:
        return fail(diagnostic, PTXL_ERROR_LIMIT, "the kernel's buffer was too small for a message");
    case PTXL_TROUBLE_FOREIGN_HANDLE:
        return fail(diagnostic, PTXL_ERROR_ARGUMENT, "the kernel took a channel for a paged space, or the reverse");
    case PTXL_TROUBLE_SPENT_TICKET:
        return fail(diagnostic, PTXL_ERROR_ARGUMENT, "the kernel used a spent ticket, or one whose submit had failed");
    case PTXL_TROUBLE_HIGH_FUNCTION:
        return fail(diagnostic, PTXL_ERROR_ARGUMENT, "the kernel called a host function with a number of %d or more",
                    PTXL_MAX_FUNCTIONS);
    case PTXL_TROUBLE_OUT_OF_RANGE:
        return fail(diagnostic, PTXL_ERROR_FAULT, "the kernel reached past the end of a paged space");
    case PTXL_TROUBLE_READ_ONLY:
        return fail(diagnostic, PTXL_ERROR_FAULT, "the kernel wrote to a read-only paged space");
    case PTXL_TROUBLE_CACHE_FULL:
        return fail(diagnostic, PTXL_ERROR_LIMIT,
                    "the page cache is too small for the pages that the kernel keeps pinned");
    case PTXL_TROUBLE_CROWDED_PAGE:
        return fail(diagnostic, PTXL_ERROR_LIMIT, "the kernel pinned one page %d times without unpinning it",
                    PTXL_FRAME_CROWDED);
    case PTXL_TROUBLE_FAILED_PAGE:
        return fail(
            diagnostic, PTXL_ERROR_SYSTEM,
            "the kernel met a read or a write that had failed earlier; ptxl_paged_flush lets it be tried again");
    default: return fail(diagnostic, PTXL_ERROR_FAULT, "the kernel overwrote the channel's memory");
    }
}

ptxl_status channel_check(struct channel *channel, struct diagnostic *diagnostic)
{
    /* First, since a failure that the kernel has passed on was noted here before that, and says more. */
    ptxl_u32 trouble = mapped_acquire(&channel->board->trouble);
    pthread_mutex_lock(&channel->lock);
    ptxl_status status = channel->failure.status;
    if (status)
        *diagnostic = channel->failure;
    pthread_mutex_unlock(&channel->lock);
    if (!status && trouble)
        return explain_trouble(trouble, diagnostic);
    return !status && mapped_acquire(&channel->board->cancelled) ? fail_cancelled(diagnostic) : status;
}
