/* A request to the studio, from the server's guards to the worker's job, in this process. An input is
 *
 *     METHOD PATH?QUERY
 *     Header: value
 *
 *     body
 *
 * and the token is all zeros. This file takes the place of CivetWeb and of the worker processes. Nothing listens, no
 * program or GPU is started, and files are confined to a temporary folder. */
#include "base/file.h"
#include "cli/commands.h"
#include "cli/options.h"
#include "fuzz/exercise.h"
#include "ptxlab/debug.h"
#include "ptxlab/paging.h"
#include "studio/http.h"
#include "studio/job.h"
#include "studio/server.h"
#include "studio/worker.h"

#include <errno.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct mg_connection {
    const char *headers; /* Each follows a newline. */
    const char *body;
    size_t body_size;
    struct text found[4]; /* Values of headers. */
    unsigned found_count, responses;
};

static struct http_server listener;
static const struct job_kind *job_kinds;
static sem_t started;
static char folder[PATH_MAX];

/* ---- In place of http.c ---- */

bool http_load(void)
{
    return true;
}

bool http_start(struct http_server *server, unsigned port)
{
    (void)port;
    listener = *server;
    sem_post(&started);
    for (;;)
        pause();
}

const char *http_header(const struct http_request *request, const char *name)
{
    struct mg_connection *connection = request->connection;
    for (const char *at = connection->headers; (at = strchr(at, '\n'));) {
        if (strncasecmp(++at, name, strlen(name)) != 0 || strncmp(at + strlen(name), ": ", 2) != 0)
            continue;
        REQUIRE(connection->found_count < 4);
        struct text *value = &connection->found[connection->found_count++];
        text_append(value, at + strlen(name) + 2, strcspn(at + strlen(name) + 2, "\n"));
        return value->bytes;
    }
    return NULL;
}

bool http_field(const struct http_request *request, const char *name, char *value, size_t capacity)
{
    size_t skip = strlen(name) + 1;
    *value = '\0';
    for (const char *at = request->query; *at; at += *at == '&') {
        size_t length = strcspn(at, "&");
        if (length >= skip && strncmp(at, name, skip - 1) == 0 && at[skip - 1] == '=' && length - skip < capacity) {
            *(char *)mempcpy(value, at + skip, length - skip) = '\0';
            return true;
        }
        at += length;
    }
    return false;
}

bool http_read(const struct http_request *request, struct text *body)
{
    text_append(body, request->connection->body, request->connection->body_size);
    return !body->failed;
}

void http_respond(const struct http_request *request, int status, const char *type, const char *headers,
                  const struct output_part *parts, size_t count)
{
    REQUIRE(status >= 200 && *type && headers);
    for (size_t i = 0; i < count; i++) {
        struct text copy = {0}; /* So that the sanitizers see it read. */
        text_append(&copy, parts[i].size ? parts[i].bytes : "", parts[i].size);
        text_release(&copy);
    }
    request->connection->responses++;
}

void http_refuse(const struct http_request *request, int status, const char *format, ...)
{
    struct text message = {0};
    va_list arguments;
    va_start(arguments, format);
    text_format_list(&message, format, arguments);
    va_end(arguments);
    http_respond(request, status, "text/plain", "", NULL, 0);
    text_release(&message);
}

/* ---- In place of worker.c ---- */

void worker_ask(struct worker *worker, const struct text *request, double seconds, struct worker_answer *answer)
{
    (void)worker, (void)seconds;
    struct job job = {.reply = json_pack("{s[]}", "problems")};
    job_carry_out(&job, job_kinds, request->bytes, request->size);
    char *line = json_dumps(job.reply, JSON_COMPACT);
    REQUIRE(line);
    text_put(&answer->reply, line);
    free(line);
    json_decref(job.request);
    json_decref(job.reply);
    text_release(&job.payload);
}

void worker_stop(struct worker *worker, bool gently)
{
    (void)worker, (void)gently;
}

void worker_retire(struct worker *worker)
{
    (void)worker;
}

/* ---- What the linker sends here ---- */

#define WRAP(type, name, ...)        \
    type __real_##name(__VA_ARGS__); \
    type __wrap_##name(__VA_ARGS__); \
    type __wrap_##name(__VA_ARGS__)

