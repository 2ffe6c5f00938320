#include "studio/job.h"

#include "studio/protocol.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

const char *job_string(const struct job *job, const char *name)
{
    const char *value = json_string_value(json_object_get(job->request, name));
    return value ? value : "";
}

json_int_t job_number(const struct job *job, const char *name)
{
    return json_integer_value(json_object_get(job->request, name));
}

void job_give(struct job *job, const char *name, json_t *value)
{
    job->payload.failed |= json_object_set_new(job->reply, name, value) != 0;
}

/* A header outside the folder is the compiler's to read, but what it says is not the page's to see. */
void job_add_problem(struct job *job, const ptxl_error *error)
{
    char resolved[PATH_MAX];
    struct diagnostic unused;
    const char *file = ptxl_error_file(error);
    bool is_foreign = *file && !access(file, F_OK) && folder_resolve(file, resolved, &unused);
    const char *message =
        is_foreign ? "there is an error in this included file; 'ptxlab check' shows it" : ptxl_error_message(error);
    json_array_append_new(json_object_get(job->reply, "problems"),
                          json_pack("{so so si si sb}", "message", json_text(message), "file", json_text(file), "line",
                                    (int)ptxl_error_line(error), "column", (int)ptxl_error_column(error), "declined",
                                    ptxl_error_status(error) == PTXL_ERROR_DECLINED));
}

bool job_check(struct job *job, ptxl_status status, ptxl_error **error)
{
    if (status) {
        job_add_problem(job, *error);
        ptxl_error_free(*error);
    }
    return !status;
}

static void print_output(void *user, const char *text, size_t size)
{
    (void)user;
    fwrite(text, 1, size, stdout);
}

ptxl_context *job_context(struct job *job, ptxl_device device)
{
    static ptxl_context *contexts[PTXL_DEVICE_GPU + 1];
    /* With no cache, timings are those of a first run, and nothing is written outside the folder. */
    ptxl_context_options options = {
        .size = sizeof options, .device = device, .no_cache = 1, .no_background_compile = 1, .output = print_output};
    ptxl_error *error;
    if (!contexts[device])
        job_check(job, ptxl_context_create(&options, &contexts[device], &error), &error);
    return contexts[device];
}

ptxl_module_options job_module_options(const struct job *job)
{
    const char *language = job_string(job, "language"), *architecture = job_string(job, "architecture");
    return (ptxl_module_options){
        .size = sizeof(ptxl_module_options),
        .name = job_string(job, "name"),
        .language = strcmp(language, "cuda") == 0   ? PTXL_LANGUAGE_CUDA
                    : strcmp(language, "sass") == 0 ? PTXL_LANGUAGE_SASS
                                                    : PTXL_LANGUAGE_PTX,
        .fmad = json_is_true(json_object_get(job->request, "fmad")),
        .max_registers = (unsigned)job_number(job, "maxRegisters"),
        .architecture = *architecture ? architecture : NULL,
    };
}

ptxl_module *job_load(struct job *job, ptxl_device device)
{
    ptxl_context *context = job_context(job, device);
    ptxl_module_options options = job_module_options(job);
    ptxl_module *module = NULL;
    ptxl_error *error;
    if (context)
        job_check(job, ptxl_module_load(context, job->source, job->source_size, &options, &module, &error), &error);
    return module;
}

static bool receive(void *destination, size_t size)
{
    for (ssize_t count; size; size -= (size_t)count, destination = (char *)destination + count)
        if ((count = recv(STUDIO_WORKER_SOCKET, destination, size, MSG_WAITALL)) <= 0)
            return false;
    return true;
}

void job_carry_out(struct job *job, const struct job_kind *kinds, const char *message, size_t size)
{
    const char *newline = memchr(message, '\n', size);
    job->request = newline ? json_loadb(message, (size_t)(newline - message), 0, NULL) : NULL;
    while (kinds->name && strcmp(kinds->name, job_string(job, "kind")) != 0)
        kinds++;
    if (!newline || !kinds->name) {
        job_give(job, "failure", json_string("The request is malformed."));
        return;
    }
    job->source = newline + 1;
    job->source_size = size - (size_t)(job->source - message);
    kinds->run(job);
}

static bool answer(const struct job *job)
{
    char *line = job->payload.failed ? NULL : json_dumps(job->reply, JSON_COMPACT);
    const char *sent = line ? line : "{\"failure\": \"Out of memory.\"}";
    size_t payload_size = line ? job->payload.size : 0;
    struct frame frame = {strlen(sent) + 1 + payload_size, job->retires};
    fflush(stdout);
    bool failed = file_write_descriptor(STUDIO_WORKER_SOCKET, &frame, sizeof frame) ||
                  file_write_descriptor(STUDIO_WORKER_SOCKET, sent, strlen(sent)) ||
                  file_write_descriptor(STUDIO_WORKER_SOCKET, "\n", 1) ||
                  file_write_descriptor(STUDIO_WORKER_SOCKET, job->payload.bytes, payload_size);
    free(line);
    return !failed;
}

enum exit_status job_serve(const struct job_kind *kinds)
{
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    /* What a kernel has printed must not die with it. */
    setvbuf(stdout, NULL, _IOLBF, 0);
    for (struct frame frame; receive(&frame, sizeof frame);) {
        char *message = malloc(frame.size + 1);
        struct job job = {.reply = json_pack("{s[]}", "problems")};
        bool sound = message && job.reply && receive(message, frame.size);
        if (sound)
            job_carry_out(&job, kinds, message, frame.size);
        sound = sound && answer(&job);
        json_decref(job.request);
        json_decref(job.reply);
        text_release(&job.payload);
        free(message);
        if (!sound)
            return EXIT_FAILED;
    }
    return EXIT_DONE;
}
