#include "studio/server.h"

#include "base/numbers.h"
#include "studio/assets.h"
#include "studio/folder.h"
#include "studio/http.h"
#include "studio/worker.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    TOKEN_BYTES = 16,
    FIRST_PORT = 8790,
    USUAL_PORTS = 20,
    MOST_REQUEST_BYTES = STUDIO_MAX_FILE_BYTES + (1 << 20),
    MOST_SECONDS = 3600,
};
enum {
    OK = 200,
    BAD_REQUEST = 400,
    FORBIDDEN = 403,
    NOT_FOUND = 404,
    CONFLICT = 409,
    NEEDS_LENGTH = 411,
    TOO_LARGE = 413,
    FAILED = 500
};

/* Each has a process, so that an endless kernel or a slow ptxas does not hold up the editor. */
static const char *const worker_names[] = {"check", "ptxas", "run", "debug"};

struct studio {
    char token[2 * TOKEN_BYTES + 1];
    char file[PATH_MAX];
    struct worker workers[COUNT_OF(worker_names)];
    pthread_mutex_t save_lock;
};

/* ---- Who may ask ---- */

/* Any port will do, since a tunnel may change it. Another name is a site that has been pointed at this address. */
static bool is_loopback(const char *host)
{
    static const char *const names[] = {"127.0.0.1", "localhost", "[::1]"};
    for (size_t i = 0; host && i < COUNT_OF(names); i++) {
        size_t length = strlen(names[i]);
        if (strncasecmp(host, names[i], length) == 0)
            return !host[length] ||
                   (host[length] == ':' && !host[length + 1 + strspn(host + length + 1, "0123456789")]);
    }
    return false;
}

/* In constant time. */
static bool is_token(const struct studio *studio, const char *text, size_t length)
{
    unsigned differences = length != strlen(studio->token);
    for (size_t i = 0; i < MIN(length, strlen(studio->token)); i++)
        differences |= (unsigned char)(text[i] ^ studio->token[i]);
    return !differences;
}

/* The token stands in the query, or else begins the path, as it does for all that the page asks for. Gives the rest of
 * the path, or NULL after a refusal. */
static const char *admit(const struct http_request *request)
{
    const struct studio *studio = request->user;
    const char *host = http_header(request, "Host"), *origin = http_header(request, "Origin");
    const char *path = request->path + (*request->path == '/');
    char token[sizeof studio->token];
    size_t length = strcspn(path, "/");
    bool in_path = is_token(studio, path, length);
    http_field(request, "token", token, sizeof token);
    if (!is_loopback(host))
        http_refuse(request, FORBIDDEN, "The studio answers only to localhost and 127.0.0.1.");
    else if (origin && (strncmp(origin, "http://", 7) != 0 || strcasecmp(origin + 7, host) != 0))
        http_refuse(request, FORBIDDEN, "The studio answers only to its own page.");
    else if (!in_path && !is_token(studio, token, strlen(token)))
        http_refuse(request, FORBIDDEN, "Open the URL that 'ptxlab studio' printed: it has a new token each time.");
    else if (http_header(request, "Transfer-Encoding"))
        http_refuse(request, NEEDS_LENGTH, "A request must give its length.");
    else if (request->length > MOST_REQUEST_BYTES)
        http_refuse(request, TOO_LARGE, "The studio takes at most %d MiB.", STUDIO_MAX_FILE_BYTES >> 20);
    else
        return in_path ? path + length + (path[length] == '/') : path;
    return NULL;
}

/* ---- The page ---- */

static void send_json(const struct http_request *request, json_t *value)
{
    char *text = json_dumps(value, JSON_COMPACT);
    if (text)
        http_respond(request, OK, "application/json", "", &(struct output_part){text, strlen(text)}, 1);
    else
        http_refuse(request, FAILED, "Out of memory.");
    free(text);
    json_decref(value);
}

static void send_asset(const struct http_request *request, const char *name)
{
    static const char mark[] = "@TOKEN@";
    const struct studio *studio = request->user;
    const struct asset *asset = asset_find(*name ? name : "index.html");
    if (!asset) {
        http_refuse(request, NOT_FOUND, "There is no such page.");
        return;
    }
    size_t size = (size_t)(asset->end - asset->begin);
    const char *place = *name ? NULL : memmem(asset->begin, size, mark, strlen(mark));
    struct output_part parts[3] = {{asset->begin, place ? (size_t)(place - asset->begin) : size}};
    if (place) {
        parts[1] = (struct output_part){studio->token, strlen(studio->token)};
        parts[2] = (struct output_part){place + strlen(mark), size - parts[0].size - strlen(mark)};
    }
    http_respond(request, OK, asset_media_type(asset), "", parts, COUNT_OF(parts));
}

