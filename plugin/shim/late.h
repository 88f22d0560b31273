#pragma once
#include "llvm/IR/PassManager.h"

// Finishes, after LLVM's own optimizations, what the pass has kept from them.
//
// - A function marked `hedra-final` needs none, and is `optnone` until now. Its addresses are in their final form too.
// - One marked `hedra-if-last=N` has nothing to do unless its last N arguments are true. Its callers now test
//   those in turn. An earlier branch would cost the loops behind it what LLVM knows of their bounds.
// - The original loops behind such a test are aligned.
// - Loops marked `hedra.deferred` were kept as they are for link time, and are free again.
struct LatePass : llvm::PassInfoMixin<LatePass> {
  llvm::PreservedAnalyses run(llvm::Module &module, llvm::ModuleAnalysisManager &analyses);
  static bool isRequired() { return true; }
};
