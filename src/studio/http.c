#include "studio/http.h"

#include "base/numbers.h"
#include "terminal/library.h"

#include <civetweb.h>
#include <stdio.h>
#include <string.h>

/* clang-format off */
#define CIVETWEB_FUNCTIONS(X) \
    X(mg_init_library) X(mg_start) X(mg_get_server_ports) X(mg_get_request_info) X(mg_get_header) X(mg_get_var) \
    X(mg_read) X(mg_write) X(mg_printf) X(mg_get_response_code_text)
/* clang-format on */

static struct {
    CIVETWEB_FUNCTIONS(LIBRARY_FIELD)
} civetweb;

/* The page runs only its own scripts, talks only to this server, and may not be framed. */
static const char common_headers[] =
    "Cache-Control: no-store\r\n"
    "Content-Security-Policy: default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'self'; form-action 'none'; frame-ancestors 'none'\r\n"
    "Cross-Origin-Resource-Policy: same-origin\r\n"
    "Referrer-Policy: same-origin\r\n"
    "X-Content-Type-Options: nosniff\r\n";

bool http_load(void)
{
    if (!library_load((const char *[]){"libcivetweb.so.1", "libcivetweb.so", NULL},
                      (const char *[]){CIVETWEB_FUNCTIONS(LIBRARY_NAME) NULL}, &civetweb))
        return false;
    civetweb.mg_init_library(0);
    return true;
}

/* Every request is answered here, so CivetWeb serves no file of its own accord. */
static int begin_request(struct mg_connection *connection)
{
    const struct mg_request_info *information = civetweb.mg_get_request_info(connection);
    const struct http_server *server = information->user_data;
    server->handle(&(struct http_request){
        connection, information->request_method, information->local_uri ? information->local_uri : "",
        information->query_string ? information->query_string : "", information->content_length, server->user});
    return 1;
}

bool http_start(struct http_server *server, unsigned port)
{
    char address[32];
    snprintf(address, sizeof address, "127.0.0.1:%u", port);
    const char *options[] = {"listening_ports",    address, "num_threads", "32", "tcp_nodelay", "1",
                             "request_timeout_ms", "30000", NULL};
    struct mg_server_port bound;
    server->context = civetweb.mg_start(&(struct mg_callbacks){.begin_request = begin_request}, server, options);
    if (server->context && civetweb.mg_get_server_ports(server->context, 1, &bound) == 1)
        server->port = (unsigned)bound.port;
    return server->context;
}

const char *http_header(const struct http_request *request, const char *name)
{
    return civetweb.mg_get_header(request->connection, name);
}

bool http_field(const struct http_request *request, const char *name, char *value, size_t capacity)
{
    int length = civetweb.mg_get_var(request->query, strlen(request->query), name, value, capacity);
    if (length >= 0 && strlen(value) == (size_t)length)
        return true;
    *value = '\0';
    return false;
}

bool http_read(const struct http_request *request, struct text *body)
{
    size_t left = (size_t)MAX(request->length, 0);
    if (!text_reserve(body, left))
        return false;
    for (int count; left && (count = civetweb.mg_read(request->connection, body->bytes + body->size, left)) > 0;
         left -= (size_t)count)
        body->size += (size_t)count;
    body->bytes[body->size] = '\0';
    return !left;
}

void http_respond(const struct http_request *request, int status, const char *type, const char *headers,
                  const struct output_part *parts, size_t count)
{
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += parts[i].size;
    civetweb.mg_printf(request->connection,
                       "HTTP/1.1 %d %s\r\nContent-Type: %s\r\nContent-Length: %zu\r\nConnection: close\r\n%s%s\r\n",
                       status, civetweb.mg_get_response_code_text(request->connection, status), type, size,
                       common_headers, headers);
    for (size_t i = 0; i < count; i++)
        if (parts[i].size)
            civetweb.mg_write(request->connection, parts[i].bytes, parts[i].size);
}

void http_refuse(const struct http_request *request, int status, const char *format, ...)
{
    struct text message = {0};
    va_list arguments;
    va_start(arguments, format);
    text_format_list(&message, format, arguments);
    va_end(arguments);
    http_respond(request, status, "text/plain; charset=utf-8", "", &(struct output_part){message.bytes, message.size},
                 !message.failed);
    text_release(&message);
}
