/* The cost model's constants, fitted to an H100 as docs/planner.md describes.
 *
 * Times are in clocks of a processor at its peak frequency. Each has a physical meaning, but the fit is
 * free to move it to make up for what the model leaves out. */
#ifndef GEMMLET_GEMM_FAMILY_RATES_H
#define GEMMLET_GEMM_FAMILY_RATES_H

/* name, value, and what it is the time of unless it says otherwise */
// clang-format off
#define RATES(X) \
    /* ---- A processor's work on one tile of k ---- */ \
    X(wgmma, 0.000671)                  /* a multiply-add, by each kind of instruction */ \
    X(mma, 0.0011) \
    X(mma_f64, 0.00713) \
    X(fma, 0.00711) \
    X(fma_read, 0.0176)                 /* more, for a byte of shared memory that is read for FMA */ \
    X(fma_banks, 0.0781)                /* the share more, in a small part of a tile, if both inputs are K-major */ \
    X(fma_lone, 0.0522)                 /* and if a block has its processor to itself */ \
    X(limb_products, 1.33)              /* the products of limbs, over those of the same tile without */ \
    X(promoted_products, 0.942)         /* and those that are promoted */ \
    X(integer_products, 0.937)          /* and those of i8, which draw less power */ \
    X(wgmma_read, 0.0138)               /* a byte of shared memory that wgmma reads */ \
    X(fragment_read, 0.0139)            /* or that a warp loads */ \
    X(tensor_byte, 0.00995)             /* a byte that a tensor copy brings in */ \
    X(multicast_byte, 0.015)            /* the same, when several blocks get it */ \
    X(lone_multicast, 0.0129)           /* the same for B, when one warpgroup has a tile of 64 rows */ \
    X(tensor_line, 1.69)                /* a line of a box */ \
    X(crooked_line, 1.64)               /* more for one that straddles two cache lines */ \
    X(absent_line, 1.01)                /* for one that lies outside the matrix */ \
    X(cut_line, 2.6)                    /* and for one that crosses its edge */ \
    X(copy_byte, 0.0246)                /* a byte that multistage copies */ \
    X(element_byte, 0.108)              /* more, if it does so by elements */ \
    X(word_copy, 0.0413)                /* or for an element of 32 bits or more, which it need not wait for */ \
    X(stream_byte, 0.0331)              /* a byte that streaming loads */ \
    X(stream_across, 1.09)              /* the share more for runs shorter than a piece */ \
    X(stream_unaligned, 0.486)          /* and for unaligned ones */ \
    /* ---- A block's wait for one tile of k ---- */ \
    X(stage_turn, 242)                  /* a consumer's round of barriers and products */ \
    X(lone_group, 0.0277)               /* the share of products that one warpgroup cannot overlap */ \
    X(promote_turn, 132)                /* waiting for the products of a part that is added apart */ \
    X(promote_sum, 1.2)                 /* and adding one of a thread's sums */ \
    X(tensor_box, 147)                  /* issuing a box */ \
    X(latency, 808)                     /* a copy, which the stages share */ \
    X(cluster_latency, 1390)            /* the same in a cluster */ \
    X(copy_turn, 636)                   /* multistage's round of barriers */ \
    X(element_turn, 579)                /* a piece that it copies by elements */ \
    X(stream_turn, 2250)                /* a streaming warp's loads for a tile */ \
    X(step_turn, 1230)                  /* and for a single step */ \
    X(edge_turn, 837)                   /* the same for the first steps */ \
    /* ---- Starting and finishing an item ---- */ \
    X(warpgroup_item, 1030)             /* starting one, in each family */ \
    X(fma_item, 5400) \
    X(multistage_item, 4950) \
    X(streaming_item, 3600) \
    X(turn, 623)                        /* handing over to the other team */ \
    X(mapped_sum, 0.0588)               /* an element of C, by each path of the epilogue */ \
    X(transposed_sum, 0.0867) \
    X(aligned_sum, 0.0823) \
    X(unaligned_sum, 0.0973) \
    X(unaligned_store, 0.104)           /* an element of an unaligned C, in the unit that all warps share */ \
    X(unaligned_run, 4.22)              /* and a chunk's part of a row */ \
    X(staged_chunk, 924)                /* and a chunk, in a warp that has its scheduler to itself */ \
    X(crowded_chunk, 0.0106)            /* the share more for each other warp there */ \
    X(wide_sum, 0.237)                  /* the share more for an aligned C of 32 bits or more */ \
    X(vector_chunk, 544)                /* more in a chunk for scales, and for biases */ \
    X(vector_sum, 0.0421)               /* and in an element */ \
    X(activation_sum, 0.327)            /* and for a smooth activation */ \
    X(mapped_threads, 127)              /* the number of threads that reach the first two rates */ \
    X(mapped_share, 0.0659)             /* the share of an epilogue that holds up other products */ \
    X(staged_share, 0.0829) \
    X(write_burst, 0.375)               /* the share of the time to write C that a lone team cannot hide */ \
    /* ---- Dividing k ---- */ \
    X(cluster_add, 440)                 /* adding across a cluster */ \
    X(cluster_byte, 0.0677)             /* a byte that a block receives there */ \
    X(split_add, 1920)                  /* leaving a part in scratch memory */ \
    X(split_byte, 0.0191)               /* a byte that a block writes or gathers */ \
    X(split_round, 1110)                /* a round of the gathering loads */ \
    /* ---- Memory: times over those at its peak rate ---- */ \
    X(memory, 1.11)                     /* reading */ \
    X(memory_reread, 0.361)             /* more for a byte that several patches wait for */ \
    X(memory_write, 0.716)              /* writing C */ \
    X(write_back, 0.469)                /* more if it does not fit in L2 */ \
    X(write_padding, 0.594)             /* and for the share of its tiles that is padding */ \
    X(write_area, 7.05e-06)             /* and for each element of a tile */ \
    X(write_parts_area, 8.92e-05)       /* more again if C is unaligned, so that its sectors arrive in parts */ \
    X(write_parts_run, 0.715)           /* and then for chunks as narrow as a fragment */ \
    X(write_straddle, 0.119)            /* more when tiles end inside cache lines */ \
    X(memory_part, 0.117)               /* the parts of a split k */ \
    X(memory_latency, 227)              /* a time, added for each round trip of the bytes in flight */ \
    X(cache_share, 0.105)               /* the share of L2 that keeps inputs from one wave to the next */ \
    /* ---- L2: bytes are counted for each processor, and weighed against one that is read ---- */ \
    X(cache_byte, 0.00303)              /* the time of that byte */ \
    X(crooked_cache, 1.49)              /* the weight more of lines that straddle */ \
    X(narrow_cache, 1.42)               /* of lines narrower than the cache's */ \
    X(apart, 0.464)                     /* and for each further block of a cluster along k */ \
    X(cache_write, 1.88)                /* the weight of C in whole sectors */ \
    X(sector_write, 5.43)               /* in pieces */ \
    X(element_write, 2.93)              /* and in single elements */ \
    X(transposed_write, 6.57)           /* the same three when C's lines are the tile's columns */ \
    X(transposed_sector_write, 16.6) \
    X(transposed_element_write, 22) \
    X(hot_line, 5.09)                   /* a time: a request for the one cache line that all blocks want */ \
    X(first_line, 4.4)                  /* the same time, for the first tile of k */ \
    X(spread, 13.7)                     /* the number of tiles of k over which blocks drift apart */ \
    /* ---- Energy, as time at the power limit ---- */ \
    X(power_product, 0.0232)            /* the share of the products' time */ \
    X(power_zero, 1.27)                 /* the weight of products of padding */ \
    X(power_shared, 0.0041)             /* a byte of shared memory */ \
    X(power_cache, 0.00934)             /* a byte from L2 */ \
    X(power_memory, 0.321)              /* the share of memory's time */ \
    X(idle_power, 0.423)                /* the share of an epilogue that a higher clock does not make up for */ \
    X(cool, 176)                        /* what a kernel gains before the limit binds */ \
    /* ---- A launch ---- */ \
    X(launch, 1260) \
    X(exposed_start, 1010)              /* a block's set-up, when it has to wait for a processor */ \
    X(cluster_start, 483)               /* more in a cluster */ \
    X(teams_start, 144)                 /* and with two teams, whose first item nothing overlaps */ \
    X(first_row, 1.92)                  /* a row of the first tile */ \
    X(crowding, 1)                      /* the chance that a block shares a processor while another is idle */ \
    X(cluster_crowding, 1)              /* the same in a cluster */ \
    X(cleave_byte, 0.302)               /* a byte that is split into limbs */ \
    X(cleave_k, 2.87)                   /* and a limb of a row, in a block that has the memory to itself */ \
    X(plain_launch, 5020)               /* the launch of the plain kernel after a product of limbs */ \
    X(plain_byte, 0.000541)             /* and its look at a byte of C */ \
    X(pack_launch, 1960)                /* the packing kernel's launch */ \
    X(pack_byte, 0.133)                 /* and a byte that it packs */
// clang-format on

#define RATE_FIELD(name, value) double name;
struct rates {
    RATES(RATE_FIELD)
};
#undef RATE_FIELD

#endif
