/* The architectures that a build is for: choosing them, and checking that each request suits them. */
#include "inject/build_state.h"
#include "inject/complain.h"
#include "sass/program.h"

static bool needs_machine_code(const struct build_request *request)
{
    ptxl_language language = PTXL_LANGUAGE_PTX;
    language_of(request->file, &language);
    return language != PTXL_LANGUAGE_PTX;
}

/* What a request's PTX or machine code is for. */
static struct architecture target_of(const struct build *build, uint32_t index)
{
    const struct build_request *request = &build->options->requests[index];
    if (request->extracts)
        return (struct architecture){.sm = needs_machine_code(request) ? SASS_PROGRAM_SM : 0};
    return build->replacements[index].target;
}

static bool fits(const struct build *build, uint32_t request, struct architecture architecture)
{
    struct architecture target = target_of(build, request);
    return target_fits(target, architecture) &&
           (!needs_machine_code(&build->options->requests[request]) || architecture.sm == target.sm);
}

static bool fits_all(const struct build *build, struct architecture architecture)
{
    for (uint32_t i = 0; i < build->options->request_count; i++)
        if (!fits(build, i, architecture))
            return false;
    return true;
}

static uint32_t local_card(void)
{
    const struct driver *driver;
    struct diagnostic ignored;
    return driver_load(&driver, &ignored) ? 0 : device_sm(driver, 0);
}

static void add_code_for(struct build *build, struct architecture architecture, bool with_ptx)
{
    char flag[128];
    snprintf(flag, sizeof flag,
             with_ptx ? "-gencode=arch=compute_%1$u%2$.1s,code=[sm_%1$u%2$.1s,compute_%1$u%2$.1s]"
                      : "-gencode=arch=compute_%1$u%2$.1s,code=sm_%1$u%2$.1s",
             ARCHITECTURE(architecture));
    COMMAND_ADD(&build->command, build_keep(build, flag));
}

/* The lowest architecture that suits every request, and the card's if that is another that does. */
static int choose_architectures(struct build *build, uint32_t card_sm)
{
    struct architecture usual = build->run.units.items[0].virtual, lowest = usual, card = {.sm = card_sm};
    for (uint32_t i = 0; i < build->options->request_count; i++)
        if (!target_fits(target_of(build, i), lowest))
            lowest = target_of(build, i);
    bool adds_card = card.sm > lowest.sm && fits_all(build, card);
    if (!adds_card && lowest.sm == usual.sm && !lowest.suffix) {
        report("no -arch was given, so building for nvcc's usual sm_%u%s", usual.sm,
               build->options->request_count ? "" : "; inline SASS and quick need -arch=sm_90");
        return EXIT_DONE;
    }
    uint32_t words = build->command.words.count;
    bool both = adds_card && build->run.makes_fatbin;
    struct architecture main = adds_card && !both ? card : lowest;
    char flag[32];
    snprintf(flag, sizeof flag, "-arch=sm_%u%.1s", ARCHITECTURE(main));
    if (both) {
        add_code_for(build, lowest, true);
        add_code_for(build, card, false);
    } else {
        COMMAND_ADD(&build->command, build_keep(build, flag));
    }
    int status = build_ask_nvcc(build, !adds_card);
    if (status && adds_card && !build->command.failed) { /* The card is newer than this nvcc. */
        build->command.words.items[build->command.words.count = words] = NULL;
        return (status = build_ask_nvcc(build, true)) ? status : choose_architectures(build, 0);
    }
    if (!status && both)
        report("no -arch was given, so building for sm_%u%.1s and for this machine's sm_%u", ARCHITECTURE(lowest),
               card.sm);
    else if (!status)
        report("no -arch was given, so building for %s sm_%u%.1s", adds_card ? "this machine's" : "the file's",
               ARCHITECTURE(main));
    return status;
}

int build_choose_architectures(struct build *build)
{
    return choose_architectures(build, local_card());
}

static bool complain_unfit(const struct build *build, uint32_t index, const char *prefix, struct architecture wanted)
{
    const struct build_request *request = &build->options->requests[index];
    struct architecture target = target_of(build, index);
    return complain(request->file, "this %s sm_%u%.1s, but nvcc was asked for %s_%u%.1s",
                    needs_machine_code(request) ? "is machine code for" : "has .target", ARCHITECTURE(target), prefix,
                    ARCHITECTURE(wanted));
}

/* -arch=sm_90a also asks for plain compute_90 PTX, and -arch=sm_90 for PTX that machine code cannot give. */
bool build_check_fit(const struct build *build, uint32_t index)
{
    const struct build_request *request = &build->options->requests[index];
    struct architecture target = target_of(build, index);
    bool is_code = needs_machine_code(request);
    const struct unit *served = NULL, *unserved = NULL;
    FOR_EACH_ITEM (unit, &build->run.units) {
        if (!build_applies(build, index, unit))
            continue;
        if (unit->makes_other_ir)
            return complain(request->file, "a kernel cannot be %s under link-time optimisation or for OptiX",
                            request->extracts ? "extracted" : "replaced");
        for (uint32_t i = 0; is_code && i < unit->machine_count; i++) {
            if (fits(build, index, unit->machines[i]))
                served = unit;
            else if (!request->extracts)
                return complain_unfit(build, index, "sm", unit->machines[i]);
        }
        if (!is_code && fits(build, index, unit->virtual))
            served = unit;
        else if (!request->extracts && (unit->machine_count ? !is_code : unit->virtual.sm != target.sm))
            return complain_unfit(build, index, "compute", unit->virtual);
        else
            unserved = unit;
    }
    if (!served && unserved)
        return complain_unfit(build, index, unserved->machine_count ? "sm" : "only the PTX of compute",
                              unserved->machine_count ? unserved->machines[0] : unserved->virtual);
    if (unserved && !request->extracts && build->run.makes_fatbin)
        report("%s suits only sm_%u%.1s, so in any PTX that is embedded for other GPUs the kernel traps", request->file,
               ARCHITECTURE(target));
    return true;
}
