/* ptxas's code raises no alarm, nor does the same code once rescheduled, and faults planted in it are caught. It takes
 * a sample of each library, or with --all the whole of them. */
#include "base/clock.h"
#include "base/numbers.h"
#include "base/random.h"
#include "kernels/cases.h"
#include "schedule/listing.h"
#include "support/libraries.h"

#include <stdio.h>
#include <string.h>

enum { MAX_MUTATED_INSTRUCTIONS = 2000 };

static size_t sample_bytes = 8 << 20;

/* ---- Mutations. Each makes a change that is sure to be a fault, or gives false. ---- */

static bool overlap(const struct sass_registers *a, const struct sass_registers *b)
{
    uint64_t common = (a->uniform & b->uniform) | (a->predicates & b->predicates);
    for (unsigned i = 0; i < COUNT_OF(a->general); i++)
        common |= a->general[i] & b->general[i];
    return common != 0;
}

enum order { WRITE_THEN_READ, READ_THEN_WRITE };

static bool depends(const struct sass_instruction *earlier, const struct sass_instruction *later, enum order order)
{
    struct sass_registers read[2], written[2];
    if (!earlier->form || !later->form || earlier->guard != SASS_PT || earlier->guard_negated ||
        (later->guard == SASS_PT && later->guard_negated))
        return false;
    sass_accesses(earlier, &read[0], &written[0]);
    sass_accesses(later, &read[1], &written[1]);
    read[0].predicates = 0;
    return order == WRITE_THEN_READ ? overlap(&written[0], &read[1]) : overlap(&read[0], &written[1]);
}

static bool is_one_of(const struct sass_instruction *instruction, const char *mnemonics)
{
    char word[32];
    snprintf(word, sizeof word, " %s ", instruction->form ? sass_mnemonic(instruction) : "raw");
    return strstr(mnemonics, word) != NULL;
}

static const char arithmetic[] = " IADD3 LOP3 LEA SHF SEL MOV PRMT ISETP FSETP FADD FMUL FFMA IMAD DADD DMUL DFMA ";

/* Arithmetic whose result the very next instruction reads. */
static bool shorten_stall(struct sass_instruction *code, uint32_t index)
{
    if (index == 0 || !is_one_of(&code[index - 1], arithmetic) ||
        !depends(&code[index - 1], &code[index], WRITE_THEN_READ))
        return false;
    code[index - 1].control.stall = 1;
    return true;
}

/* Arithmetic that depends on an access to memory above it, with only arithmetic and no waits in between. */
static bool drop_waits(struct sass_instruction *code, uint32_t index, enum order order)
{
    uint32_t first = index;
    while (first > 0 && is_one_of(&code[first], arithmetic) && (first == index || !code[first].control.wait))
        first--;
    if (first == index || !is_one_of(&code[first], " LDG LDS LDL LDC STG STS STL ") ||
        !depends(&code[first], &code[index], order))
        return false;
    code[index].control.wait = 0;
    return true;
}

static bool drop_wait_for_result(struct sass_instruction *code, uint32_t index)
{
    return drop_waits(code, index, WRITE_THEN_READ);
}

static bool drop_wait_for_source(struct sass_instruction *code, uint32_t index)
{
    return drop_waits(code, index, READ_THEN_WRITE);
}

static bool misalign(struct sass_instruction *code, uint32_t index)
{
    struct sass_operand *result = &code[index].operands[0];
    if (!is_one_of(&code[index], " DADD DMUL DFMA ") || result->number == SASS_RZ)
        return false;
    result->number++;
    return true;
}

static bool use_last_register(struct sass_instruction *code, uint32_t index)
{
    if (!is_one_of(&code[index], " IADD3 MOV SEL FADD "))
        return false;
    code[index].operands[0].number = SASS_RZ - 1;
    return true;
}

/* These three are blind. ptxas also stalls for a busy pipeline, and waits again for what has already come, so what they
 * do need not be a fault. */
static bool take_a_cycle(struct sass_instruction *code, uint32_t index)
{
    return is_one_of(&code[index], arithmetic) && code[index].control.stall > 2 && code[index].control.stall--;
}

static bool drop_any_wait(struct sass_instruction *code, uint32_t index)
{
    uint8_t wait = code[index].control.wait;
    code[index].control.wait &= wait - 1;
    return wait != 0;
}

static bool drop_any_scoreboard(struct sass_instruction *code, uint32_t index)
{
    uint8_t scoreboard = code[index].control.write_scoreboard;
    code[index].control.write_scoreboard = SASS_NO_SCOREBOARD;
    return scoreboard != SASS_NO_SCOREBOARD;
}

static struct mutation {
    const char *name;
    bool (*apply)(struct sass_instruction *code, uint32_t index);
    enum sass_hazard_kind kind;
    bool blind;
    size_t planted, caught;
} mutations[] = {
    {.name = "a stall of 1 before a use", .apply = shorten_stall, .kind = SASS_HAZARD_STALL},
    {.name = "no wait for a result", .apply = drop_wait_for_result, .kind = SASS_HAZARD_SCOREBOARD},
    {.name = "no wait for a source", .apply = drop_wait_for_source, .kind = SASS_HAZARD_SCOREBOARD},
    {.name = "an odd pair", .apply = misalign, .kind = SASS_HAZARD_ALIGNMENT},
    {.name = "a register past the count", .apply = use_last_register, .kind = SASS_HAZARD_REGISTER_COUNT},
    {.name = "any stall over 2, less 1", .apply = take_a_cycle, .kind = SASS_HAZARD_STALL, .blind = true},
    {.name = "any wait dropped", .apply = drop_any_wait, .kind = SASS_HAZARD_SCOREBOARD, .blind = true},
    {.name = "any result's scoreboard dropped",
     .apply = drop_any_scoreboard,
     .kind = SASS_HAZARD_SCOREBOARD,
     .blind = true},
};

