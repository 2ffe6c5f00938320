/* The control flow of random programs, and what their threads do together. */
#include "random/writer.h"

#include "base/numbers.h"

enum { MAX_TRIPS = 4, MAX_CASES = 5 };

unsigned random_new_labels(struct writer *writer, unsigned count)
{
    return (writer->labels += count) - count + 1;
}

void random_place_label(struct writer *writer, unsigned number)
{
    text_format(writer->values.code, "L%u:\n", number);
}

static bool chance(struct writer *writer, unsigned chances)
{
    return one_in(&writer->source.random, chances);
}

static void branch_maybe(struct writer *writer, unsigned target)
{
    EMIT(&writer->values, chance(writer, 2) ? "@$p bra $0;" : "@!$p bra $0;", label(target));
}

static struct scope diverged(struct scope scope)
{
    scope.whole_block = false;
    scope.members.text[0] = '\0';
    return scope;
}

static void write_branch(struct writer *writer, struct scope scope);

static void write_nested(struct writer *writer, struct scope scope)
{
    scope.nesting++;
    if (writer->deepest > USUAL_NESTING && scope.nesting + 1 < writer->deepest && !writer->has_dived) {
        struct step step = step_begin(&writer->values);
        write_branch(writer, scope);
        step_end(&writer->values, step);
    }
    writer->has_dived = true;
    random_write_statements(writer, scope, 1 + below(&writer->source.random, chance(writer, 2) ? 2 : 6));
}

/* Code that may be skipped, so that its temporaries are of no use after it. */
static void write_body(struct writer *writer, struct scope scope)
{
    unsigned temporaries = writer->values.temporary_count;
    write_nested(writer, scope);
    values_drop_temporaries(&writer->values, temporaries);
}

/* ---- Threads together ---- */

static void write_collective(struct writer *writer, struct scope scope)
{
    static const char *const patterns[] = {
        "vote.sync.ballot.b32 $0, $p, $1;",
        "vote.sync.any.pred $q, !$p, $1; selp.b32 $0, $W, $w, $q;",
        "redux.sync.add.u32 $0, $w, $1;",
        "redux.sync.min.s32 $0, $w, $1;",
        "and.b32 $t, $w, 3; match.any.sync.b32 $0, $t, $1;",
        "bfind.u32 $t, $2; shfl.sync.idx.b32 $0, $w, $t, 31, $1;",
        "bar.warp.sync $1;",
        /* These need the whole block, */
        "barrier.red.popc.u32 $0, 1, $p;",
        "barrier.red.or.pred $q, 2, $p; @$q add.u32 $0, $0, $w;",
        "barrier.sync 0;",
        /* and these whole warps. */
        "bar.sync 3;",
        "shfl.sync.bfly.b32 $0, $w, $#, 31, -1;",
        "shfl.sync.idx.b32 $0, $w, $w, 31, -1;",
        "shfl.sync.up.b32 $t|$q, $w, $#, 0, -1; @$q add.u32 $0, $0, $t;",
    };
    enum { FOR_ANY_LANES = 7, FOR_ANY_BLOCK = 10 };
    static const char *const exchanges[] = {
        "barrier.sync 0; ld.shared.u32 $0, [%next_shared]; barrier.sync 0;",
        "barrier.sync 0; red.shared.add.u32 [tile+4], $w; barrier.sync 0; ld.shared.u32 $0, [tile+4]; barrier.sync 0;",
        /* A few threads take turns at a lock, each waiting in a loop. */
        ("barrier.sync 0; st.shared.u32 [tile+8], 0; barrier.sync 0;\n"
         "    { and.b32 $t, %thread, 0x3e6; setp.ne.u32 $q, $t, 0; @$q bra PASS;\n"
         "      WAIT: atom.acquire.cta.shared.cas.b32 $t, [tile+8], 0, 1; setp.ne.u32 $q, $t, 0; @$q bra WAIT;\n"
         "      ld.shared.u32 $t, [tile+12]; add.u32 $t, $t, $w; st.shared.u32 [tile+12], $t;\n"
         "      st.release.cta.shared.u32 [tile+8], 0; PASS: }\n"
         "    barrier.sync 0; ld.shared.u32 $0, [tile+12]; barrier.sync 0;"),
    };
    struct values *values = &writer->values;
    unsigned choices = !scope.whole_block ? FOR_ANY_LANES : writer->block % 32 ? FOR_ANY_BLOCK : COUNT_OF(patterns);
    const char *pattern = scope.whole_block && values->in_kernel && chance(writer, 4)
                              ? exchanges[chance(writer, 12) ? 2 : below(values->random, 2)]
                              : patterns[below(values->random, choices)];
    struct name result = values_variable(values, WORD);
    EMIT(values, pattern, result, scope.whole_block && !chance(writer, 4) ? name_of("-1") : scope.members,
         scope.members);
    values_observe(values, WORD, result);
}

