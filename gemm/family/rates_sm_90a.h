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
    X(wgmma, 0.000624) /* a 16-bit multiply-add */ \
    X(tma_line, 1.38) /* a line of a box */ \
    X(tma_box, 168) /* issuing a box */ \
    X(latency, 1680) /* a copy, which the stages share */ \
    X(copier_word, 0.925) /* a word for every lane of a warp of copiers */ \
    X(promote_word, 7.47) /* promoting one of a thread's accumulators */ \
    X(warpgroup_start, 1240) /* starting a tile */ \
    X(box_byte, 0.0329) /* a byte of C that leaves by TMA */ \
    X(straight_word, 22.1) /* a term in straight-line code, for each of a thread's accumulators */ \
    X(strip, 1290) /* a strip of the linear epilogue's rolled loop */ \
    /* ---- multistage.c ---- */ \
    X(element_copy, 0.448) /* more for a byte that is copied alone */ \
    /* ---- streaming.c ---- */ \
    X(stream_byte, 0.0324) /* a byte that is loaded */ \
    X(stream_turn, 174) /* a warp's loads for a tile, or for a single step */ \
    /* ---- tiny.c ---- */ \
    X(tiny_launch, 0.893) /* the share of a launch's time that it takes */ \
    X(tiny_round, 943)  /* a round of loads */ \
    X(tiny_issue, 0.599) /* a warp's instruction */ \
    X(tiny_line, 0.958) /* a cache line that an access reaches */ \
    /* ---- Several families ---- */ \
    X(mma, 0.00245) /* a 16-bit multiply-add without wgmma */ \
    X(fma, 0.00985) /* an f32 one */ \
    X(shared_read, 0.0117) /* a byte of shared memory that wgmma or a warp reads */ \
    X(receive_byte, 0.013)   /* a byte that is copied into shared memory */ \
    X(stage_turn, 212)  /* a round of barriers */ \
    X(block_start, 4810) /* starting a block that has one tile */ \
    X(chunk, 446) /* a chunk of a rolled epilogue */ \
    X(chunk_element, 0.544) /* and an element of it */ \
    X(general_term, 1.49)  /* the share more for each term */ \
    /* ---- plan/cost.c: an SM ---- */ \
    X(turn, 1150) /* handing over to the other team */ \
    X(cluster_add, 664) /* adding across a cluster */ \
    X(cluster_byte, 0.0701) /* and a byte of accumulators that is sent */ \
    X(split_add, 2200) /* leaving a slice of split-K */ \
    X(split_slice, 107)  /* gathering one */ \
    X(split_byte, 0.0205) /* a byte of either */ \
    /* ---- Memory, over its peak rate; L2; and power ---- */ \
    X(memory_write, 1.31) \
    X(crossing, 0.268) /* more for an input that both halves of L2 need */ \
    X(memory_latency, 517) /* a time, for each round trip of the bytes in flight */ \
    X(cache_share, 0.123)  /* the share of L2 that keeps inputs from one wave to the next */ \
    X(cache_byte, 0.022)  /* a byte that an SM reads from L2 */ \
    X(merge_gain, 0.514) /* the share of the reads that a GPC could merge which it does */ \
    X(cluster_read, 0.649) /* the share more for the reads of a cluster along k */ \
    X(cache_write, 1.59) /* the weight of a byte of C against a read */ \
    X(partial_write, 3.41) /* and if it is written in parts of cache lines */ \
    X(power_product, 0.549) /* the time at the power limit, as a share of the products' */ \
    X(power_cache, 0.00664) /* and for a byte from L2 */ \
    /* ---- A plan ---- */ \
    X(launch, 3470) \
    X(block_launch, 5.43) /* more for each block of the first wave */ \
    X(cluster_start, 517) /* and for multicast */ \
    X(narrowed, 528) /* and for tiles that are narrowed */ \
    X(pack_launch, 4660) /* a further kernel */ \
    X(pack_byte, 2.11) /* a byte that it packs, over memory's peak rate */ \
    X(repack_k, 2.07) /* an element of k, which one block repacks alone for an MMA step */
// clang-format on

#define RATE_FIELD(name, value) double name;
struct rates {
    RATES(RATE_FIELD)
};
#undef RATE_FIELD

#endif
