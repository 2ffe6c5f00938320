#include "cli/live.h"

#include "inject/programs.h"
#include "ptxlab/paging.h"
#include "terminal/progress.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { GRACE_SECONDS = 2, PAGING_TIMEOUT_SECONDS = 30 };
static const double send_patience_seconds = 0.02;
static const int ending_signals[] = {SIGINT, SIGTERM};

struct live {
    ptxl_channel *channel;
    bool talks; /* There is a `channel` argument. */
    uint64_t tenths_reported;

    pthread_t forwarder;
    bool forwarding;
    int stop_pipe[2];
    atomic_bool stopping;
    atomic_bool bad_input;
    atomic_int output_failure; /* An errno value. */

    ptxl_paged *paged[]; /* By argument. */
};

/* ---- From the kernel ---- */

static void print_now(void *user, const char *text, size_t size)
{
    struct live *live = user;
    progress_hide();
    int failure = fwrite(text, 1, size, stdout) < size || fflush(stdout) ? errno : 0;
    progress_reveal();
    if (!failure)
        return;
    /* This thread blocks signals, so the one that ends a filter with no reader must be passed on. */
    if (failure == EPIPE)
        kill(getpid(), SIGPIPE);
    live->output_failure = failure;
    ptxl_channel_cancel(live->channel);
}

/* A terminal has a line for it. A log gets each tenth. */
static void show_progress(void *user, uint64_t done, uint64_t total)
{
    struct live *live = user;
    uint64_t tenths = total ? (uint64_t)((double)done / (double)total * 10) : 0;
    if (isatty(STDERR_FILENO))
        progress_step(done, total);
    else if (tenths != live->tenths_reported)
        report("progress: %" PRIu64 " of %" PRIu64, done, total);
    live->tenths_reported = tenths;
}

/* ---- To the kernel ---- */

/* After the reason has been reported. */
static bool refuse_input(struct live *live)
{
    live->bad_input = true;
    ptxl_channel_cancel(live->channel);
    return false;
}

static bool send_line(struct live *live, const char *line, size_t size, uint64_t number)
{
    static const char mark[] = "\xef\xbb\xbf";
    if (number == 1 && size >= strlen(mark) && memcmp(line, mark, strlen(mark)) == 0)
        line += strlen(mark), size -= strlen(mark);
    if (number == 1 && size >= 2 && (memcmp(line, "\xff\xfe", 2) == 0 || memcmp(line, "\xfe\xff", 2) == 0)) {
        report_error(EXIT_FAILED, NULL, "standard input is UTF-16, whose lines cannot be messages; save it as UTF-8");
        return refuse_input(live);
    }
    size -= size && line[size - 1] == '\r';
    if (size > PTXL_MAX_MESSAGE_BYTES) {
        report_error(EXIT_FAILED, NULL, "line %" PRIu64 " of standard input is longer than a message's %d bytes",
                     number, PTXL_MAX_MESSAGE_BYTES);
        return refuse_input(live);
    }
    ptxl_status status;
    do
        status = ptxl_channel_send(live->channel, line, size, send_patience_seconds, NULL);
    while (status == PTXL_ERROR_TIMEOUT && !live->stopping);
    return status == PTXL_OK;
}

/* 0 at the end of the input, and negative once the run is over. */
static ssize_t read_input(struct live *live, char *bytes, size_t capacity)
{
    struct pollfd sources[] = {{STDIN_FILENO, POLLIN, 0}, {live->stop_pipe[0], POLLIN, 0}};
    ssize_t size;
    do {
        if (poll(sources, 2, -1) > 0 && sources[1].revents)
            return -1;
        size = read(STDIN_FILENO, bytes, capacity);
    } while (size < 0 && (errno == EINTR || errno == EAGAIN));
    /* A job in the background gets the first, and one under nohup the second. */
    if (size >= 0 || errno == EIO || errno == EBADF)
        return size < 0 ? 0 : size;
    report_error(EXIT_FAILED, NULL, "cannot read standard input: %s", strerror(errno));
    refuse_input(live);
    return -1;
}