static void plant(const char *name, struct listing *listing, struct mutation *mutation, struct random *random)
{
    struct sass_instruction *code = listing->instructions.items;
    uint32_t places = listing->instructions.count - 1;
    for (unsigned attempt = 0; attempt < places; attempt++) {
        uint32_t index = 1 + (uint32_t)(random_next(random) % places);
        struct sass_instruction saved[] = {code[index - 1], code[index]};
        if (!mutation->apply(code, index))
            continue;
        struct sass_hazards hazards = listing_check(listing);
        memcpy(&code[index - 1], saved, sizeof saved);
        /* In a loop, one fault can fill the list with hazards that lie above it. */
        bool caught = false, anywhere = mutation->blind || hazards.more;
        for (uint32_t i = 0; i < hazards.count; i++)
            caught |= hazards.items[i].kind == mutation->kind && (anywhere || hazards.items[i].instruction == index);
        if (!caught && !mutation->blind)
            fail_msg("%s at 0x%x in %s was not caught", mutation->name, index * SASS_WORD_SIZE, name);
        mutation->planted++;
        mutation->caught += caught;
        return;
    }
}

/* ---- Tests ---- */

struct tally {
    bool mutates;
    struct random random;
    size_t functions, instructions, given_cycles, scheduled_cycles;
    double check_seconds, schedule_seconds;
};

static size_t add_up_stalls(const struct listing *listing)
{
    size_t cycles = 0;
    for (uint32_t i = 0; i < listing->instructions.count; i++)
        cycles += listing->instructions.items[i].control.stall;
    return cycles;
}

static void try_function(void *user, const char *name, struct listing *listing)
{
    struct tally *tally = user;
    tally->functions++;
    tally->instructions += listing->instructions.count;
    tally->given_cycles += add_up_stalls(listing);
    double start = clock_seconds();
    listing_expect_none(listing, name, listing_check(listing));
    tally->check_seconds += clock_seconds() - start;

    if (tally->mutates && listing->instructions.count <= MAX_MUTATED_INSTRUCTIONS)
        for (size_t i = 0; i < COUNT_OF(mutations); i++)
            plant(name, listing, &mutations[i], &tally->random);

    listing_strip(listing);
    start = clock_seconds();
    listing_expect_none(listing, name, listing_schedule(listing));
    tally->schedule_seconds += clock_seconds() - start;
    tally->scheduled_cycles += add_up_stalls(listing);
    listing_expect_none(listing, name, listing_check(listing));
}

static void try_cubin(void *user, char *cubin, size_t size)
{
    listing_visit_cubin(cubin, size, try_function, user);
}

static void print_tally(const struct tally *tally)
{
    assert_true(tally->instructions > 1000);
    double millions = (double)tally->instructions / 1e6;
    printf("%zu functions, %zu instructions; millions a second: check %.1f, schedule %.1f; stalls %.2f times ptxas's\n",
           tally->functions, tally->instructions, millions / tally->check_seconds, millions / tally->schedule_seconds,
           (double)tally->scheduled_cycles / (double)tally->given_cycles);
}

static void library(void **state)
{
    struct tally tally = {.mutates = true};
    library_sample(*state, FATBIN_CUBIN, sample_bytes, try_cubin, &tally);
    print_tally(&tally);
}

static void kernels(void **state)
{
    struct tally tally = {0};
    for (const struct kernel_case *of = kernel_cases; of < kernel_cases + kernel_case_count; of++) {
        if (of != kernel_cases && strcmp(of->file, of[-1].file) == 0)
            continue;
        struct text file = {0};
        listing_read_kernels(of->file, *state, &file);
        try_cubin(&tally, file.bytes, file.size);
        text_release(&file);
    }
    print_tally(&tally);
}

static void every_kind_of_fault_was_planted(void **state)
{
    (void)state;
    for (const struct mutation *mutation = mutations; mutation < mutations + COUNT_OF(mutations); mutation++) {
        printf("%s: %zu of %zu reported\n", mutation->name, mutation->caught, mutation->planted);
        assert_true(mutation->planted >= 20);
        assert_true(mutation->caught * 2 > mutation->planted);
    }
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(library, "curand"),      cmocka_unit_test_prestate(library, "cusparse"),
        cmocka_unit_test_prestate(library, "cublas"),      cmocka_unit_test_prestate(library, "cublasLt"),
        cmocka_unit_test_prestate(kernels, "optimized"),   cmocka_unit_test_prestate(kernels, "debug"),
        cmocka_unit_test(every_kind_of_fault_was_planted),
    };
    for (size_t i = 0; tests[i].test_func == library; i++)
        library_require(tests[i].initial_state);
    if (argc > 1 && strcmp(argv[1], "--all") == 0)
        sample_bytes = SIZE_MAX;
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
