#include "studio/worker.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/numbers.h"
#include "base/process.h"
#include "studio/protocol.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_PRINTED_BYTES = 256 * 1024, CHUNK_BYTES = 256 * 1024 };

static int start(struct worker *worker)
{
    int pair[2] = {-1, -1}, output[2] = {-1, -1}, errors[2] = {-1, -1}, result = 0;
    struct command command = {0};
    pid_t process = 0;
    COMMAND_ADD(&command, "/proc/self/exe", "studio", STUDIO_WORKER_OPTION);
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) || pipe2(output, O_CLOEXEC) ||
        pipe2(errors, O_CLOEXEC))
        result = errno;
    else
        result =
            process_start(&command, (int[]){-1, output[1], errors[1], pair[1]}, STUDIO_WORKER_SOCKET + 1, &process);
    command_release(&command);
    int *pairs[] = {pair, output, errors};
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        file_close(pairs[i][1]);
        if (result)
            file_close(pairs[i][0]);
        else
            fcntl(pairs[i][0], F_SETFL, O_NONBLOCK);
    }
    worker->process = result ? 0 : process;
    worker->socket = pair[0];
    worker->printed[0] = output[0];
    worker->printed[1] = errors[0];
    return result;
}

/* A worker leads a process group, so that a compiler that it has started ends with it. */
static void kill_all(pid_t process)
{
    kill(-process, SIGKILL);
    kill(process, SIGKILL);
}

/* Gives the status as waitpid does. */
static int end(struct worker *worker)
{
    pthread_mutex_lock(&worker->lock);
    pid_t process = worker->process;
    worker->process = 0;
    pthread_mutex_unlock(&worker->lock);
    if (!process)
        return 0;
    kill_all(process);
    close(worker->socket);
    close(worker->printed[0]);
    close(worker->printed[1]);
    return process_wait(process);
}

void worker_retire(struct worker *worker)
{
    while (pthread_mutex_trylock(&worker->turn)) {
        worker_stop(worker, false);
        usleep(1000);
    }
    end(worker);
}

void worker_stop(struct worker *worker, bool gently)
{
    pthread_mutex_lock(&worker->lock);
    if (worker->process && worker->busy) {
        worker->stopped |= !gently;
        if (gently)
            kill(worker->process, SIGINT);
        else
            kill_all(worker->process);
    }
    pthread_mutex_unlock(&worker->lock);
}

/* Reads once, and keeps what fits under the limit. Gives what read does. */
static ssize_t take(int descriptor, struct text *text, size_t limit)
{
    if (!text_reserve(text, CHUNK_BYTES))
        return 0;
    ssize_t count = read(descriptor, text->bytes + text->size, CHUNK_BYTES);
    text->size = MIN(text->size + (size_t)MAX(count, 0), limit);
    return count;
}

static bool is_whole(const struct text *message, struct frame *frame)
{
    if (message->size < sizeof *frame)
        return false;
    memcpy(frame, message->bytes, sizeof *frame);
    return message->size - sizeof *frame >= frame->size;
}

enum outcome { ANSWERED, DIED, TIMED_OUT };

static enum outcome exchange(struct worker *worker, const struct text *request, double deadline, struct frame *frame,
                             struct worker_answer *answer)
{
    struct frame outgoing = {.size = request->size};
    size_t sent = 0;
    if (send(worker->socket, &outgoing, sizeof outgoing, MSG_NOSIGNAL) != sizeof outgoing)
        return DIED;
    while (!is_whole(&answer->reply, frame)) {
        struct pollfd watched[] = {{worker->printed[0], POLLIN, 0},
                                   {worker->printed[1], POLLIN, 0},
                                   {worker->socket, POLLIN | (sent < request->size ? POLLOUT : 0), 0}};
        double left = deadline - clock_seconds();
        if (left <= 0)
            return TIMED_OUT;
        if (poll(watched, COUNT_OF(watched), (int)(MIN(left, 1) * 1000) + 1) <= 0)
            continue;
        for (int i = 0; i < 2; i++)
            if (watched[i].revents)
                take(watched[i].fd, &answer->printed[i], MOST_PRINTED_BYTES);
        if (watched[2].revents & POLLOUT) {
            ssize_t count = send(worker->socket, request->bytes + sent, request->size - sent, MSG_NOSIGNAL);
            sent += (size_t)MAX(count, 0);
        }
        if (watched[2].revents & ~POLLOUT && take(worker->socket, &answer->reply, SIZE_MAX) <= 0)
            return DIED;
    }
    return ANSWERED;
}

static bool has_ended(pid_t process)
{
    siginfo_t information = {0};
    return waitid(P_PID, (id_t)process, &information, WEXITED | WNOHANG | WNOWAIT) || information.si_pid;
}

static int begin_request(struct worker *worker)
{
    if (worker->process && (worker->stopped || has_ended(worker->process)))
        end(worker);
    pthread_mutex_lock(&worker->lock);
    int result = worker->process ? 0 : start(worker);
    worker->busy = true;
    worker->stopped = false;
    pthread_mutex_unlock(&worker->lock);
    return result;
}

static void describe_failure(enum outcome outcome, bool stopped, int status, double seconds, struct text *reply)
{
    text_release(reply);
    if (stopped)
        text_put(reply, "{\"failure\": \"Stopped.\", \"stopped\": true}\n");
    else if (outcome == TIMED_OUT)
        text_format(reply, "{\"failure\": \"Stopped after the timeout of %g seconds.\"}\n", seconds);
    else
        text_format(reply, "{\"failure\": \"The worker process ended: %s.\"}\n",
                    WIFSIGNALED(status) ? sigdescr_np(WTERMSIG(status)) : "it could not go on");
}

void worker_ask(struct worker *worker, const struct text *request, double seconds, struct worker_answer *answer)
{
    struct frame frame = {0};
    pthread_mutex_lock(&worker->turn);
    int result = begin_request(worker);
    enum outcome outcome = result ? DIED : exchange(worker, request, clock_seconds() + seconds, &frame, answer);
    for (int i = 0; i < 2 && !result; i++)
        while (take(worker->printed[i], &answer->printed[i], MOST_PRINTED_BYTES) > 0 && outcome != TIMED_OUT)
            continue;
    pthread_mutex_lock(&worker->lock);
    bool stopped = worker->stopped;
    worker->busy = false;
    pthread_mutex_unlock(&worker->lock);
    int status = outcome != ANSWERED || frame.retires ? end(worker) : 0;
    pthread_mutex_unlock(&worker->turn);
    if (outcome == ANSWERED)
        memmove(answer->reply.bytes, answer->reply.bytes + sizeof frame, answer->reply.size = frame.size);
    else
        describe_failure(outcome, stopped, status, seconds, &answer->reply);
}
