/* libgemmlet_blas stands in front of psgemm_ and pdgemm_, but cannot stand in for them. As a version that is
 * not the default, each is bound by the loader and unseen by the linker, which still takes ScaLAPACK's. */
VERSION {
    GEMMLET_0 { local: gemmlet_psgemm_; gemmlet_pdgemm_; };
}
"psgemm_@GEMMLET_0" = gemmlet_psgemm_;
"pdgemm_@GEMMLET_0" = gemmlet_pdgemm_;
