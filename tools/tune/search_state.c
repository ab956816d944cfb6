/* Records a candidate's failure, or that of the whole search. */
#include "tools/tune/search_state.h"

#include <stdlib.h>

#include "tools/tune/text.h"

void search_call_off(struct search *search, enum fate fate)
{
    search->stopped = true;
    search->shape->fate = fate;
    free(search->shape->note);
    search->shape->note = text_of_error();
}

void search_disqualify(struct search *search, struct candidate *candidate, enum standing standing)
{
    candidate->standing = standing;
    free(candidate->note);
    candidate->note = text_of_error();
    if (candidate != search->baseline)
        return;
    status_set_message("the default configuration failed: %s", gemmlet_last_error());
    search_call_off(search, standing == CANDIDATE_REFUSED ? SHAPE_SKIPPED : SHAPE_FAILED);
}
