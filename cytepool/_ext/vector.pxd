# Types that let the C compiler turn a loop over lanes into vector instructions.

cdef extern from "vector.h":
    # The return type of a function that is compiled for each instruction set.
    ctypedef void vectorized "VECTORIZED void"

    # Pointers that promise not to overlap.
    ctypedef double* doubles "double* __restrict"
    ctypedef const double* const_doubles "const double* __restrict"

    # total[:8] += weight * x[:8]
    void add_eight(doubles total, const_doubles x, double weight) noexcept nogil

    # total[:8] += x[:8] * y[:8]
    void add_products(doubles total, const_doubles x, const_doubles y) noexcept nogil
