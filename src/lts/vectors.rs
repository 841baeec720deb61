//! Compiles hot loops for several generations of processor, and picks one at run time.

use pulp::{Arch, Simd, WithSimd};

/// Runs `body` with the widest vectors that the processor has. That covers only what is inlined
/// into it, so the closure and its callees need `#[inline(always)]`.
#[inline]
pub fn vectorised<T>(body: impl FnMut() -> T) -> T {
    // A closure alone would be called through a shim that is not inlined.
    struct Body<F>(F);

    impl<T, F: FnMut() -> T> WithSimd for Body<F> {
        type Output = T;

        #[inline(always)]
        fn with_simd<S: Simd>(mut self, _: S) -> T {
            (self.0)()
        }
    }

    Arch::new().dispatch(Body(body))
}
