#include "inject/session.h"

#include "inject/complain.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

bool session_begin(struct session *session, const char *variable)
{
    int reason = folder_create_temporary(session->folder);
    if (reason) {
        session->folder[0] = '\0';
        return complain(NULL, "cannot make a working folder in $TMPDIR or /tmp: %s", strerror(reason));
    }
    return setenv(variable, session->folder, true) == 0 || complain_of_memory();
}

bool session_join(struct session *session, const char *variable)
{
    const char *folder = secure_getenv(variable);
    return folder && *folder && path_format(session->folder, "%s", folder);
}

void session_end(struct session *session)
{
    if (session->folder[0])
        folder_remove(session->folder);
}

struct session_path session_path(const struct session *session, const char *name)
{
    struct session_path path;
    if (!path_format(path.text, "%s/%s", session->folder, name))
        path.text[0] = '\0';
    return path;
}

static int open_locked(const struct session *session, const char *list, int flags, int lock)
{
    int file = open(session_path(session, list).text, flags | O_CLOEXEC, 0600);
    while (file >= 0 && flock(file, lock) && errno == EINTR)
        continue;
    return file;
}

bool session_record(const struct session *session, const char *list, struct record record)
{
    struct text text = {0};
    text_format(&text, "%s%c%s%c%s%c", record.kind, 0, record.subject ? record.subject : "", 0,
                record.detail ? record.detail : "", 0);
    int file = open_locked(session, list, O_WRONLY | O_CREAT | O_APPEND, LOCK_EX);
    int reason = file < 0 ? errno : text.failed ? ENOMEM : file_write_descriptor(file, text.bytes, text.size);
    /* A process that was forked meanwhile shares the lock, so closing would not be enough. */
    if (file >= 0)
        flock(file, LOCK_UN);
    file_close(file);
    text_release(&text);
    /* A process may outlive the command that started it, and then has nobody to tell. */
    return !reason || reason == ENOENT || complain(session->folder, "cannot write here: %s", strerror(reason));
}

bool session_read(const struct session *session, const char *list, struct records *records)
{
    *records = (struct records){0};
    int file = open_locked(session, list, O_RDONLY, LOCK_SH);
    int reason = file < 0 ? errno : file_read_descriptor(file, SIZE_MAX, &records->storage);
    if (file >= 0)
        flock(file, LOCK_UN);
    file_close(file);
    if (reason)
        return reason == ENOENT || complain(session->folder, "cannot read here: %s", strerror(reason));
    const char *fields[3];
    size_t count = 0;
    for (size_t at = 0; at < records->storage.size; at += strlen(records->storage.bytes + at) + 1) {
        fields[count++ % 3] = records->storage.bytes + at;
        if (count % 3 == 0 && !ARRAY_PUSH(&records->list, (struct record){fields[0], fields[1], fields[2]}))
            return complain_of_memory();
    }
    return true;
}

void records_release(struct records *records)
{
    free(records->list.items);
    text_release(&records->storage);
    *records = (struct records){0};
}

const struct record *records_next(const struct records *records, const struct record *last, const char *kind)
{
    for (uint32_t i = last ? (uint32_t)(last - records->list.items) + 1 : 0; i < records->list.count; i++)
        if (strcmp(records->list.items[i].kind, kind) == 0)
            return &records->list.items[i];
    return NULL;
}

const struct record *records_find(const struct records *records, const char *kind, const char *subject)
{
    FOR_EACH_RECORD (record, records, kind)
        if (!subject || strcmp(record->subject, subject) == 0)
            return record;
    return NULL;
}
