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
    X(wgmma, 0.00062)  /* a 16-bit multiply-add */ \
    X(tma_line, 1.39) /* a line of a box */ \
    X(tma_box, 170) /* issuing a box */ \
    X(latency, 1680) /* a copy, which the stages share */ \
    X(copier_word, 0.918) /* a word for every lane of a warp of copiers */ \
    X(promote_word, 7.29) /* promoting one of a thread's accumulators */ \
    X(warpgroup_start, 1210) /* starting a tile */ \
    X(box_byte, 0.0339) /* a byte of C that leaves by TMA */ \
    X(straight_word, 21.8) /* a term in straight-line code, for each of a thread's accumulators */ \
    X(strip, 1320) /* a strip of the linear epilogue's rolled loop */ \
    /* ---- multistage.c ---- */ \
    X(element_copy, 0.467) /* more for a byte that is copied alone */ \
    /* ---- streaming.c ---- */ \
    X(stream_byte, 0.0326) /* a byte that is loaded */ \
    X(stream_turn, 140) /* a warp's loads for a tile, or for a single step */ \
    /* ---- tiny.c ---- */ \
    X(tiny_launch, 0.871) /* the share of a launch's time that it takes */ \
    X(tiny_round, 979)  /* a round of loads */ \
    X(tiny_issue, 0.599) /* a warp's instruction */ \
    X(tiny_line, 0.956) /* a cache line that an access reaches */ \
    /* ---- Several families ---- */ \
    X(mma, 0.00234) /* a 16-bit multiply-add without wgmma */ \
    X(fma, 0.00989) /* an f32 one */ \
    X(shared_read, 0.0116) /* a byte of shared memory that wgmma or a warp reads */ \
    X(receive_byte, 0.0133)  /* a byte that is copied into shared memory */ \
    X(stage_turn, 210)  /* a round of barriers */ \
    X(block_start, 4880) /* starting a block that has one tile */ \
    X(chunk, 459) /* a chunk of a rolled epilogue */ \
    X(chunk_element, 0.52)  /* and an element of it */ \
    X(general_term, 1.55)  /* the share more for each term */ \
    /* ---- plan/cost.c: an SM ---- */ \
    X(turn, 1190) /* handing over to the other team */ \
    X(cluster_add, 592) /* adding across a cluster */ \
    X(cluster_byte, 0.076)  /* and a byte of accumulators that is sent */ \
    X(split_add, 2230) /* leaving a slice of split-K */ \
    X(split_slice, 104)  /* gathering one */ \
    X(split_byte, 0.0204) /* a byte of either */ \
    /* ---- Memory, over its peak rate; L2; and power ---- */ \
    X(memory_write, 1.3) \
    X(crossing, 0.305) /* more for an input that both halves of L2 need */ \
    X(memory_latency, 512) /* a time, for each round trip of the bytes in flight */ \
    X(cache_share, 0.122)  /* the share of L2 that keeps inputs from one wave to the next */ \
    X(cache_byte, 0.0215) /* a byte that an SM reads from L2 */ \
    X(merge_gain, 0.49)  /* the share of the reads that a GPC could merge which it does */ \
    X(cluster_read, 0.679) /* the share more for the reads of a cluster along k */ \
    X(cache_write, 1.51) /* the weight of a byte of C against a read */ \
    X(partial_write, 3.44) /* and if it is written in parts of cache lines */ \
    X(power_product, 0.577) /* the time at the power limit, as a share of the products' */ \
    X(power_cache, 0.00713) /* and for a byte from L2 */ \
    /* ---- A plan ---- */ \
    X(launch, 3510) \
    X(block_launch, 5.2)  /* more for each block of the first wave */ \
    X(cluster_start, 504) /* and for multicast */ \
    X(narrowed, 552) /* and for tiles that are narrowed */ \
    X(pack_launch, 4590) /* a further kernel */ \
    X(pack_byte, 2.11) /* a byte that it packs, over memory's peak rate */ \
    X(repack_k, 1.78) /* an element of k, which one block repacks alone for an MMA step */
// clang-format on

#define RATE_FIELD(name, value) double name;
struct rates {
    RATES(RATE_FIELD)
};
#undef RATE_FIELD

#endif