/* What both sides of a branch may do to meet each other. Each side has its own copy of the instruction. */
static const char *pick_meeting(struct writer *writer, struct scope scope)
{
    static const char *const meetings[] = {"vote.sync.ballot.b32 $0, $p, $1;", "bar.warp.sync $1;",
                                           "bfind.u32 $t, $1; shfl.sync.idx.b32 $0, $w, $t, 31, $1;",
                                           "barrier.sync 4;"};
    if (!scope.members.text[0] || !chance(writer, 6))
        return NULL;
    return meetings[below(&writer->source.random, COUNT_OF(meetings) - !scope.whole_block)];
}

/* ---- Branches ---- */

static void write_cold_branch(struct writer *writer, struct scope scope)
{
    unsigned cold = random_new_labels(writer, 2), join = cold + 1;
    struct text body = {0}, *code = writer->values.code;
    branch_maybe(writer, cold);
    random_place_label(writer, join);
    writer->values.code = &body;
    random_place_label(writer, cold);
    write_body(writer, diverged(scope));
    EMIT(&writer->values, "bra $0;", label(join));
    writer->values.code = code;
    text_append(&writer->values.cold, body.bytes, body.size);
    code->failed |= body.failed;
    text_release(&body);
}

/* Branches on a new condition, and gives the scopes of the side that goes on and of the side that jumps. */
static void split(struct writer *writer, struct scope scope, unsigned target, struct scope sides[2])
{
    struct values *values = &writer->values;
    sides[0] = sides[1] = diverged(scope);
    if (scope.whole_block && values->in_kernel && chance(writer, 4)) {
        EMIT(values, "mul.lo.u32 $t, %uniform, $0; setp.lt.s32 $q, $t, 0; @$q bra$1 $2;",
             name_of("%u", (uint32_t)random_next(values->random)), name_of("%s", writer->block % 2 ? "" : ".uni"),
             label(target));
        sides[0] = sides[1] = scope;
    } else if (scope.members.text[0]) {
        sides[0].members = values_new_register(values, WORD);
        sides[1].members = values_new_register(values, WORD);
        EMIT(values, "mov.pred $q, $p; vote.sync.ballot.b32 $1, $q, $2; xor.b32 $0, $1, $2; @$q bra $3;",
             sides[0].members, sides[1].members, scope.members, label(target));
    } else {
        branch_maybe(writer, target);
    }
}

static void write_branch(struct writer *writer, struct scope scope)
{
    struct values *values = &writer->values;
    if (chance(writer, 5)) {
        write_cold_branch(writer, scope);
        return;
    }
    unsigned otherwise = random_new_labels(writer, 2), join = otherwise + 1, count = 1 + chance(writer, 2);
    const char *meeting = count == 2 ? pick_meeting(writer, scope) : NULL;
    enum kind kind = any_kind(values->random);
    struct name merged = values_new_register(values, kind); /* Set on both sides. */
    bool merges = count == 2 && chance(writer, 2);
    struct scope sides[2];
    split(writer, scope, otherwise, sides);
    for (unsigned side = 0; side < count; side++) {
        unsigned temporaries = values->temporary_count;
        write_nested(writer, sides[side]);
        if (meeting)
            EMIT(values, meeting, values_variable(values, WORD), scope.members);
        if (merges)
            values_compute(values, kind, merged, name_of("%s", ""));
        values_drop_temporaries(values, temporaries);
        if (side + 1 < count)
            EMIT(values, "bra $0;", label(join));
        random_place_label(writer, otherwise + side);
    }
    if (merges)
        values_add_temporary(values, kind, merged);
}