static void *forward_input(void *user)
{
    struct live *live = user;
    /* A job in the background then finds its input ended, instead of being stopped for reading the terminal. */
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, NULL);
    char bytes[2 * PTXL_MAX_MESSAGE_BYTES];
    size_t kept = 0;
    uint64_t lines = 0;
    ssize_t size = 0;
    while (kept < sizeof bytes && (size = read_input(live, bytes + kept, sizeof bytes - kept)) > 0) {
        char *line = bytes, *end = bytes + kept + size;
        for (char *newline; (newline = memchr(line, '\n', (size_t)(end - line))); line = newline + 1)
            if (!send_line(live, line, (size_t)(newline - line), ++lines))
                return NULL;
        memmove(bytes, line, kept = (size_t)(end - line));
    }
    if (size >= 0 && (!kept || send_line(live, bytes, kept, ++lines)))
        ptxl_channel_close(live->channel);
    return NULL;
}

/* ---- Ctrl-C ---- */

static _Atomic(ptxl_channel *) interruptible;
static volatile sig_atomic_t interruption;

static void die_of(int number)
{
    signal(number, SIG_DFL);
    raise(number);
}

/* The end of the process ends the kernel. */
static void give_up(int number)
{
    (void)number;
    static const char message[] = "ptxlab: error: interrupted, and the kernel did not end; what it had not flushed may "
                                  "be lost\n";
    ssize_t ignored = write(STDERR_FILENO, message, sizeof message - 1);
    (void)ignored;
    die_of(interruption);
}

static void interrupt(int number)
{
    if (interruption) {
        if (number == SIGINT) /* One request may bring two SIGTERMs: timeout(1) signals its child and its group. */
            give_up(number);
        return;
    }
    interruption = number;
    ptxl_channel *channel = interruptible;
    if (channel) {
        ptxl_channel_cancel(channel);
        signal(SIGALRM, give_up);
        alarm(GRACE_SECONDS);
    }
}

static void handle_signals(void (*handler)(int))
{
    for (size_t i = 0; i < sizeof ending_signals / sizeof *ending_signals; i++)
        if (signal(ending_signals[i], handler) == SIG_IGN)
            signal(ending_signals[i], SIG_IGN);
}

/* ---- The run ---- */

/* Each handle has a cache of its own, and an output takes its file's place at the end. */
static enum exit_status check_sharing(const struct run *run, const struct argument *paged)
{
    if (!paged->writable)
        return EXIT_DONE;
    if (same_file(paged->input, run->source))
        return report_usage("%s would let the kernel write over its own source", paged->text);
    bool is_replaced = run->options->stats && same_file(paged->input, run->options->stats);
    for (const struct argument *other = run->arguments; other < run->arguments + run->argument_count; other++) {
        if (other != paged && other->form == ARGUMENT_PAGED && same_file(paged->input, other->input))
            return report_usage("%s and %s are one file, and neither would see the other's writes", paged->text,
                                other->text);
        is_replaced |= other->output && same_file(paged->input, other->output);
    }
    return is_replaced
               ? report_usage("an output goes to %s, so what the kernel writes there would be lost", paged->input)
               : EXIT_DONE;
}

static enum exit_status open_file(struct run *run, size_t index)
{
    struct argument *argument = &run->arguments[index];
    const struct options *given = run->options;
    if (check_sharing(run, argument))
        return EXIT_USAGE;
    /* Under --timeout, a wait ends first, and says what it was for. */
    ptxl_paged_options options = {.size = sizeof options,
                                  .path = argument->input,
                                  .writable = argument->writable,
                                  .page_bytes = (uint32_t)given->page_bytes,
                                  .cache_bytes = given->page_cache_bytes,
                                  .timeout_seconds =
                                      given->timeout_seconds > 0 ? given->timeout_seconds / 2 : PAGING_TIMEOUT_SECONDS};
    ptxl_error *error;
    if (ptxl_paged_create(run->live->channel, &options, &run->live->paged[index], &error))
        return report_library_error(error);
    argument->value = (uintptr_t)ptxl_paged_space(run->live->paged[index]);
    return EXIT_DONE;
}

