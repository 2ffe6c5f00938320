/* Finding the kernels that were named, and extracting or replacing their PTX. */
#include "cubin/cubin.h"
#include "inject/complain.h"
#include "inject/declarations.h"
#include "inject/merge.h"
#include "inject/relocatable.h"
#include "inject/step/step.h"

#include <stdlib.h>

struct editing {
    const struct step *step;
    const struct unit *unit;
    const char *file;
    bool first;
    struct text *ptx;
    struct outline program;
};

static bool record(const struct editing *editing, const char *kind, const char *subject, const char *detail)
{
    return session_record(&editing->step->session, BUILD_JOURNAL, (struct record){kind, subject, detail});
}

static bool is_relocatable(const struct step *step)
{
    char **at = step->arguments;
    while (*at && strcmp(*at, "--device-c") != 0)
        at++;
    return *at;
}

static bool merge_stand_in(const struct merge_request *request, struct text *merged)
{
    char name[PATH_MAX];
    path_format(name, "%s (its declarations as PTX)", request->replacement->path);
    struct replacement stand_in = {.path = name};
    struct merge_request instead = *request;
    relocatable_put_stand_in(request->program, request->kernel, &request->replacement->cubin->contents, request->entry,
                             &stand_in.ptx);
    bool done = outline_read(&stand_in.ptx, &stand_in.outline) || complain_of_memory();
    instead.replacement = &stand_in;
    instead.entry = stand_in.outline.items.count - 1;
    instead.marks_lines = false;
    done = done && merge_kernel(&instead, merged);
    replacement_release(&stand_in);
    return done;
}

/* The kernel traps, until machine code takes its place in the cubin. */
static bool make_stub(const struct editing *editing, uint32_t task, const struct merge_request *request,
                      struct text *merged)
{
    bool is_code = request->replacement->cubin;
    if (!is_code || !request->relocatable)
        merge_stub(request->program, request->kernel, merged);
    else if (!merge_stand_in(request, merged))
        return false;
    struct text detail = {0};
    text_format(&detail, "%u %s", task, request->kernel->name);
    bool done = merged->failed || detail.failed
                    ? complain_of_memory()
                    : !is_code || !editing->first || record(editing, FOUND_STUB, editing->file, detail.bytes);
    text_release(&detail);
    return done;
}

static bool replace(struct editing *editing, uint32_t task, const struct item *kernel)
{
    struct replacement replacement;
    struct merge_request request = {&editing->program, kernel, &replacement,
                                    .relocatable = is_relocatable(editing->step), .marks_lines = true};
    signature original = {0};
    struct text merged = {0};
    bool done = replacement_load(editing->step->tasks.items[task].request.file, &replacement) &&
                signature_of_ptx(&editing->program, kernel, editing->unit->source, &original) &&
                replacement_choose(&replacement, kernel->name, &original, &request.entry);
    bool merges = !replacement.cubin && target_fits(replacement.target, editing->unit->virtual);
    done = done && (merges ? merge_kernel(&request, &merged) : make_stub(editing, task, &request, &merged));
    replacement_release(&replacement);
    free(original.items);
    outline_release(&editing->program);
    text_release(editing->ptx);
    *editing->ptx = merged;
    return done && (outline_read(editing->ptx, &editing->program) || complain_of_memory());
}

/* Machine code is extracted once ptxas has made it. */
static bool extract(const struct editing *editing, uint32_t task, const struct item *kernel)
{
    ptxl_language language = PTXL_LANGUAGE_PTX;
    language_of(editing->step->tasks.items[task].request.file, &language);
    if (!editing->first || language != PTXL_LANGUAGE_PTX)
        return true;
    struct text text = {0};
    outline_extract(&editing->program, kernel, &text);
    bool done = step_offer_extract(editing->step, task, editing->unit->virtual, &text);
    text_release(&text);
    return done;
}

/* A name that fits no kernel here, or several, is judged once all the sources have been seen. */
static bool carry_out(struct editing *editing, bool extracts)
{
    for (uint32_t i = 0, index; i < editing->step->tasks.count; i++) {
        const struct task *task = &editing->step->tasks.items[i];
        struct name_list kernels = {"kernel", editing->program.items.count, outline_kernel_name, &editing->program};
        struct diagnostic ignored;
        if (task->request.extracts != extracts || !task_applies(task, editing->unit->path) ||
            name_find(&kernels, task->request.kernel, &index, &ignored))
            continue;
        const struct item *kernel = &editing->program.items.items[index];
        if (!record(editing, FOUND_MATCH, number_of(i).text, kernel->name) ||
            !(extracts ? extract(editing, i, kernel) : replace(editing, i, kernel)))
            return false;
    }
    return true;
}

static bool record_kernel(const struct editing *editing, const struct item *kernel)
{
    char key[DIGEST_TEXT_SIZE];
    return record(editing, FOUND_KERNEL, kernel->name, editing->unit->path) &&
           (!is_only_declared(kernel, key) || record(editing, FOUND_BODY, kernel->name, key));
}

