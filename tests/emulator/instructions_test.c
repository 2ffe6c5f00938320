/* Holds the emulator to digests from a GPU, for instructions in forms and with modifiers that PTX does not pin down.
 * `--gpu` checks the digests against the GPU in hand. `--record` draws instructions afresh, and prints a new file. */
#include "base/file.h"
#include "base/text.h"
#include "emulator/trial.h"
#include "sweep/sweep.h"

#include <stdlib.h>
#include <string.h>

#define DIGESTS "tests/emulator/hardware/instructions.digests"
#define HEADER "# ptxlab instruction digests, format 1\n"

static void show_first_difference(const struct trial *recorded, const struct trial *emulated)
{
    struct trial_input inputs[TRIAL_CASES];
    trial_inputs(recorded, inputs);
    for (unsigned i = 0; i < TRIAL_CASES; i++) {
        const struct trial_output *a = &recorded->outputs[i], *b = &emulated->outputs[i];
        if (memcmp(a, b, sizeof *a) != 0) {
            fprintf(stderr, "%s of %lx %lx %lx gives %08x%08x and predicates %x, but %08x%08x and %x on the emulator\n",
                    recorded->text, inputs[i].sources[0], inputs[i].sources[1], inputs[i].sources[2], a->high, a->low,
                    a->predicates, b->high, b->low, b->predicates);
            return;
        }
    }
}

/* Only what the emulator takes goes to the GPU, since an illegal instruction would ruin its context. */
static bool record(ptxl_context *gpu)
{
    ptxl_context *cpu = checked(context_open(PTXL_DEVICE_CPU));
    ptxl_description description = {.size = sizeof description};
    ptxl_context_describe(gpu, &description);
    printf(HEADER "# Recorded by `emulator_instructions_test --record`: %s.\n", description.gpu_name);
    trial_list trials = {0};
    trials_draw(&trials);
    bool sound = true;
    for (struct trial *trial = trials.items; trial < trials.items + trials.count && sound; trial++) {
        struct trial emulated = *trial;
        if (trial_run(cpu, &emulated, NULL) != PTXL_OK)
            continue;
        if ((sound = trial_run(gpu, trial, NULL) == PTXL_OK)) {
            printf("%08x %s\n", trial_digest(trial), trial->text);
            show_first_difference(trial, &emulated);
        } else {
            fprintf(stderr, "%s fails on the GPU\n", trial->text);
        }
    }
    free(trials.items);
    ptxl_context_free(cpu);
    return sound;
}

static bool check_line(ptxl_context *context, const char *line)
{
    struct trial trial = {0};
    char *text;
    uint32_t digest = (uint32_t)strtoul(line, &text, 16);
    snprintf(trial.text, sizeof trial.text, "%s", text + (*text == ' '));
    ptxl_error *error = NULL;
    bool right = trial_run(context, &trial, &error) == PTXL_OK && trial_digest(&trial) == digest;
    if (!right)
        printf("%s: %s\n", trial.text, error ? ptxl_error_message(error) : "differs from the recorded results");
    ptxl_error_free(error);
    return right;
}

static bool check(ptxl_context *context)
{
    struct text file = {0};
    unsigned count = 0, wrong = 0;
    bool found = !file_read(DIGESTS, 1 << 24, &file) && begins_with(file.bytes, HEADER);
    for (char *rest = found ? file.bytes : NULL, *line; (line = strsep(&rest, "\n"));) {
        count += *line && *line != '#';
        wrong += *line && *line != '#' && !check_line(context, line);
    }
    printf("%u instructions in " DIGESTS ", %u wrong\n", count, wrong);
    text_release(&file);
    return count && !wrong;
}

int main(int argc, char **argv)
{
    ptxl_context *context = context_open(argc > 1 ? PTXL_DEVICE_GPU : PTXL_DEVICE_CPU);
    bool skipped = !context || (argc > 1 && !runs_quick(context));
    bool passed = !skipped && (argc > 1 && strcmp(argv[1], "--record") == 0 ? record : check)(context);
    ptxl_context_free(context);
    return skipped ? EXIT_SKIPPED : passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
