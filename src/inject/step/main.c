/* ptxlab-step: what nvcc finds on its PATH under `ptxlab build`. The name that it is run by says which tool it is. */
#include "inject/complain.h"
#include "inject/step/step.h"

#include <stdlib.h>
#include <unistd.h>

struct session_path step_path(const struct step *step, const char *ending)
{
    char name[64];
    snprintf(name, sizeof name, "%d%s", getpid(), ending);
    return session_path(&step->session, name);
}

struct session_path step_variant_path(const struct step *step, const char *ptx)
{
    char name[DIGEST_TEXT_SIZE];
    digest_format(digest_of(ptx, strlen(ptx)), name);
    return session_path(&step->session, name);
}

bool step_offer_extract(const struct step *step, uint32_t task, struct architecture architecture,
                        const struct text *text)
{
    char name[64];
    snprintf(name, sizeof name, "extract-%u-%04u%.1s", task, ARCHITECTURE(architecture));
    return write_or_complain(session_path(&step->session, name).text, text) &&
           session_record(&step->session, BUILD_JOURNAL, (struct record){FOUND_EXTRACT, number_of(task).text, name});
}

static bool read_plan(struct step *step)
{
    if (!session_read(&step->session, BUILD_PLAN, &step->plan))
        return false;
    FOR_EACH_RECORD (source, &step->plan, PLAN_SOURCE) {
        const struct record *named = source - 1;
        struct build_request request = {strcmp(named->kind, PLAN_EXTRACT) == 0, named->subject, named->detail,
                                        *source->subject ? source->subject : NULL};
        if (!ARRAY_PUSH(&step->tasks, (struct task){request, *source->detail}))
            return complain_of_memory();
    }
    return true;
}

int main(int count, char **arguments)
{
    struct step step = {.arguments = arguments + 1};
    if (count < 1 || !session_join(&step.session, BUILD_FOLDER))
        return report_usage("ptxlab-step is run by 'ptxlab build', and by nothing else");
    const char *name = basename(arguments[0]);
    int status = EXIT_FAILED;
    if (!find_other_program(name, step.tool))
        report_error(EXIT_FAILED, NULL, "the toolkit's %s was not found on nvcc's PATH", name);
    else if (read_plan(&step))
        status = (strcmp(name, "ptxas") == 0  ? step_assembler
                  : strcmp(name, "cicc") == 0 ? step_front_end
                                              : step_host_side)(&step);
    records_release(&step.plan);
    free(step.tasks.items);
    return status;
}