bool step_edit_ptx(const struct step *step, const struct unit *unit, const char *file, bool first, struct text *ptx)
{
    if (!step->tasks.count)
        return true;
    struct editing editing = {step, unit, file, first, ptx, {.version = 0}};
    bool done = outline_read(ptx, &editing.program) || complain_of_memory();
    for (uint32_t i = 0; done && first && i < editing.program.items.count; i++)
        if (item_is_defined_kernel(&editing.program.items.items[i]))
            done = record_kernel(&editing, &editing.program.items.items[i]);
    done = done && carry_out(&editing, true) && carry_out(&editing, false);
    outline_release(&editing.program);
    return done;
}

typedef ARRAY(const char *) names;

static const char *name_at(const void *list, uint32_t index)
{
    return ((const names *)list)->items[index];
}

static bool list_kernels(const struct task *task, const struct records *journal, names *kernels)
{
    struct name_table seen = {0};
    bool fits = true;
    FOR_EACH_RECORD (kernel, journal, FOUND_KERNEL)
        if (fits && !name_table_find(&seen, kernel->subject, strlen(kernel->subject), NULL) &&
            task_applies(task, kernel->detail))
            fits = name_table_set(&seen, kernel->subject, strlen(kernel->subject), 0) &&
                   ARRAY_PUSH(kernels, kernel->subject);
    name_table_release(&seen);
    return fits || complain_of_memory();
}

/* A name may have led to other kernels in other sources, and another name to this one. */
static bool check_others(const struct step *step, const struct records *journal, uint32_t index, const char *kernel)
{
    const struct build_request *request = &step->tasks.items[index].request;
    FOR_EACH_RECORD (match, journal, FOUND_MATCH) {
        const struct build_request *other = &step->tasks.items[strtoul(match->subject, NULL, 10)].request;
        if (other == request && strcmp(match->detail, kernel) != 0)
            return complain(NULL, "'%s' could be %s or %s; give one of those, or name its source with --in",
                            request->kernel, kernel, match->detail);
        bool same_place = !other->source || !request->source || same_file(other->source, request->source);
        if (other != request && !other->extracts && !request->extracts && same_place &&
            strcmp(match->detail, kernel) == 0)
            return complain(NULL, "%s is replaced twice, by %s and by %s", request->kernel, request->file, other->file);
    }
    return true;
}

/* Gives false, which stops this run of nvcc. */
static bool ask_for_retry(const struct step *step)
{
    session_record(&step->session, BUILD_JOURNAL, (struct record){.kind = FOUND_RETRY});
    return false;
}

static bool check_task(const struct step *step, const struct records *journal, uint32_t index, bool is_part)
{
    const struct task *task = &step->tasks.items[index];
    struct number number = number_of(index);
    if (!records_find(journal, FOUND_MATCH, number.text) && records_find(journal, FOUND_DECLARATION, number.text))
        return ask_for_retry(step);
    names kernels = {0};
    struct diagnostic diagnostic;
    uint32_t found;
    bool sound = list_kernels(task, journal, &kernels) &&
                 (find_kernel(&(struct name_list){"kernel", kernels.count, name_at, &kernels}, task->request.kernel,
                              &found, &diagnostic) ||
                  complain(NULL, "%s%s", diagnostic.message,
                           is_part && !task->request.source
                               ? "\nIn a build of several sources, --in SOURCE names the one that has the kernel."
                               : "")) &&
                 check_others(step, journal, index, kernels.items[found]);
    free(kernels.items);
    return sound;
}

static bool is_matched(const struct records *journal, const char *kernel)
{
    FOR_EACH_RECORD (match, journal, FOUND_MATCH)
        if (strcmp(match->detail, kernel) == 0)
            return true;
    return false;
}

static bool complain_of_instance(const char *kernel)
{
    char *shown = name_demangle(kernel);
    report_error(EXIT_FAILED, NULL,
                 "%s would be left empty, since its template is only declared here; replace it too, or declare it with "
                 "`extern template`",
                 shown ? shown : kernel);
    free(shown);
    return false;
}

/* Only the compiler can tell overloads apart, so all got bodies. Those that were not meant must do without. */
static bool check_bodies(const struct step *step, const struct records *journal)
{
    bool sound = true;
    FOR_EACH_RECORD (body, journal, FOUND_BODY) {
        if (is_matched(journal, body->subject))
            continue;
        FOR_EACH_RECORD (other, journal, FOUND_BODY)
            if (strcmp(other->detail, body->detail) == 0 && is_matched(journal, other->subject))
                return complain_of_instance(body->subject);
        sound = false;
        if (!session_record(&step->session, BUILD_SPARED, (struct record){SPARED_DECLARATION, body->detail, NULL}))
            return false;
    }
    return sound || ask_for_retry(step);
}

bool step_check_matches(const struct step *step, const struct dry_run *run, const struct records *journal)
{
    for (uint32_t i = 0; i < step->tasks.count; i++) {
        bool wanted = false;
        for (uint32_t j = 0; j < run->units.count; j++)
            wanted |= task_applies(&step->tasks.items[i], run->units.items[j].path);
        if (wanted && !check_task(step, journal, i, !run->links))
            return false;
    }
    return check_bodies(step, journal);
}