static void write_loop(struct writer *writer, struct scope scope, bool divergent)
{
    struct values *values = &writer->values;
    unsigned top = random_new_labels(writer, 3), next = top + 1, end = top + 2;
    struct name counter = values_new_register(values, WORD), more = values_new_register(values, PREDICATE);
    struct name trips = name_of("%u", 1 + below(values->random, MAX_TRIPS)), outer = scope.members;
    EMIT(values, divergent ? "and.b32 $0, $w, 3;" : "mov.u32 $0, $1;", counter, trips);
    bool tests_first = chance(writer, 2), breaks = divergent && !chance(writer, 3);
    scope = divergent ? diverged(scope) : scope;
    scope.repeats *= MAX_TRIPS;
    if (divergent && !breaks && outer.text[0]) {
        scope.members = values_new_register(values, WORD);
        EMIT(values, "match.any.sync.b32 $0, $1, $2;", scope.members, counter, outer);
    }
    /* Now and then a break leaves two loops at once. */
    if (!breaks || !scope.break_label || !chance(writer, 4))
        scope.break_label = breaks ? end : 0;
    scope.continue_label = breaks ? (tests_first ? top : next) : 0;
    /* A value that only the trip before has set. */
    struct name carried = values_new_register(values, WORD), has_gone_round = values_new_register(values, PREDICATE);
    bool carries = !(tests_first && breaks) && chance(writer, 3);
    if (carries)
        EMIT(values, "setp.ne.u32 $0, $1, $1;", has_gone_round, counter);
    random_place_label(writer, top);
    if (carries)
        EMIT(values, "@$0 mad.lo.u32 %hash, %hash, 31, $1;", has_gone_round, carried);
    if (tests_first)
        EMIT(values, "setp.gt.s32 $1, $0, 0; @!$1 bra $2; sub.s32 $0, $0, 1;", counter, more, label(end));
    /* Where the whole body is sure to run, its temporaries outlive the loop. */
    (tests_first || breaks ? write_body : write_nested)(writer, scope);
    random_place_label(writer, next);
    if (carries)
        EMIT(values, "xor.b32 $1, $3, %hash; setp.eq.u32 $0, $2, $2;", has_gone_round, carried, counter,
             values_variable(values, WORD));
    EMIT(values, tests_first ? "bra $2;" : "sub.s32 $0, $0, 1; setp.gt.s32 $1, $0, 0; @$1 bra $2;", counter, more,
         label(top));
    random_place_label(writer, end);
}

/* Goes to one of `count` labels from `first` on. */
static void branch_by_table(struct writer *writer, unsigned first, unsigned count)
{
    unsigned table = random_new_labels(writer, 1);
    text_format(writer->values.code, "L%u: .branchtargets L%u", table, first);
    for (unsigned i = 1; i < 8; i++)
        text_format(writer->values.code, ", L%u", first + below(&writer->source.random, count));
    text_put(writer->values.code, ";\n");
    EMIT(&writer->values, "and.b32 $t, $w, 7; brx.idx $t, $0;", label(table));
}

static void write_switch(struct writer *writer, struct scope scope)
{
    unsigned cases = 1 + below(&writer->source.random, MAX_CASES), first = random_new_labels(writer, cases + 1);
    branch_by_table(writer, first, cases + 1);
    for (unsigned i = 0; i < cases; i++) {
        random_place_label(writer, first + i);
        write_body(writer, diverged(scope));
        if (!chance(writer, 4))
            EMIT(&writer->values, "bra $0;", label(first + cases));
    }
    random_place_label(writer, first + cases);
}

