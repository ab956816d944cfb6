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
    X(wgmma, 0.00067) /* a 16-bit multiply-add */ \
    X(wgmma_read, 0.0138) /* a byte of shared memory that it reads */ \
    X(tma_byte, 0.012) /* a byte that TMA brings in */ \
    X(tma_line, 1.7) /* a line of a box */ \
    X(tma_box, 147) /* issuing a box */ \
    X(stage_turn, 242) /* a consumer's round of barriers and products */ \
    X(promote_word, 3) /* promoting one of a thread's accumulators */ \
    X(cluster_latency, 1390) /* a multicast copy, which the stages share */ \
    X(warpgroup_start, 1030) /* starting a tile */ \
    X(box_byte, 0.03) /* a byte of C that leaves by TMA */ \
    X(transposed_box_byte, 0.043) /* the same if C's lines are the tile's columns */ \
    X(linear_term, 0.025) /* an element, for each term of the linear epilogue */ \
    /* ---- multistage.c ---- */ \
    X(fragment_read, 0.0139) /* a byte of shared memory that a warp loads */ \
    X(copy_byte, 0.0246) /* a byte that is copied */ \
    X(element_copy, 0.3) /* more for a byte that is copied alone */ \
    X(copy_turn, 636) /* a round of barriers */ \
    X(multistage_start, 4950) /* starting a tile */ \
    /* ---- streaming.c ---- */ \
    X(stream_byte, 0.0331) /* a byte that is loaded */ \
    X(stream_turn, 2250) /* a warp's loads for a tile */ \
    X(step_turn, 1100) /* and for a single step */ \
    X(streaming_start, 3600) /* starting a tile */ \
    /* ---- job.c ---- */ \
    X(mma, 0.0011) /* a multiply-add, by each kind of instruction */ \
    X(mma_f64, 0.00713) \
    X(fma, 0.00711) \
    X(chunk, 924) /* a chunk of a rolled epilogue */ \
    X(chunk_element, 0.33) /* and an element of it */ \
    X(general_term, 0.8) /* the share more for each term */ \
    X(activation, 1.3) /* an element's smooth activation */ \
    /* ---- plan/cost.c: an SM ---- */ \
    X(latency, 808) /* a copy, which the stages share */ \
    X(turn, 623) /* handing over to the other team */ \
    X(hindrance, 0.1) /* the share of an epilogue that holds up other products */ \
    X(cluster_add, 440) /* adding across a cluster */ \
    X(reduced_byte, 0.04) /* a byte of accumulators that is sent or gathered */ \
    X(split_add, 2500) /* leaving a slice of split-K, or gathering them */ \
    /* ---- Memory, over its peak rate; L2; and power ---- */ \
    X(memory_read, 1.11) \
    X(memory_write, 1) \
    X(memory_latency, 227) /* a time, for each round trip of the bytes in flight */ \
    X(cache_share, 0.105) /* the share of L2 that keeps inputs from one wave to the next */ \
    X(cache_byte, 0.01) /* a byte that an SM reads from L2 */ \
    X(cache_write, 2) /* the weight of a byte of C against that */ \
    X(partial_write, 6) /* and if it is written in parts of cache lines */ \
    X(hot_line, 5) /* a request for a cache line that all blocks want */ \
    X(power_product, 0.6) /* the time at the power limit, as a share of the products' */ \
    X(power_cache, 0.009) /* and for a byte from L2 */ \
    /* ---- A plan ---- */ \
    X(launch, 3000) \
    X(cluster_start, 483) /* more in a cluster */ \
    X(pack_launch, 1960) /* a further kernel */ \
    X(pack_byte, 1.7) /* a byte that it packs, over memory's peak rate */ \
    X(repack_byte, 3.8) /* and one that it packs for an MMA step */
// clang-format on

#define RATE_FIELD(name, value) double name;
struct rates {
    RATES(RATE_FIELD)
};
#undef RATE_FIELD

#endif
