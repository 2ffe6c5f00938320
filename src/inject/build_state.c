#include "inject/build_state.h"

#include "inject/complain.h"

const char *build_keep(struct build *build, const char *string)
{
    const char *copy = arena_copy(&build->arena, string, strlen(string));
    build->command.failed |= !copy;
    return copy;
}

int build_ask_nvcc(struct build *build, bool shows_failure)
{
    struct command command = {0};
    command_add_list(&command, build->command.words.items);
    COMMAND_ADD(&command, "-dryrun");
    command.failed |= build->command.failed;
    text_release(&build->listing);
    dry_run_release(&build->run);
    int status = run_program_quietly(&command, &build->listing);
    command_release(&command);
    if (!status && !dry_run_read(build->listing.bytes, &build->run))
        return report_no_memory();
    for (const char *line = build->listing.bytes; status && shows_failure && line && *line;) {
        int length = (int)strcspn(line, "\n");
        if (strncmp(line, "#$ ", 3) != 0)
            fprintf(stderr, "%.*s\n", length, line);
        line += length + (line[length] != '\0');
    }
    return status;
}

bool build_applies(const struct build *build, uint32_t request, const struct unit *unit)
{
    return !build->sources[request] || same_file(build->sources[request], unit->path);
}
