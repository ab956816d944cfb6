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
    X(wgmma, 0.000623) /* a 16-bit multiply-add */ \
    X(tma_line, 1.59) /* a line of a box */ \
    X(tma_stub, 5.12) /* more for one that is shorter than a sector */ \
    X(tma_box, 153) /* issuing a box */ \
    X(copier_word, 1.06) /* a word for every lane of a warp of copiers */ \
    X(promote_word, 4.36) /* promoting one of a thread's accumulators */ \
    X(warpgroup_start, 1170) /* starting a tile, or handing over to the other team */ \
    X(box_byte, 0.0381) /* a byte of C that leaves by TMA */ \
    X(straight_word, 34.6) /* a term in straight-line code, for each of a thread's accumulators */ \
    X(strip, 1440) /* a strip of the linear epilogue's rolled loop */ \
    /* ---- multistage.c ---- */ \
    X(element_copy, 0.102) /* more for an element that is copied alone */ \
    /* ---- streaming.c ---- */ \
    X(stream_byte, 0.0306) /* a byte that is loaded */ \
    /* ---- tiny.c ---- */ \
    X(tiny_launch, 1.25) /* the share of a launch's time that it takes */ \
    X(tiny_line, 0.565) /* a cache line that an access reaches, or a sector that a store does */ \
    /* ---- Several families ---- */ \
    X(mma, 0.00216) /* a 16-bit multiply-add without wgmma */ \
    X(fma, 0.00917) /* an f32 one */ \
    X(load_round, 868) /* a thread's round of loads from memory */ \
    X(instruction, 0.51)  /* any other of a warp's */ \
    X(scaling, 0.0151) /* an instruction that decodes a weight, or scales a sum */ \
    X(shared_read, 0.012)  /* a byte of shared memory that wgmma or a warp reads */ \
    X(receive_byte, 0.0146) /* a byte that is copied into shared memory */ \
    X(latency, 1920) /* a copy, which a ring's stages share, or a streaming warp's loads */ \
    X(stage_turn, 229) /* a round of barriers */ \
    X(block_start, 2740) /* starting a block that has one tile */ \
    X(chunk, 658) /* a chunk of a rolled epilogue */ \
    X(chunk_element, 0.465) /* and an element of it */ \
    X(general_term, 1.55) /* the share more for each term */ \
    /* ---- plan/cost.c: an SM ---- */ \
    X(cluster_add, 763) /* adding across a cluster */ \
    X(cluster_byte, 0.0783) /* and a byte of accumulators that is sent */ \
    X(split_add, 2060) /* leaving a slice of split-K */ \
    X(split_slice, 98)   /* gathering one */ \
    X(split_byte, 0.0234) /* a byte of either */ \
    /* ---- Memory, over its peak rate; L2; and power ---- */ \
    X(memory_write, 1.23) \
    X(crossing, 0.15)  /* more for an input that both halves of L2 need */ \
    X(memory_latency, 553) /* a time, for each round trip of the bytes in flight */ \
    X(cache_share, 0.131) /* the share of L2 that keeps inputs from one wave to the next */ \
    X(cache_byte, 0.00147) /* a byte that an SM reads from L2 */ \
    X(merge_gain, 0.943) /* the share of the reads that a GPC could merge which it does */ \
    X(cluster_read, 0.374) /* the share more for the reads of a cluster along k */ \
    X(cache_write, 1.26) /* the weight of a byte of C against a read */ \
    X(partial_write, 2.34) /* and if it is written in parts of cache lines */ \
    X(power_product, 0.163) /* the time at the power limit, as a share of the products' */ \
    X(power_cache, 0.0164) /* and for a byte from L2 */ \
    X(power_memory, 0.554) /* and as a share of the transfers' time */ \
    /* ---- A plan ---- */ \
    X(launch, 2570) \
    X(block_launch, 4.25) /* more for each block of the first wave */ \
    X(longer_start, 624) /* and for multicast, or for tiles that are narrowed */ \
    X(pack_launch, 4760) /* a further kernel */ \
    X(pack_byte, 2.41) /* a byte that it packs, over memory's peak rate */ \
    X(repack_k, 4.82) /* an element of k, which one block repacks alone for an MMA step */
// clang-format on

#define RATE_FIELD(name, value) double name;
struct rates {
    RATES(RATE_FIELD)
};
#undef RATE_FIELD

#endif