WRAP(ssize_t, getrandom, void *bytes, size_t size, unsigned flags)
{
    (void)flags;
    memset(bytes, 0, size);
    return (ssize_t)size;
}

WRAP(enum exit_status, job_serve, const struct job_kind *kinds)
{
    job_kinds = kinds;
    return EXIT_DONE;
}

WRAP(void *, dlopen, const char *file, int mode)
{
    (void)file;
    return __real_dlopen("/dev/null/no-library", mode);
}

WRAP(int, posix_spawn, void)
{
    return EPERM;
}

/* Nothing is written, but the path must be one that would have been safe. */
WRAP(ptxl_status, output_write, const char *path)
{
    char resolved[PATH_MAX];
    struct diagnostic diagnostic;
    REQUIRE(!folder_resolve(path, resolved, &diagnostic));
    REQUIRE(*resolved != '/' && strncmp(resolved, "../", 3) != 0 && !strstr(resolved, "/../"));
    return PTXL_OK;
}

WRAP(ptxl_status, ptxl_paged_create, ptxl_channel *channel, const ptxl_paged_options *options, ptxl_paged **paged,
     ptxl_error **error)
{
    ptxl_paged_options elsewhere = *options;
    elsewhere.path = "pages";
    __wrap_output_write(options->path);
    return __real_ptxl_paged_create(channel, &elsewhere, paged, error);
}

/* The server would end a worker that runs on. */
WRAP(ptxl_status, ptxl_launch, ptxl_kernel *kernel, const ptxl_launch_options *options, void **arguments,
     ptxl_engine *engine, ptxl_error **error)
{
    ptxl_launch_options brief = *options;
    brief.timeout_seconds = EXERCISE_SECONDS;
    return __real_ptxl_launch(kernel, &brief, arguments, engine, error);
}

WRAP(ptxl_status, ptxl_debugger_create, ptxl_kernel *kernel, const ptxl_launch_options *options, void **arguments,
     ptxl_debugger **debugger, ptxl_error **error)
{
    ptxl_launch_options brief = *options;
    brief.timeout_seconds = 4 * EXERCISE_SECONDS;
    return __real_ptxl_debugger_create(kernel, &brief, arguments, debugger, error);
}

/* ---- Requests ---- */

static void *serve(void *unused)
{
    studio_serve(NULL, true, 0);
    return unused;
}

static void remove_folder(void)
{
    folder_remove(folder);
}

static void start(void)
{
    pthread_t thread;
    REQUIRE(!folder_create_temporary(folder) && !atexit(remove_folder) && !sem_init(&started, 0, 0));
    REQUIRE(!pthread_create(&thread, NULL, serve, NULL) && !pthread_detach(thread) && !sem_wait(&started));
    command_studio(&(struct options){.is_worker = true});
}

static void handle(char *head, const char *body, size_t body_size)
{
    struct mg_connection connection = {.body = body, .body_size = body_size};
    struct text line = {0};
    text_append(&line, head, strcspn(head, "\n"));
    connection.headers = head + line.size;
    char *rest = line.bytes;
    const char *method = strsep(&rest, " "), *path = rest ? strsep(&rest, "?") : "";
    listener.handle(
        &(struct http_request){&connection, method, path, rest ? rest : "", (long long)body_size, listener.user});
    REQUIRE(connection.responses == 1);
    for (unsigned i = 0; i < connection.found_count; i++)
        text_release(&connection.found[i]);
    text_release(&line);
}

/* So that no input depends on an earlier one. A session that cannot start still ends the last. */
static void end_debugging(void)
{
    struct text request = {0};
    struct worker_answer answer = {0};
    text_put(&request, "{\"kind\": \"debug\", \"words\": [\"--engine\", \"cpu\"]}\n");
    worker_ask(NULL, &request, 1, &answer);
    text_release(&answer.reply);
    text_release(&request);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char before[PATH_MAX];
    if (!job_kinds)
        start();
    const uint8_t *gap = memmem(data, size, "\n\n", 2), *body = gap ? gap + 2 : data + size;
    char *head = strndup((const char *)data, (size_t)(body - data));
    REQUIRE(head && getcwd(before, sizeof before) && !chdir(folder) && !file_write("a.ptx", "// A file.\n", 11));
    handle(head, (const char *)body, (size_t)(data + size - body));
    end_debugging();
    REQUIRE(!chdir(before));
    free(head);
    return 0;
}
