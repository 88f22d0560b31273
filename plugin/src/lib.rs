//! Hedra as an LLVM pass plugin.
