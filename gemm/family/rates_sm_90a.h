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
    X(wgmma, 0.000625) /* a 16-bit multiply-add */ \
    X(tma_line, 1.34) /* a line of a box */ \
    X(tma_box, 168) /* issuing a box */ \
    X(latency, 1580) /* a copy, which the stages share */ \
    X(copier_word, 0.957) /* a word for every lane of a warp of copiers */ \
    X(promote_word, 7.23) /* promoting one of a thread's accumulators */ \
    X(warpgroup_start, 1230) /* starting a tile */ \
    X(box_byte, 0.0318) /* a byte of C that leaves by TMA */ \
    X(straight_word, 21.3) /* a term in straight-line code, for each of a thread's accumulators */ \
    X(strip, 1280) /* a strip of the linear epilogue's rolled loop */ \
    /* ---- multistage.c ---- */ \
    X(element_copy, 0.442) /* more for a byte that is copied alone */ \
    /* ---- streaming.c ---- */ \
    X(stream_byte, 0.0322) /* a byte that is loaded */ \
    X(stream_turn, 178) /* a warp's loads for a tile, or for a single step */ \
    /* ---- tiny.c ---- */ \
    X(tiny_launch, 0.867) /* the share of a launch's time that it takes */ \
    X(tiny_round, 797)  /* a round of loads */ \
    X(tiny_issue, 0.534) /* a warp's instruction */ \
    X(tiny_line, 0.67)  /* a cache line that an access reaches */ \
    /* ---- Several families ---- */ \
    X(mma, 0.00243) /* a 16-bit multiply-add without wgmma */ \
    X(fma, 0.00981) /* an f32 one */ \
    X(shared_read, 0.0118) /* a byte of shared memory that wgmma or a warp reads */ \
    X(receive_byte, 0.0133)  /* a byte that is copied into shared memory */ \
    X(stage_turn, 210)  /* a round of barriers */ \
    X(block_start, 5000) /* starting a block that has one tile */ \
    X(chunk, 484) /* a chunk of a rolled epilogue */ \
    X(chunk_element, 0.451) /* and an element of it */ \
    X(general_term, 1.54)  /* the share more for each term */ \
    /* ---- plan/cost.c: an SM ---- */ \
    X(turn, 1140) /* handing over to the other team */ \
    X(cluster_add, 674) /* adding across a cluster */ \
    X(cluster_byte, 0.0704) /* and a byte of accumulators that is sent */ \
    X(split_add, 2160) /* leaving a slice of split-K */ \
    X(split_slice, 107)  /* gathering one */ \
    X(split_byte, 0.0202) /* a byte of either */ \
    /* ---- Memory, over its peak rate; L2; and power ---- */ \
    X(memory_write, 1.33) \
    X(crossing, 0.266) /* more for an input that both halves of L2 need */ \
    X(memory_latency, 526) /* a time, for each round trip of the bytes in flight */ \
    X(cache_share, 0.121)  /* the share of L2 that keeps inputs from one wave to the next */ \
    X(cache_byte, 0.0217) /* a byte that an SM reads from L2 */ \
    X(merge_gain, 0.504) /* the share of the reads that a GPC could merge which it does */ \
    X(cluster_read, 0.654) /* the share more for the reads of a cluster along k */ \
    X(cache_write, 1.67) /* the weight of a byte of C against a read */ \
    X(partial_write, 3.42) /* and if it is written in parts of cache lines */ \
    X(power_product, 0.587) /* the time at the power limit, as a share of the products' */ \
    X(power_cache, 0.00706) /* and for a byte from L2 */ \
    /* ---- A plan ---- */ \
    X(launch, 3540) \
    X(block_launch, 5.51) /* more for each block of the first wave */ \
    X(cluster_start, 477) /* and for multicast */ \
    X(narrowed, 508) /* and for tiles that are narrowed */ \
    X(pack_launch, 4680) /* a further kernel */ \
    X(pack_byte, 2.13) /* a byte that it packs, over memory's peak rate */ \
    X(repack_k, 2.09) /* an element of k, which one block repacks alone for an MMA step */
// clang-format on

#define RATE_FIELD(name, value) double name;
struct rates {
    RATES(RATE_FIELD)
};
#undef RATE_FIELD

#endif
