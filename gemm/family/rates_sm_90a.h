/* The cost model's constants, fitted to bench/timings/ as docs/architecture.md describes.
 *
 * Times are in clocks of an SM at its peak frequency. Each has a physical meaning, but the fit is free to
 * move it to make up for what the model leaves out. */
#ifndef GEMMLET_GEMM_FAMILY_RATES_SM_90A_H
#define GEMMLET_GEMM_FAMILY_RATES_SM_90A_H

/* name, value, and what it is the time of unless it says otherwise */
// clang-format off
#define RATES(X) \
    /* ---- warpgroup.c ---- */ \
    X(wgmma, 0.000612) /* a 16-bit multiply-add */ \
    X(wgmma_read, 0.0103)  /* a byte of shared memory that it reads */ \
    X(tma_line, 1.91) /* a line of a box */ \
    X(tma_box, 180) /* issuing a box */ \
    X(latency, 1160) /* a copy, which the stages share */ \
    X(cluster_latency, 2150) /* the same if it is multicast */ \
    X(promote_word, 7.6)  /* promoting one of a thread's accumulators */ \
    X(warpgroup_start, 1570) /* starting a tile */ \
    X(box_byte, 0.0306) /* a byte of C that leaves by TMA */ \
    X(straight_word, 7.25) /* a term in straight-line code, for each of a thread's accumulators */ \
    X(strip, 2100) /* a strip of the linear epilogue's rolled loop */ \
    /* ---- multistage.c ---- */ \
    X(fragment_read, 0.0141) /* a byte of shared memory that a warp loads */ \
    X(element_copy, 0.523) /* more for a byte that is copied alone */ \
    /* ---- streaming.c ---- */ \
    X(stream_byte, 0.04)   /* a byte that is loaded */ \
    X(stream_turn, 470) /* a warp's loads for a tile, or for a single step */ \
    /* ---- Several families ---- */ \
    X(mma, 0.00215) /* a multiply-add, by each kind of instruction */ \
    X(mma_f64, 0.00917) \
    X(fma, 0.00955) \
    X(receive_byte, 0.0123) /* a byte that is copied into shared memory */ \
    X(stage_turn, 57.5) /* a round of barriers */ \
    X(block_start, 5580) /* starting a block that has one tile */ \
    X(chunk, 858) /* a chunk of a rolled epilogue */ \
    X(chunk_element, 0.404) /* and an element of it */ \
    X(general_term, 0.544) /* the share more for each term */ \
    X(scattered, 1.17) /* the share more for a C that is misaligned, or transposed */ \
    /* ---- plan/cost.c: an SM ---- */ \
    X(turn, 1110) /* handing over to the other team */ \
    X(crowding, 0.636) /* the share of an SM's spare room that clusters take while other SMs are free */ \
    X(cluster_add, 459) /* adding across a cluster */ \
    X(cluster_byte, 0.0925) /* and a byte of accumulators that is sent */ \
    X(split_add, 1510) /* leaving a slice of split-K */ \
    X(split_slice, 146) /* gathering one */ \
    X(split_byte, 0.0227) /* a byte of either */ \
    /* ---- Memory, over its peak rate; L2; and power ---- */ \
    X(memory_write, 1.23) \
    X(crossing, 0.356) /* more for an input that both halves of L2 need */ \
    X(memory_latency, 416) /* a time, for each round trip of the bytes in flight */ \
    X(cache_share, 0.085)  /* the share of L2 that keeps inputs from one wave to the next */ \
    X(cache_byte, 0.0188) /* a byte that an SM reads from L2 */ \
    X(multicast_gain, 0.648) /* the share of the saved reads that count: L2 also merges neighbours' own */ \
    X(cache_write, 1.37) /* the weight of a byte of C against a read */ \
    X(partial_write, 3.49) /* and if it is written in parts of cache lines */ \
    X(hot_line, 12.6) /* a request for a cache line that all blocks want */ \
    X(power_product, 0.601) /* the time at the power limit, as a share of the products' */ \
    X(power_cache, 0.00472) /* and for a byte from L2 */ \
    /* ---- A plan ---- */ \
    X(launch, 5210) \
    X(block_launch, 2.52) /* more for each block of the first wave */ \
    X(first_row, 3.97) /* for each row of the first tiles */ \
    X(cluster_start, 684) /* and for multicast */ \
    X(pack_launch, 4320) /* a further kernel */ \
    X(pack_byte, 2.51) /* a byte that it packs, over memory's peak rate */ \
    X(repack_k, 2.01) /* an element of k, which one block repacks alone for an MMA step */
// clang-format on

#define RATE_FIELD(name, value) double name;
struct rates {
    RATES(RATE_FIELD)
};
#undef RATE_FIELD

#endif
