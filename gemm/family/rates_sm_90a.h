/* The cost model's constants, fitted to bench/timings/ as docs/architecture.md describes.
 *
 * Times are in clocks of an SM at its peak frequency. Each has a physical meaning, but the fit is free to
 * move it to make up for what the model leaves out. */
#pragma once

/* name, value, and what it is the time of unless it says otherwise */
// clang-format off
#define RATES(X) \
    /* ---- warpgroup.c ---- */ \
    X(wgmma, 0.000619) /* a 16-bit multiply-add */ \
    X(wgmma_read, 0.0103)  /* a byte of shared memory that it reads */ \
    X(tma_line, 1.95) /* a line of a box */ \
    X(tma_box, 179) /* issuing a box */ \
    X(latency, 1210) /* a copy, which the stages share */ \
    X(cluster_latency, 2170) /* the same if it is multicast */ \
    X(promote_word, 7.72) /* promoting one of a thread's accumulators */ \
    X(warpgroup_start, 1540) /* starting a tile */ \
    X(box_byte, 0.0306) /* a byte of C that leaves by TMA */ \
    X(straight_word, 8) /* a term in straight-line code, for each of a thread's accumulators */ \
    X(strip, 638) /* a strip of the linear epilogue's rolled loop */ \
    /* ---- multistage.c ---- */ \
    X(fragment_read, 0.0147) /* a byte of shared memory that a warp loads */ \
    X(element_copy, 0.521) /* more for a byte that is copied alone */ \
    /* ---- streaming.c ---- */ \
    X(stream_byte, 0.0354) /* a byte that is loaded */ \
    X(stream_turn, 540) /* a warp's loads for a tile */ \
    X(step_turn, 388) /* and for a single step */ \
    /* ---- Several families ---- */ \
    X(mma, 0.00221) /* a multiply-add, by each kind of instruction */ \
    X(mma_f64, 0.0092) \
    X(fma, 0.00954) \
    X(receive_byte, 0.0115) /* a byte that is copied into shared memory */ \
    X(stage_turn, 49.5) /* a round of barriers */ \
    X(block_start, 5850) /* starting a block that has one tile */ \
    X(chunk, 847) /* a chunk of a rolled epilogue */ \
    X(chunk_element, 0.363) /* and an element of it */ \
    X(general_term, 0.564) /* the share more for each term */ \
    X(scattered, 1.4)  /* the share more for a C that is misaligned, or transposed */ \
    /* ---- plan/cost.c: an SM ---- */ \
    X(turn, 1060) /* handing over to the other team */ \
    X(crowding, 0.532) /* the share of an SM's spare room that clusters take while other SMs are free */ \
    X(cluster_add, 552) /* adding across a cluster */ \
    X(cluster_byte, 0.0917) /* and a byte of accumulators that is sent */ \
    X(split_add, 1590) /* leaving a slice of split-K */ \
    X(split_slice, 186) /* gathering one */ \
    X(split_byte, 0.0214) /* a byte of either */ \
    /* ---- Memory, over its peak rate; L2; and power ---- */ \
    X(memory_write, 1.31) \
    X(memory_latency, 410) /* a time, for each round trip of the bytes in flight */ \
    X(cache_share, 0.0878) /* the share of L2 that keeps inputs from one wave to the next */ \
    X(cache_byte, 0.02)   /* a byte that an SM reads from L2 */ \
    X(multicast_gain, 0.66)  /* the share of the saved reads that count: L2 also merges neighbours' own */ \
    X(cache_write, 1.43) /* the weight of a byte of C against a read */ \
    X(partial_write, 3.23) /* and if it is written in parts of cache lines */ \
    X(hot_line, 14.2) /* a request for a cache line that all blocks want */ \
    X(power_product, 0.613) /* the time at the power limit, as a share of the products' */ \
    X(power_cache, 0.00426) /* and for a byte from L2 */ \
    /* ---- A plan ---- */ \
    X(launch, 5680) \
    X(first_row, 2.77) /* more for each row of the first tiles */ \
    X(cluster_start, 670) /* and for multicast */ \
    X(pack_launch, 4230) /* a further kernel */ \
    X(pack_byte, 2.42) /* a byte that it packs, over memory's peak rate */ \
    X(repack_byte, 2.77) /* and one that it packs for an MMA step */ \
    X(repack_k, 2.08) /* an element of k, which one block repacks alone */
// clang-format on

#define RATE_FIELD(name, value) double name;
struct rates {
    RATES(RATE_FIELD)
};
#undef RATE_FIELD