enum exit_status live_open(struct run *run)
{
    bool is_wanted = false;
    for (size_t i = 0; i < run->argument_count; i++)
        is_wanted |= argument_is_handle(&run->arguments[i]);
    if (!is_wanted)
        return EXIT_DONE;
    struct live *live = run->live = calloc(1, sizeof *live + run->argument_count * sizeof *live->paged);
    if (!live)
        return report_no_memory();
    /* Output waits for as long as its reader does, as any program's would. */
    ptxl_channel_options options = {.size = sizeof options,
                                    .timeout_seconds = PTXL_NO_TIMEOUT,
                                    .print = print_now,
                                    .progress = show_progress,
                                    .user = live};
    ptxl_error *error;
    if (ptxl_channel_create(run->context, &options, &live->channel, &error))
        return report_library_error(error);
    enum exit_status status = EXIT_DONE;
    for (size_t i = 0; i < run->argument_count && !status; i++) {
        live->talks |= run->arguments[i].form == ARGUMENT_CHANNEL;
        if (run->arguments[i].form == ARGUMENT_CHANNEL)
            run->arguments[i].value = (uintptr_t)ptxl_channel_link(live->channel);
        else if (run->arguments[i].form == ARGUMENT_PAGED)
            status = open_file(run, i);
    }
    return status;
}

enum exit_status live_begin(struct run *run)
{
    struct live *live = run->live;
    if (!live)
        return EXIT_DONE;
    interruptible = live->channel;
    handle_signals(interrupt);
    if (!live->talks)
        return EXIT_DONE;
    int result =
        pipe2(live->stop_pipe, O_CLOEXEC) ? errno : pthread_create(&live->forwarder, NULL, forward_input, live);
    live->forwarding = result == 0;
    return result ? report_error(EXIT_FAILED, NULL, "cannot forward standard input: %s", strerror(result)) : EXIT_DONE;
}

bool live_has_failed(const struct run *run)
{
    return run->live && ptxl_channel_check(run->live->channel, NULL);
}

static void stop_forwarding(struct live *live)
{
    if (!live->forwarding)
        return;
    live->stopping = true;
    close(live->stop_pipe[1]);
    pthread_join(live->forwarder, NULL);
    close(live->stop_pipe[0]);
    live->forwarding = false;
}

static enum exit_status flush_file(struct run *run, size_t index)
{
    ptxl_paged *paged = run->live->paged[index];
    ptxl_paged_counts counts = {.size = sizeof counts};
    ptxl_error *error;
    progress_begin("flushing", run->arguments[index].input);
    if (ptxl_paged_flush(paged, NULL, &error) || ptxl_paged_read_counts(paged, &counts, &error))
        return report_library_error(error);
    progress_end();
    report("%s: %" PRIu64 " hits, %" PRIu64 " misses, %" PRIu64 " pages read ahead, %" PRIu64 " written",
           run->arguments[index].input, counts.hits, counts.misses, counts.read_ahead, counts.written);
    return EXIT_DONE;
}

enum exit_status live_end(struct run *run, enum exit_status launched)
{
    struct live *live = run->live;
    if (!live)
        return launched;
    interruptible = NULL;
    alarm(0);
    stop_forwarding(live);
    bool failed = live->bad_input || live->output_failure;
    if (live->output_failure) {
        report_error(EXIT_FAILED, NULL, "cannot write to standard output: %s", strerror(live->output_failure));
        clearerr(stdout);
    }
    ptxl_error *error;
    if (!failed && !interruption && ptxl_channel_check(live->channel, &error)) {
        report_library_error(error);
        failed = true;
    }
    /* A fault takes a GPU's memory with it, so no engine saves more after one. */
    for (size_t i = 0; i < run->argument_count && !launched; i++)
        failed |= live->paged[i] && flush_file(run, i);
    handle_signals(SIG_DFL);
    if (interruption) {
        report("interrupted; the kernel has ended");
        die_of(interruption);
    }
    return launched ? launched : failed ? EXIT_FAILED : EXIT_DONE;
}

void live_release(struct run *run)
{
    struct live *live = run->live;
    for (size_t i = 0; live && i < run->argument_count; i++)
        ptxl_paged_free(live->paged[i]);
    if (live)
        ptxl_channel_free(live->channel);
    free(live);
    run->live = NULL;
}
