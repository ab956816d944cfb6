/* One shape's candidates, and the order in which to try them. */
#ifndef GEMMLET_TOOLS_TUNE_FRONTIER_H
#define GEMMLET_TOOLS_TUNE_FRONTIER_H

#include "gemm/plan/plan.h"
#include "tools/tune/space.h"

enum standing {
    CANDIDATE_UNTRIED,
    CANDIDATE_CHECKED, /* right, but not timed */
    CANDIDATE_TIMED,
    CANDIDATE_REFUSED, /* by the compiler or the library */
    CANDIDATE_WRONG,
    CANDIDATE_FAULTED,
    CANDIDATE_HUNG
};

enum source { FROM_DEFAULT, FROM_FILE, FROM_MODEL, FROM_NEIGHBOUR };

/* The order of a shape's timings: every candidate briefly, then the fastest few, then the best of those. */
enum stage { SCREENING, SEMIFINAL, FINAL, STAGES };

struct candidate {
    struct config config;
    uint64_t kernel; /* the same for all that run the same code */
    bool built_in;
    double predicted; /* clocks */

    /* The lower, the sooner it is tried. Each is infinite until the model, or a neighbour, proposes it. */
    double promise, hope;
    bool expanded; /* its neighbours have been proposed */

    enum standing standing;
    enum source source;
    int turn;   /* how many were tried before it */
    char *note; /* from malloc: what went wrong, or NULL */
    struct stage_time {
        double seconds, spread; /* 0 if it did not run at this stage */
        double relative;        /* to the default's time in the same group */
    } times[STAGES];
    struct {
        double relative; /* 0 if it ran at no other size */
        int64_t size;
    } worst; /* of its times at other sizes of a range */
};

struct frontier;

/* Starts with the default, as the first candidate, and then every kernel of the space with the launches that
 * the cost model likes best. The space must outlive the frontier. */
gemmlet_status frontier_create(const struct space *space, const struct plan_key *plan_key,
                               const struct config *default_config, struct frontier **frontier);
void frontier_destroy(struct frontier *frontier); /* NULL is allowed */

/* Candidates never move. */
struct candidate *frontier_candidates(struct frontier *frontier, size_t *count);

/* Finds or adds a candidate, whatever the pins say. NULL, with a message, if it cannot serve the shape. */
struct candidate *frontier_add(struct frontier *frontier, const struct config *config);

/* Proposes the neighbours of the candidates that were screened close to the fastest. */
void frontier_expand(struct frontier *frontier);

/* Offers `take` the untried candidates, best first, until it has taken `most`: `neighbours` from their queue
 * for each one from the model's. Gives how many it took. `take` must not take the same one twice. */
typedef bool candidate_taker(void *context, struct candidate *candidate, enum source source);
int frontier_offer(struct frontier *frontier, int most, int neighbours, candidate_taker *take, void *context);

#endif