/* Blocks that jump to one another at random until their fuel is spent, which often makes irreducible loops. */
static void write_tangle(struct writer *writer, struct scope scope)
{
    struct values *values = &writer->values;
    unsigned blocks = 2 + below(values->random, MAX_CASES - 1), first = random_new_labels(writer, blocks + 1);
    struct name fuel = values_new_register(values, WORD), more = values_new_register(values, PREDICATE);
    scope.repeats *= 2;
    EMIT(values, "mov.u32 $0, $1;", fuel, name_of("%u", 2 * blocks));
    if (chance(writer, 4))
        branch_by_table(writer, first, blocks);
    else
        branch_maybe(writer, first + below(values->random, blocks));
    unsigned temporaries = values->temporary_count;
    for (unsigned i = 0; i < blocks; i++) {
        random_place_label(writer, first + i);
        write_body(writer, diverged(scope));
        EMIT(values, "sub.s32 $0, $0, 1; setp.gt.and.s32 $1, $0, 0, $p; @$1 bra $2;", fuel, more,
             label(first + below(values->random, blocks + 1)));
        values->temporary_count = temporaries;
    }
    random_place_label(writer, first + blocks);
}

/* Memory from alloca holds two words while other code runs. */
static void write_allocation(struct writer *writer, struct scope scope)
{
    struct values *values = &writer->values;
    struct name top = values_new_register(values, LONG), memory = values_new_register(values, LONG);
    EMIT(values,
         "stacksave.u64 $0; and.b64 $u, $l, 24; add.u64 $u, $u, 8; alloca.u64 $1, $u; st.local.v2.u32 [$1], {$w, $w};",
         top, memory);
    write_nested(writer, scope);
    EMIT(values, "ld.local.v2.u32 {$t, $v}, [$1]; stackrestore.u64 $0; mad.lo.u32 %hash, %hash, $v, $t;", top, memory);
}

static bool write_exit(struct writer *writer)
{
    struct values *values = &writer->values;
    if (writer->way_out && chance(writer, 2)) {
        unsigned stay = random_new_labels(writer, 1), temporaries = values->temporary_count;
        branch_maybe(writer, stay);
        values_emit(values, "mov.b64 %result, {$w, %hash};", NULL);
        values_emit(values, writer->way_out, NULL);
        values_emit(values, "ret;", NULL);
        random_place_label(writer, stay);
        values->temporary_count = temporaries;
        return true;
    }
    /* A shuffle must not read a thread that has gone. */
    if (writer->features[COLLECTIVES])
        return false;
    EMIT(values, "and.b32 $t, %hash, 0x700; setp.eq.u32 $q, $t, 0; @$q $0;",
         name_of("%s", values->in_kernel && chance(writer, 2) ? "ret" : "exit"));
    return true;
}

/* False if the feature does not suit the place. */
static bool write_feature(struct writer *writer, struct scope scope, enum feature feature)
{
    if (!writer->features[feature] || scope.nesting >= writer->deepest || writer->cost > MAX_COST)
        return false;
    switch (feature) {
    case BRANCHES: write_branch(writer, scope); return true;
    case LOOPS:
    case DIVERGENT_LOOPS: write_loop(writer, scope, feature == DIVERGENT_LOOPS); return true;
    case SWITCHES: write_switch(writer, scope); return true;
    case TANGLES: write_tangle(writer, scope); return true;
    case EXITS: return write_exit(writer);
    case STACK:
        if (writer->may_allocate)
            write_allocation(writer, scope);
        return writer->may_allocate;
    case CALLS: return random_write_call(writer, scope);
    default:
        if (scope.members.text[0])
            write_collective(writer, scope);
        return scope.members.text[0];
    }
}

static void write_statement(struct writer *writer, struct scope scope)
{
    unsigned choice = below(&writer->source.random, (2 * scope.nesting + 4) * (FEATURE_COUNT - 1));
    writer->cost += scope.repeats;
    /* The places that allow collectives are few, so they get more than their share. */
    if (choice < FEATURE_COUNT + 2 && write_feature(writer, scope, (enum feature)MIN(choice, COLLECTIVES)))
        return;
    if (scope.break_label && chance(writer, 8))
        branch_maybe(writer, chance(writer, 2) ? scope.break_label : scope.continue_label);
    else
        values_statement(&writer->values);
}

void random_write_statements(struct writer *writer, struct scope scope, unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        struct step step = step_begin(&writer->values);
        write_statement(writer, scope);
        step_end(&writer->values, step);
    }
}
