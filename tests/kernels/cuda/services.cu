// What a kernel asks of the runtime: printing, assertions and the heap.
#include "sizes.h"

#include <assert.h>
#include <stdio.h>

// Barriers fix the order of the lines.
KERNEL print(const unsigned *in, unsigned *)
{
    for (unsigned turn = 0; turn < BLOCK; turn += 21) {
        if (thread_index() == turn)
            printf("%s %2u: %08x %+d %llu %.3f %c%%\n", turn % 2 ? "odd" : "even", turn, in[turn], int(in[turn]),
                   in[turn] * 1000003ull, in[turn] / 1024.0, 'a' + in[turn] % 26);
        __syncthreads();
    }
}

KERNEL assertion_that_holds(const unsigned *in, unsigned *out)
{
    unsigned value = in[thread_index()];
    assert(value != in[thread_index() + 1]);
    out[thread_index()] = value;
}

KERNEL assertion_that_fails(const unsigned *in, unsigned *)
{
    assert(in[thread_index()] != in[70]);
}

struct Node {
    Node *next;
    unsigned value;
};

// Each thread reverses its values through a list on the heap.
KERNEL linked_list(const unsigned *in, unsigned *out)
{
    Node *head = nullptr;
    for (unsigned i = 0; i < ITEMS; i++)
        head = new Node{head, in[thread_index() * ITEMS + i]};
    for (unsigned i = 0; head; i++) {
        Node *node = head;
        out[thread_index() * ITEMS + i] = node->value;
        head = node->next;
        delete node;
    }
}
