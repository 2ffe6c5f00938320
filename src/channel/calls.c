/* Serving one slot's request. */
#include "base/numbers.h"
#include "channel/channel.h"
#include "machine/print.h"

#include <stdalign.h>
#include <string.h>

enum { LINE_BYTES = 64, WORD_BYTES = sizeof(ptxl_u64) };

struct request {
    unsigned function, lanes, argument_bytes, result_bytes;
    bool express;
};

static struct request decode(ptxl_u64 word)
{
    return (struct request){request_function(word), word >> PTXL_REQUEST_LANES_SHIFT & PTXL_REQUEST_LANES_MASK,
                            word >> PTXL_REQUEST_ARGUMENT_SHIFT & PTXL_REQUEST_SIZE_MASK,
                            word >> PTXL_REQUEST_RESULT_SHIFT & PTXL_REQUEST_SIZE_MASK,
                            word >> PTXL_REQUEST_EXPRESS_SHIFT & 1};
}

#define refuse(channel, outcome, status, ...) \
    (fail(&failure, status, __VA_ARGS__), channel_note_failure(channel, &failure), outcome)

/* ---- Prints and progress ---- */

static bool read_record(void *record, uint64_t offset, void *destination, uint32_t size)
{
    if (offset > PTXL_PRINT_RECORD_BYTES - size)
        return false;
    memcpy(destination, (const char *)record + offset, size);
    return true;
}

static ptxl_outcome print_record(struct channel *channel, void *record)
{
    struct diagnostic failure;
    struct text text = {0};
    int arguments;
    ptxl_outcome outcome = PTXL_DONE;
    if (!machine_print((struct machine_reader){read_record, record}, PTXL_MAX_PRINT_ARGUMENT_BYTES, 0, &text,
                       &arguments))
        outcome = refuse(channel, PTXL_BAD_REQUEST, PTXL_ERROR_FAULT, "a printf from the kernel is malformed");
    else if (text.failed)
        outcome = refuse(channel, PTXL_HOST_FAILED, PTXL_ERROR_MEMORY, "out of memory for a printf from the kernel");
    else if (text.size)
        channel->options.print(channel->options.user, text.bytes, text.size);
    text_release(&text);
    return outcome;
}

static ptxl_outcome print(struct channel *channel, struct ptxl_slot *slot, unsigned lanes)
{
    ptxl_outcome outcome = PTXL_DONE;
    pthread_mutex_lock(&channel->callback_lock);
    for (unsigned i = 0; channel->options.print && i < lanes; i++) {
        ptxl_outcome own = print_record(channel, (char *)slot->arguments + i * PTXL_PRINT_RECORD_BYTES);
        outcome = outcome ? outcome : own;
    }
    pthread_mutex_unlock(&channel->callback_lock);
    return outcome;
}

int calls_report_progress(void *user, const void *arguments, void *results, unsigned count)
{
    (void)results;
    struct channel *channel = user;
    const ptxl_u64 *reports = arguments;
    pthread_mutex_lock(&channel->callback_lock);
    for (unsigned i = 0; channel->options.progress && i < count; i++)
        channel->options.progress(channel->options.user, reports[2 * i], reports[2 * i + 1]);
    pthread_mutex_unlock(&channel->callback_lock);
    return 0;
}

/* ---- Host functions, which see only private copies ---- */

struct payloads {
    alignas(LINE_BYTES) unsigned char bytes[PTXL_LANES * PTXL_MAX_PAYLOAD_BYTES + WORD_BYTES];
};

/* A thread's last word may spill into the next thread's element, which is written after it. */
static void gather(struct payloads *payloads, const ptxl_u64 *words, unsigned lanes, unsigned size)
{
    if (size == WORD_BYTES) {
        memcpy(payloads->bytes, words, (size_t)lanes * WORD_BYTES);
        return;
    }
    for (unsigned lane = 0; lane < lanes; lane++)
        for (unsigned word = 0; word * WORD_BYTES < size; word++)
            memcpy(payloads->bytes + lane * size + word * WORD_BYTES, &words[word * lanes + lane], WORD_BYTES);
}

static void scatter(ptxl_u64 *words, const struct payloads *payloads, unsigned lanes, unsigned size)
{
    if (size == WORD_BYTES) {
        memcpy(words, payloads->bytes, (size_t)lanes * WORD_BYTES);
        return;
    }
    for (unsigned word = 0; word * WORD_BYTES < size; word++)
        for (unsigned lane = 0; lane < lanes; lane++)
            memcpy(&words[word * lanes + lane], payloads->bytes + lane * size + word * WORD_BYTES, WORD_BYTES);
}

