/* branchy: CUDA C for a random staged simulation, like a rule engine's output. In each stage a thread follows its own
 * path through conditions, loops, switches and calls, using a local table, and then trades a value with another thread
 * through shared memory. Every assignment folds into its variable's old value, so nothing is dead. */
#include "suite/random.h"
#include "suite/suite.h"

enum { VARIABLES = 8, TABLE = 16, STAGES_PER_RULE = 2 };

struct program {
    struct text *source;
    struct random random;
    uint32_t rules; /* The functions that may be called. */
    bool in_kernel; /* The table and `energy` are in scope. */
};

static void write_block(struct program *program, unsigned depth, unsigned statements);

static uint32_t draw(struct program *program, uint32_t limit)
{
    return random_below(&program->random, limit);
}

static void write_assignment(struct program *program, const uint32_t *v)
{
    struct text *source = program->source;
    uint32_t shift = 1 + draw(program, 24), odd = draw(program, 1 << 24) | 1;
    switch (draw(program, program->in_kernel ? 10 : 6)) {
    case 0: text_format(source, "v%u = v%u * %uu + v%u;\n", v[0], v[0], odd, v[1]); break;
    case 1: text_format(source, "v%u ^= (v%u >> %u) + v%u;\n", v[0], v[1], shift, v[2]); break;
    case 2: text_format(source, "v%u += (v%u & v%u) ^ %uu;\n", v[0], v[1], v[2], odd); break;
    case 3: text_format(source, "v%u -= min(v%u, v%u) >> %u;\n", v[0], v[1], v[2], shift); break;
    case 4: text_format(source, "v%u ^= v%u << %u | v%u >> %u;\n", v[0], v[1], shift, v[1], 32 - shift); break;
    case 5: text_format(source, "v%u += v%u %% %uu;\n", v[0], v[1], odd % 1000 + 2); break;
    case 6: text_format(source, "table[v%u %% %u] += v%u;\n", v[0], TABLE, v[1]); break;
    case 7: text_format(source, "v%u ^= table[v%u %% %u];\n", v[0], v[1], TABLE); break;
    case 8: text_format(source, "energy = energy * 0.%uf + (float)(v%u >> 22);\n", 500 + odd % 400, v[0]); break;
    default: text_format(source, "v%u += (unsigned)(energy * %u.5f);\n", v[0], shift); break;
    }
}

static void write_condition(struct program *program, unsigned depth, const uint32_t *v)
{
    if (draw(program, 2))
        text_format(program->source, "if (v%u < v%u) ", v[0], v[1]);
    else
        text_format(program->source, "if (v%u & %uu) ", v[0], 3u << draw(program, 30));
    write_block(program, depth + 1, 3);
    if (draw(program, 2)) {
        text_put(program->source, "else ");
        write_block(program, depth + 1, 3);
    }
}

/* One to four trips, and sometimes an early exit. */
static void write_loop(struct program *program, unsigned depth, const uint32_t *v)
{
    text_format(program->source, "#pragma unroll 1\nfor (unsigned trips = 1 + (v%u >> 30); trips; trips--) {\n", v[0]);
    write_block(program, depth + 1, 3);
    if (draw(program, 2))
        text_format(program->source, "if ((v%u ^ trips) %% 8 == 0) break;\n", v[1]);
    text_put(program->source, "}\n");
}

static void write_switch(struct program *program, unsigned depth, const uint32_t *v)
{
    uint32_t cases = 3 + draw(program, 6);
    text_format(program->source, "switch ((v%u >> 8) %% %u) {\n", v[0], cases);
    for (uint32_t i = 0; i < cases; i++) {
        text_format(program->source, "case %u: ", i);
        write_block(program, depth + 1, 2);
        if (draw(program, 8))
            text_put(program->source, "break;\n");
    }
    text_put(program->source, "}\n");
}

static void write_statement(struct program *program, unsigned depth)
{
    uint32_t v[3];
    random_distinct(&program->random, VARIABLES, v, 3);
    /* Control flow grows rarer with depth, and stops at the third level. */
    uint32_t choice = depth < 3 ? draw(program, 8 << 2 * depth) : UINT32_MAX;
    if (choice < 2)
        write_condition(program, depth, v);
    else if (choice == 2)
        write_loop(program, depth, v);
    else if (choice == 3)
        write_switch(program, depth, v);
    else if (choice == 4 && program->in_kernel)
        text_format(program->source, "v%u += rule%u(v%u, v%u);\n", v[0], draw(program, program->rules), v[1], v[2]);
    else
        write_assignment(program, v);
}

static void write_block(struct program *program, unsigned depth, unsigned statements)
{
    text_put(program->source, "{\n");
    for (unsigned i = 0; i < statements; i++)
        write_statement(program, depth);
    text_put(program->source, "}\n");
}

/* Declares the variables, from `a` and `b`. */
static void write_variables(struct program *program)
{
    for (unsigned i = 0; i < VARIABLES; i++)
        text_format(program->source, "unsigned v%u = a * %uu + b;\n", i, draw(program, UINT32_MAX) | 1);
}

static void write_checksum(struct program *program)
{
    for (unsigned i = 0; i < VARIABLES; i++)
        text_format(program->source, "%sv%u", i ? " + " : "unsigned sum = ", i);
    text_put(program->source, ";\n");
}

static void write_rule(struct program *program, uint32_t index)
{
    text_format(program->source, "static __device__ __noinline__ unsigned rule%u(unsigned a, unsigned b)\n{\n", index);
    write_variables(program);
    write_block(program, 0, 3);
    write_checksum(program);
    text_put(program->source, "return sum;\n}\n\n");
}

/* Stages alternate between two halves of shared memory, so one barrier for each is enough. */
static void write_stage(struct program *program, uint32_t index)
{
    write_block(program, 0, 12);
    uint32_t v[3];
    random_distinct(&program->random, VARIABLES, v, 3);
    text_format(program->source, "mail[%u][threadIdx.x] = v%u;\n__syncthreads();\nv%u ^= mail[%u][v%u %% %u];\n",
                index % 2, v[0], v[1], index % 2, v[2], SUITE_BLOCK);
}

void generate_branchy(struct text *source, uint32_t size, uint64_t seed)
{
    struct program program = {.source = source, .random = {seed}, .rules = 1 + size / STAGES_PER_RULE};
    for (uint32_t i = 0; i < program.rules; i++)
        write_rule(&program, i);

    program.in_kernel = true;
    text_format(source,
                "extern \"C\" __global__ void %s(unsigned *output)\n{\n"
                "__shared__ unsigned mail[2][%u];\n"
                "const unsigned thread = blockIdx.x * blockDim.x + threadIdx.x;\n"
                "const unsigned a = thread * 0x9e3779b1u, b = a >> 15;\n"
                "float energy = 0;\n"
                "unsigned table[%u];\n"
                "for (unsigned i = 0; i < %u; i++) table[i] = a + i * b;\n",
                SUITE_KERNEL, SUITE_BLOCK, TABLE, TABLE);
    write_variables(&program);
    for (uint32_t i = 0; i < size; i++)
        write_stage(&program, i);
    write_checksum(&program);
    text_format(source,
                "for (unsigned i = 0; i < %u; i++) sum = sum * 31 + table[i];\n"
                "output[thread] = sum + (unsigned)energy;\n}\n",
                TABLE);
}
