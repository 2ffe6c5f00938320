#include "emulator/trial.h"

#include "base/numbers.h"
#include "base/random.h"
#include "sweep/sweep.h"

#include <pthread.h>
#include <string.h>
#include <xxhash.h>

/* ---- Operands, which come from the instruction sweep's ---- */

enum pool { SINGLES, DOUBLES, HALVES, BRAIN_FLOATS, WORDS, PAIRS, SHIFTS, POOL_COUNT };
enum { POOL_SIZE = 4096 };

static struct input pools[POOL_COUNT][POOL_SIZE];

static void fill_pools(void)
{
    static const char *const spellings[POOL_COUNT] = {
        "fma.rn.f32", "fma.rn.f64", "fma.rn.f16x2", "fma.rn.bf16x2", "mad.lo.s32", "mad.lo.s64", "bfe.u32",
    };
    for (unsigned pool = 0; pool < POOL_COUNT; pool++) {
        struct ir_opcode opcode;
        struct diagnostic diagnostic;
        checked(ir_opcode_decode(spellings[pool], strlen(spellings[pool]), &opcode, &diagnostic) ? NULL : &opcode);
        operands_generate(&(struct probe){.opcode = &opcode, .cases = POOL_SIZE}, pools[pool]);
    }
}

static enum pool likeliest_pool(const char *text)
{
    if (strchr("FM", *text) && strstr(text, "F64 "))
        return DOUBLES;
    if (*text == 'H')
        return strstr(text, "BF16") ? BRAIN_FLOATS : HALVES;
    return *text == 'D' ? DOUBLES : strchr("FM", *text) ? SINGLES : strstr(text, "SHF") ? SHIFTS : WORDS;
}

void trial_inputs(const struct trial *trial, struct trial_input inputs[TRIAL_CASES])
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_pools);
    struct random random = {XXH64(trial->text, strlen(trial->text), 0)};
    for (unsigned i = 0; i < TRIAL_CASES; i++) {
        enum pool pool = i % 2 ? likeliest_pool(trial->text) : (enum pool)(random_next(&random) % POOL_COUNT);
        memcpy(inputs[i].sources, pools[pool][random_next(&random) % POOL_SIZE].words, sizeof inputs[i].sources);
        inputs[i].predicates = random_next(&random);
    }
}

/* ---- Running ---- */

static void write_kernel(const char *instruction, struct text *sass)
{
    text_put(sass, ".kernel trial\n.param .u64 in, out\n.param .u64 constants[3]\n"
                   "S2R R0, SR_TID.X;\nS2R R6, SR_CTAID.X;\nLDC R7, block_size_x;\nIMAD R0, R6, R7, R0;\n"
                   "ULDC.64 UR4, global_descriptor;\nLDC.64 R2, in;\nLDC.64 R4, out;\n"
                   "IMAD.WIDE R2, R0, 0x20, R2;\nIMAD.WIDE R4, R0, 0xc, R4;\n"
                   "LDG.E.128 R8, desc[UR4][R2.64];\nLDG.E.128 R12, desc[UR4][R2.64+0x10];\n"
                   "MOV R16, 0x55555555;\nMOV R17, 0x55555555;\nR2P PR, R14, 0x7f;\n");
    for (unsigned number = TRIAL_SOURCES; number < TRIAL_RESULT + 2; number++)
        text_format(sass, "R2UR UR%u, R%u;\n", number, number);
    text_format(sass, "UR2UP UPR, UR15;\n%s;\n", instruction);
    if (strstr(instruction, "UR16"))
        text_put(sass, "MOV R16, UR16;\nMOV R17, UR17;\n");
    text_put(sass, "UP2UR.B1 UR14, UPR, URZ, 0x7f;\nMOV R18, UR14;\nP2R R18, PR, R18, 0x7f;\n"
                   "STG.E desc[UR4][R4.64], R16;\nSTG.E desc[UR4][R4.64+0x4], R17;\nSTG.E desc[UR4][R4.64+0x8], R18;\n"
                   "EXIT;\n");
}

/* A uniform source has one value for each warp, so then each case gets a warp of its own. */
static uint32_t threads_for(const char *instruction)
{
    return *instruction != '@' && (strstr(instruction, "UR") || strstr(instruction, "UP")) ? 1 : 32;
}

static ptxl_status launch(ptxl_context *context, ptxl_module *module, struct trial *trial, ptxl_error **error)
{
    struct trial_input inputs[TRIAL_CASES];
    trial_inputs(trial, inputs);
    uint64_t in;
    ptxl_status status = ptxl_memory_allocate(context, sizeof inputs + sizeof trial->outputs, &in, error);
    if (status)
        return status;
    uint64_t out = in + sizeof inputs;
    uint32_t threads = threads_for(trial->text);
    ptxl_launch_options options = {.size = sizeof options, .grid = {TRIAL_CASES / threads}, .block = {threads}};
    void *arguments[] = {&in, &out, inputs[1].sources};
    if (!(status = ptxl_memory_write(context, in, inputs, sizeof inputs, NULL, error)) &&
        !(status = ptxl_launch(ptxl_module_kernel(module, 0), &options, arguments, NULL, error)) &&
        !(status = ptxl_synchronize(context, NULL, error)))
        status = ptxl_memory_read(context, trial->outputs, out, sizeof trial->outputs, NULL, error);
    ptxl_memory_free(context, in);
    return status;
}

ptxl_status trial_run(ptxl_context *context, struct trial *trial, ptxl_error **error)
{
    struct text sass = {0};
    write_kernel(trial->text, &sass);
    ptxl_module_options options = {.size = sizeof options, .language = PTXL_LANGUAGE_SASS, .name = "trial.sass"};
    ptxl_module *module = NULL;
    ptxl_status status = ptxl_module_load(context, sass.bytes, sass.size, &options, &module, error);
    if (!status)
        status = launch(context, module, trial, error);
    ptxl_module_free(module);
    text_release(&sass);
    return status;
}

uint32_t trial_digest(const struct trial *trial)
{
    return (uint32_t)XXH64(trial->outputs, sizeof trial->outputs, 0);
}
