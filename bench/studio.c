#include "studio.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/process.h"
#include "subject.h"
#include "terminal/report.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct server {
    pid_t process;
    unsigned long port;
    char url[128];
    const char *query;
};

static bool start(struct server *server)
{
    struct command command = {0};
    int ends[2];
    if (pipe2(ends, O_CLOEXEC))
        return false;
    COMMAND_ADD(&command, "/proc/self/exe", "studio", "--port", "0");
    int result = process_start(&command, (int[]){-1, ends[1], -1}, 3, &server->process);
    command_release(&command);
    close(ends[1]);
    bool spoke = !result && read(ends[0], server->url, sizeof server->url - 1) > 0;
    close(ends[0]);
    server->url[strcspn(server->url, "\n")] = '\0';
    server->query = strchr(server->url, '?');
    server->port = server->query ? strtoul(strrchr(server->url, ':') + 1, NULL, 10) : 0;
    return spoke && server->port;
}

/* The request that the page makes, on a new connection. */
static bool ask(const struct server *server, const struct text *source, struct text *answer)
{
    static const char job[] = "{\"kind\": \"check\", \"name\": \"tape.ptx\", \"threads\": 256}\n";
    struct sockaddr_in address = {AF_INET, htons((uint16_t)server->port), {htonl(INADDR_LOOPBACK)}, {0}};
    struct text request = {0};
    text_format(&request,
                "POST /api/work%s&worker=check&seconds=60 HTTP/1.1\r\nHost: localhost\r\nContent-Length: %zu\r\n\r\n%s",
                server->query, strlen(job) + source->size, job);
    text_append(&request, source->bytes, source->size);
    int connection = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    bool answered = !request.failed && connection >= 0 &&
                    !connect(connection, (struct sockaddr *)&address, sizeof address) &&
                    !file_write_descriptor(connection, request.bytes, request.size) &&
                    !file_read_descriptor(connection, SIZE_MAX, answer);
    file_close(connection);
    text_release(&request);
    return answered && answer->size;
}

/* Each sample is another kernel, so nothing that the server might keep can help it. The first is not counted, as the
 * page checks a file once when it opens it. */
static bool time_edits(const struct server *server, uint32_t operations, unsigned samples, double *milliseconds)
{
    double times[MAX_SAMPLES + 1];
    bool sound = true;
    for (unsigned i = 0; i <= samples && sound; i++) {
        struct text source = {0}, answer = {0};
        generate_tape(&source, operations, SUITE_SEED + i);
        double start = clock_seconds();
        sound = !source.failed && ask(server, &source, &answer);
        times[i] = clock_seconds() - start;
        sound = sound && strstr(answer.bytes, "\"problems\":[]") && strstr(answer.bytes, "EXIT");
        text_release(&source);
        text_release(&answer);
    }
    *milliseconds = sound ? 1e3 * median(times + 1, samples) : 0;
    return sound;
}

bool measure_studio(unsigned samples, struct results *results)
{
    struct server server = {0};
    double small, large;
    bool sound =
        start(&server) && time_edits(&server, 10000, samples, &small) && time_edits(&server, 100000, samples, &large);
    if (server.process) {
        kill(server.process, SIGTERM);
        process_wait(server.process);
    }
    if (!sound)
        return !report_error(EXIT_FAILED, NULL, "the studio did not answer with quick's code; try 'ptxlab studio'");
    figures_add(results, "studio.edit_10k_lines_ms", small);
    figures_add(results, "studio.edit_100k_lines_ms", large);
    return true;
}
