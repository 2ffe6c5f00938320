/* The studio's use of CivetWeb: one handler, on loopback only. */
#ifndef PTXLAB_STUDIO_HTTP_H
#define PTXLAB_STUDIO_HTTP_H

#include "base/text.h"
#include "data/output.h"

struct mg_connection;
struct mg_context;

struct http_request {
    struct mg_connection *connection;
    const char *method;
    const char *path; /* Decoded. */
    const char *query;
    long long length; /* Of the body; -1 if it was not given. */
    void *user;
};

struct http_server {
    void (*handle)(const struct http_request *request);
    void *user;
    struct mg_context *context;
    unsigned port;
};

/* Reports its own failure. */
bool http_load(void);
/* A port of 0 means any. False if it cannot listen there. */
bool http_start(struct http_server *server, unsigned port);

/* NULL if there is none. */
const char *http_header(const struct http_request *request, const char *name);
/* A field of the query. False, leaving "", if it is missing, too long or holds a NUL. */
bool http_field(const struct http_request *request, const char *name, char *value, size_t capacity);
/* Appends the whole body. False if it ends early, or memory runs out. */
bool http_read(const struct http_request *request, struct text *body);

/* `headers` is "" or whole lines. */
void http_respond(const struct http_request *request, int status, const char *type, const char *headers,
                  const struct output_part *parts, size_t count);
/* Answers in plain text. */
void http_refuse(const struct http_request *request, int status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

#endif
