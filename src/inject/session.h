/* What `build` and `exec` share with the processes that they start: a temporary folder, named in the environment, with
 * lists of records in it. The functions that give a bool report their failures. */
#ifndef PTXLAB_INJECT_SESSION_H
#define PTXLAB_INJECT_SESSION_H

#include "inject/programs.h"

struct session {
    char folder[PATH_MAX];
};

/* Makes the folder, and puts it into this process's environment. */
bool session_begin(struct session *session, const char *variable);
/* False, with no report, if there is no such session. */
bool session_join(struct session *session, const char *variable);
void session_end(struct session *session);

/* Where a file of the session lies. */
struct session_path {
    char text[PATH_MAX];
};
struct session_path session_path(const struct session *session, const char *name);

/* What the three strings mean depends on the first. */
struct record {
    const char *kind;
    const char *subject;
    const char *detail;
};

struct records {
    ARRAY(struct record) list;
    struct text storage;
};

/* Any number of processes may add to one list at once. */
bool session_record(const struct session *session, const char *list, struct record record);
/* A list to which nothing was added is empty. Release the records even after a failure. */
bool session_read(const struct session *session, const char *list, struct records *records);
void records_release(struct records *records);

/* The next of that kind after `last`, or the first for NULL. NULL if there is none. */
const struct record *records_next(const struct records *records, const struct record *last, const char *kind);
#define FOR_EACH_RECORD(each, records, kind) \
    for (const struct record *each = NULL; (each = records_next(records, each, kind));)

/* The first of that kind and, unless it is NULL, that subject. NULL if there is none. */
const struct record *records_find(const struct records *records, const char *kind, const char *subject);

#endif