static ptxl_outcome call(struct channel *channel, struct request request, const ptxl_u64 *argument_words,
                         ptxl_u64 *result_words)
{
    struct diagnostic failure;
    if (mapped_acquire(&channel->board->cancelled))
        return PTXL_CANCELLED;
    const struct host_function *function = &channel->functions[MIN(request.function, PTXL_FUNCTION_PROGRESS)];
    ptxl_host_function *run = request.function <= PTXL_FUNCTION_PROGRESS ? function->run : NULL;
    if (!run)
        return refuse(channel, PTXL_BAD_REQUEST, PTXL_ERROR_NOT_FOUND,
                      "the kernel called host function %u, which is not registered", request.function);
    if (request.argument_bytes != function->argument_bytes || request.result_bytes != function->result_bytes)
        return refuse(channel, PTXL_BAD_REQUEST, PTXL_ERROR_ARGUMENT,
                      "host function %u takes %u bytes and gives %u, but the kernel passed %u and expects %u",
                      request.function, function->argument_bytes, function->result_bytes, request.argument_bytes,
                      request.result_bytes);
    struct payloads arguments, results;
    gather(&arguments, argument_words, request.lanes, request.argument_bytes);
    memset(results.bytes, 0, request.lanes * request.result_bytes + WORD_BYTES);
    int code = run(function->user, arguments.bytes, results.bytes, request.lanes);
    if (code)
        return refuse(channel, PTXL_HOST_FAILED, PTXL_ERROR_SYSTEM, "host function %u failed with %d", request.function,
                      code);
    scatter(result_words, &results, request.lanes, request.result_bytes);
    return PTXL_DONE;
}

/* False while some of the argument's words have yet to arrive. */
static bool serve_express(struct channel *channel, struct ptxl_slot *slot, struct request request, ptxl_u64 word)
{
    ptxl_u64 arguments[PTXL_LANES], results[PTXL_LANES] = {0}, stale = 0;
    for (unsigned lane = 0; lane < request.lanes; lane++) {
        ptxl_u64 low = mapped_acquire(&slot->express[lane][0]), high = mapped_acquire(&slot->express[lane][1]);
        stale |= (low ^ word) | (high ^ word);
        arguments[lane] = low >> PTXL_STAMPED_DATA_SHIFT | high >> PTXL_STAMPED_DATA_SHIFT << 32;
    }
    if (stale & PTXL_SEQUENCE_MASK)
        return false;
    ptxl_u64 stamp = answer_to(word, call(channel, request, arguments, results));
    for (unsigned lane = request.lanes; lane--;) {
        mapped_release(&slot->answers[lane][1], results[lane] >> 32 << PTXL_STAMPED_DATA_SHIFT | stamp);
        mapped_release(&slot->answers[lane][0], results[lane] << PTXL_STAMPED_DATA_SHIFT | stamp);
    }
    return true;
}

static bool is_sound(struct request request)
{
    return request.lanes >= 1 && request.lanes <= PTXL_LANES &&
           (!request.express || MAX(request.argument_bytes, request.result_bytes) <= PTXL_EXPRESS_BYTES);
}

bool calls_serve(void *user, unsigned number, ptxl_u64 word)
{
    struct channel *channel = user;
    struct ptxl_slot *slot = &channel->slots[number];
    struct request request = decode(word);
    struct diagnostic failure;
    ptxl_outcome outcome;
    if (!is_sound(request))
        outcome = refuse(channel, PTXL_BAD_REQUEST, PTXL_ERROR_FAULT, "the kernel overwrote the channel's memory");
    else if (request.express)
        return serve_express(channel, slot, request, word);
    else if (request.function == PTXL_FUNCTION_PRINT) /* Even once cancelled, for the sake of last words. */
        outcome = print(channel, slot, request.lanes);
    else
        outcome = call(channel, request, slot->arguments, slot->results);
    for (unsigned i = word % PTXL_RESTAMP_EVERY ? 1 : 2 * PTXL_LANES; i--;)
        mapped_release(&slot->answers[i / 2][i % 2], answer_to(word, outcome));
    return true;
}

static void prefetch_to_write(const void *line)
{
#ifdef __x86_64__ /* For x86-64 at large, the compiler would fetch it only to read. */
    __asm__("prefetchw %0" : : "m"(*(const char *)line));
#else
    __builtin_prefetch(line, 1);
#endif
}

void calls_expect(void *user, unsigned number, ptxl_u64 word)
{
    const struct ptxl_slot *slot = &((const struct channel *)user)->slots[number];
    struct request request = decode(word);
    unsigned bytes = MIN(request.lanes, PTXL_LANES) * WORD_BYTES << request.express;
    for (unsigned at = 0; at < bytes; at += LINE_BYTES)
        __builtin_prefetch((const char *)(request.express ? slot->express[0] : slot->arguments) + at);
    for (unsigned at = 0; at < bytes; at += LINE_BYTES)
        prefetch_to_write((const char *)(request.express ? slot->answers[0] : slot->results) + at);
    prefetch_to_write(slot->answers);
}
