/* shapes: the distance from a point to a union of carved solids, as a CSG modeller would emit it. The solids stand on a
 * lattice, and the offset from each lattice plane, and its square, are computed once and shared. Those are what keep
 * over 100 values live. */
#include "suite/random.h"
#include "suite/suite.h"
#include "suite/writer.h"

enum { AXES = 3, PLANES = 22 };

struct model {
    struct writer writer;
    struct random random;
    struct value point[AXES];
    struct value offsets[AXES][PLANES]; /* Empty until first needed. */
    struct value squares[AXES][PLANES];
};

/* A lattice point, with the axes in the order in which a primitive uses them. */
struct place {
    uint32_t axes[AXES];
    uint32_t planes[AXES];
};

static struct value combine(struct model *model, const char *opcode, struct value a, struct value b)
{
    return WRITE_FLOAT(&model->writer, opcode, a.text, b.text);
}

static struct value offset(struct model *model, const struct place *place, unsigned which)
{
    uint32_t axis = place->axes[which], plane = place->planes[axis];
    struct value *known = &model->offsets[axis][plane];
    if (!known->text[0])
        *known = combine(model, "sub.f32", model->point[axis], float_constant((2.0f * plane + 1) / PLANES - 1));
    return *known;
}

static struct value square(struct model *model, const struct place *place, unsigned which)
{
    uint32_t axis = place->axes[which];
    struct value *known = &model->squares[axis][place->planes[axis]];
    if (!known->text[0]) {
        struct value distance = offset(model, place, which);
        *known = combine(model, "mul.f32", distance, distance);
    }
    return *known;
}

static struct value random_length(struct model *model, double low, double high)
{
    return float_constant((float)random_between(&model->random, low, high));
}

/* The length of a vector whose squared components are given, less a random radius. */
static struct value round_off(struct model *model, struct value first, struct value second, double radius)
{
    struct value length = WRITE_FLOAT(&model->writer, "sqrt.rn.f32", combine(model, "add.f32", first, second).text);
    return combine(model, "sub.f32", length, random_length(model, radius / 2, radius));
}

static struct value cylinder(struct model *model, const struct place *place, double radius)
{
    struct value first = square(model, place, 0);
    return round_off(model, first, square(model, place, 1), radius);
}

static struct value slab(struct model *model, const struct place *place, unsigned which, double reach)
{
    struct value distance = offset(model, place, which);
    struct value above = combine(model, "sub.f32", distance, random_length(model, reach / 2, reach));
    struct value below = combine(model, "sub.f32", random_length(model, -reach, -reach / 2), distance);
    return combine(model, "max.f32", above, below);
}

static struct value sphere(struct model *model, const struct place *place, double radius)
{
    struct value first = square(model, place, 0);
    struct value across = combine(model, "add.f32", first, square(model, place, 1));
    return round_off(model, across, square(model, place, 2), radius);
}

static struct value torus(struct model *model, const struct place *place, double radius)
{
    struct value ring = cylinder(model, place, radius);
    struct value ring_square = combine(model, "mul.f32", ring, ring);
    return round_off(model, ring_square, square(model, place, 2), radius / 3);
}

static struct value disc(struct model *model, const struct place *place, double radius)
{
    struct value side = cylinder(model, place, radius);
    return combine(model, "max.f32", side, slab(model, place, 2, radius));
}

static struct value box(struct model *model, const struct place *place, double reach)
{
    struct value distance = slab(model, place, 0, reach);
    for (unsigned which = 1; which < AXES; which++)
        distance = combine(model, "max.f32", distance, slab(model, place, which, reach));
    return distance;
}

static struct value primitive(struct model *model, struct place *place, double size)
{
    random_distinct(&model->random, AXES, place->axes, AXES);
    /* Two in three are boxes, which keeps square roots to about 4% of the operations. */
    switch (random_below(&model->random, 9)) {
    case 0: return sphere(model, place, size);
    case 1: return torus(model, place, size);
    case 2: return disc(model, place, size);
    default: return box(model, place, size);
    }
}

/* A primitive, perhaps joined to a second, perhaps with a third carved out. */
static struct value solid(struct model *model)
{
    struct place place;
    for (unsigned axis = 0; axis < AXES; axis++)
        place.planes[axis] = random_below(&model->random, PLANES);
    struct value distance = primitive(model, &place, 0.1);
    if (random_below(&model->random, 2))
        distance = combine(model, "min.f32", distance, primitive(model, &place, 0.1));
    if (random_below(&model->random, 2)) {
        struct value hole = WRITE_FLOAT(&model->writer, "neg.f32", primitive(model, &place, 0.06).text);
        distance = combine(model, "max.f32", distance, hole);
    }
    return distance;
}

void generate_shapes(struct text *source, uint32_t size, uint64_t seed)
{
    struct model model = {.random = {seed}};
    for (unsigned axis = 0; axis < AXES; axis++)
        model.point[axis] = write_random_float(&model.writer, axis);
    struct value distance = solid(&model);
    while (model.writer.statements < size)
        distance = combine(&model, "min.f32", distance, solid(&model));
    writer_finish(&model.writer, &distance, 1, source);
}