static void describe_session(const struct http_request *request)
{
    const struct studio *studio = request->user;
    char root[PATH_MAX];
    send_json(request, json_pack("{so so ss}", "folder", json_text(getcwd(root, sizeof root)), "file",
                                 json_text(studio->file), "version", ptxl_version()));
}

/* ---- Files ---- */

static bool find_path(const struct http_request *request, char resolved[PATH_MAX])
{
    char path[PATH_MAX];
    struct diagnostic diagnostic;
    if (!http_field(request, "path", path, sizeof path))
        http_refuse(request, BAD_REQUEST, "The request names no usable path.");
    else if (folder_resolve(path, resolved, &diagnostic))
        http_refuse(request, FORBIDDEN, "%s: %s.", path, diagnostic.message);
    else
        return true;
    return false;
}

static void list_folder(const struct http_request *request)
{
    char path[PATH_MAX];
    struct diagnostic diagnostic;
    json_t *listing;
    if (!find_path(request, path))
        return;
    if (folder_list(path, &listing, &diagnostic))
        http_refuse(request, NOT_FOUND, "%s: %s.", path, diagnostic.message);
    else
        send_json(request, listing);
}

static void send_stamp_of(const struct http_request *request, const char *path)
{
    char stamp[STAMP_SIZE];
    folder_stamp(path, stamp);
    send_json(request, json_pack("{ss so}", "stamp", stamp, "path", json_text(path)));
}

static void send_stamp(const struct http_request *request)
{
    char path[PATH_MAX];
    if (find_path(request, path))
        send_stamp_of(request, path);
}

/* The stamp is taken first, so a change during the reading is noticed later. */
static void send_file(const struct http_request *request)
{
    char path[PATH_MAX], stamp[STAMP_SIZE], header[STAMP_SIZE + 16];
    struct text contents = {0};
    if (!find_path(request, path))
        return;
    folder_stamp(path, stamp);
    snprintf(header, sizeof header, "X-Stamp: %s\r\n", stamp);
    int result = file_read(path, STUDIO_MAX_FILE_BYTES, &contents);
    if (result == EFBIG)
        http_refuse(request, TOO_LARGE, "%s: the studio opens files of up to %d MiB.", path,
                    STUDIO_MAX_FILE_BYTES >> 20);
    else if (result)
        http_refuse(request, result == ENOENT ? NOT_FOUND : FAILED, "%s: cannot read it: %s.", path, strerror(result));
    else
        http_respond(request, OK, "application/octet-stream", header,
                     &(struct output_part){contents.bytes, contents.size}, 1);
    text_release(&contents);
}

/* It is refused unless the file is still as the page last saw it. */
static void save_file(const struct http_request *request)
{
    struct studio *studio = request->user;
    char path[PATH_MAX], expected[STAMP_SIZE], stamp[STAMP_SIZE];
    struct diagnostic diagnostic;
    struct text contents = {0};
    if (!find_path(request, path))
        return;
    http_field(request, "stamp", expected, sizeof expected);
    bool whole = http_read(request, &contents);
    pthread_mutex_lock(&studio->save_lock);
    folder_stamp(path, stamp);
    if (!whole || request->length < 0)
        http_refuse(request, BAD_REQUEST, "%s: not all of the text arrived, so the file was left as it was.", path);
    else if (contents.size > STUDIO_MAX_FILE_BYTES)
        http_refuse(request, TOO_LARGE, "%s: the studio saves files of up to %d MiB.", path,
                    STUDIO_MAX_FILE_BYTES >> 20);
    else if (strcmp(expected, stamp) != 0)
        http_refuse(request, CONFLICT, "%s has changed on disk.", path);
    else if (output_write(path, &(struct output_part){contents.bytes, contents.size}, 1, &diagnostic))
        http_refuse(request, FAILED, "%s: %s.", path, diagnostic.message);
    else
        send_stamp_of(request, path);
    pthread_mutex_unlock(&studio->save_lock);
    text_release(&contents);
}

/* ---- Workers ---- */

static struct worker *find_worker(const struct http_request *request)
{
    struct studio *studio = request->user;
    char name[16];
    http_field(request, "worker", name, sizeof name);
    for (size_t i = 0; i < COUNT_OF(worker_names); i++)
        if (strcmp(name, worker_names[i]) == 0)
            return &studio->workers[i];
    http_refuse(request, NOT_FOUND, "There is no such worker.");
    return NULL;
}

