/* ptxlab: the GPU's end of the queue of messages. For channel.cuh. */
#ifndef PTXLAB_DETAIL_LETTERS_CUH
#define PTXLAB_DETAIL_LETTERS_CUH

#include "slots.cuh"

namespace ptxl_detail
{

/* A last message may come just before the close, so the queue is looked at after that is seen. */
PTXL_INLINE ptxl_outcome try_receive(ptxl_link *link, void *buffer, u32 capacity, u32 *size)
{
    ptxl_board *board = fixed(link->board);
    for (bool closed = false;;) {
        u32 number = peek(&link->received);
        ptxl_letter *letter = &board->letters[number % PTXL_LETTERS];
        if (acquire_from_host(&letter->sent) == number + 1 && acquire_swap(&link->received, number, number + 1)) {
            u32 whole = *size = letter->size, kept = min(whole, capacity);
            for (u32 i = 0; 8 * i < kept; i++)
                write_word(buffer, kept, i, letter->words[i]);
            release_to_host(&letter->taken, number + 1);
            return kept == whole ? PTXL_DONE : complain(link, PTXL_TOO_LARGE, PTXL_TROUBLE_SMALL_BUFFER);
        }
        if (peek(&link->received) != number)
            continue;
        if (closed)
            return PTXL_CLOSED;
        if (!(closed = acquire_from_host(&board->closed)))
            return PTXL_PENDING;
    }
}

} // namespace ptxl_detail

#endif
