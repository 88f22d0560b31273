// Notes on loops what the user has asked of them, before inlining and LLVM's own hints blur that.
#pragma once
#include "llvm/IR/PassManager.h"

// Whether the front end was told to unroll. If not, it marks every loop just as `#pragma nounroll` does.
enum class Unrolling { On, Off, Unknown };

// Adds the hints `hedra.off` and `hedra.nounroll`, which go along when a function is inlined.
struct TagPass : llvm::PassInfoMixin<TagPass> {
  Unrolling unrolling;
  explicit TagPass(Unrolling unrolling) : unrolling(unrolling) {}
  llvm::PreservedAnalyses run(llvm::Module &module, llvm::ModuleAnalysisManager &analyses);
};