/* The answer is the worker's reply, its standard output and its standard error, with their sizes in a header. */
static void relay(const struct http_request *request)
{
    struct worker *worker = find_worker(request);
    struct text body = {0};
    struct worker_answer answer = {0};
    char field[32], header[96];
    if (!worker)
        return;
    http_field(request, "seconds", field, sizeof field);
    double seconds = strtod(field, NULL);
    if (!(seconds > 0 && seconds <= MOST_SECONDS)) {
        http_refuse(request, BAD_REQUEST, "The timeout must be above 0 and at most %d seconds.", MOST_SECONDS);
    } else if (!http_read(request, &body)) {
        http_refuse(request, BAD_REQUEST, "Not all of the request arrived.");
    } else {
        worker_ask(worker, &body, seconds, &answer);
        struct output_part parts[] = {{answer.reply.bytes, answer.reply.size},
                                      {answer.printed[0].bytes, answer.printed[0].size},
                                      {answer.printed[1].bytes, answer.printed[1].size}};
        snprintf(header, sizeof header, "X-Sizes: %zu %zu %zu\r\n", parts[0].size, parts[1].size, parts[2].size);
        http_respond(request, OK, "application/octet-stream", header, parts, COUNT_OF(parts));
    }
    text_release(&body);
    text_release(&answer.reply);
    text_release(&answer.printed[0]);
    text_release(&answer.printed[1]);
}

static void stop_worker(const struct http_request *request)
{
    struct worker *worker = find_worker(request);
    char field[8];
    if (!worker)
        return;
    worker_stop(worker, http_field(request, "gently", field, sizeof field));
    send_json(request, json_object());
}

/* ---- Serving ---- */

static void handle(const struct http_request *request)
{
    static const struct {
        const char *method, *path;
        void (*handle)(const struct http_request *request);
    } routes[] = {
        {"GET", "api/session", describe_session}, {"GET", "api/folder", list_folder}, {"GET", "api/stamp", send_stamp},
        {"GET", "api/file", send_file},           {"PUT", "api/file", save_file},     {"POST", "api/work", relay},
        {"POST", "api/stop", stop_worker},
    };
    const char *path = admit(request);
    if (!path)
        return;
    for (size_t i = 0; i < COUNT_OF(routes); i++) {
        if (strcmp(request->method, routes[i].method) == 0 && strcmp(path, routes[i].path) == 0) {
            routes[i].handle(request);
            return;
        }
    }
    send_asset(request, strcmp(request->method, "GET") == 0 ? path : "/");
}

static enum exit_status prepare(struct studio *studio, const char *file)
{
    unsigned char secret[TOKEN_BYTES];
    struct diagnostic diagnostic;
    struct stat status;
    if (file && folder_resolve(file, studio->file, &diagnostic))
        return report_error(EXIT_FAILED, file, "%s", diagnostic.message);
    if (file && !stat(studio->file, &status) && S_ISDIR(status.st_mode))
        return report_error(EXIT_FAILED, file, "it is a folder; start the studio inside it, with no FILE");
    if (getrandom(secret, sizeof secret, 0) != sizeof secret)
        return report_error(EXIT_FAILED, NULL, "cannot make a token: %s", strerror(errno));
    for (size_t i = 0; i < sizeof secret; i++)
        snprintf(studio->token + 2 * i, 3, "%02x", secret[i]);
    for (size_t i = 0; i < COUNT_OF(worker_names); i++)
        studio->workers[i] = (struct worker)WORKER_INITIALIZER;
    return http_load() ? EXIT_DONE : EXIT_FAILED;
}

/* CivetWeb takes seconds to stop its threads, so they end with the process, once no save or job is in hand. */
static _Noreturn void shut_down(struct studio *studio)
{
    pthread_mutex_lock(&studio->save_lock);
    for (size_t i = 0; i < COUNT_OF(worker_names); i++)
        worker_retire(&studio->workers[i]);
    _exit(EXIT_DONE);
}

enum exit_status studio_serve(const char *file, bool has_port, unsigned port)
{
    struct studio studio = {.save_lock = PTHREAD_MUTEX_INITIALIZER};
    struct http_server server = {.handle = handle, .user = &studio};
    enum exit_status status = prepare(&studio, file);
    if (status)
        return status;
    sigset_t endings;
    sigemptyset(&endings);
    sigaddset(&endings, SIGINT);
    sigaddset(&endings, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &endings, NULL);
    signal(SIGPIPE, SIG_IGN);
    for (unsigned i = 0; !has_port && i < USUAL_PORTS && !server.context; i++)
        http_start(&server, FIRST_PORT + i);
    if (!server.context && !http_start(&server, port))
        return report_error(EXIT_FAILED, NULL, "cannot listen on port %u of 127.0.0.1; it may be in use", port);

    printf("http://127.0.0.1:%u/?token=%s\n", server.port, studio.token);
    fflush(stdout);
    report("open that in a browser; from another machine, first run: ssh -L %u:127.0.0.1:%u HOST", server.port,
           server.port);
    report("Ctrl-C stops the studio");
    sigwait(&endings, &(int){0});
    shut_down(&studio);
}
