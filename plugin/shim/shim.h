// What the shim's files share.
#pragma once
#include "llvm-c/Core.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/PassManager.h"

// The analyses of the running pipeline. Rust sees this only as an opaque pointer.
struct Host {
  llvm::FunctionAnalysisManager &analyses;
  bool precedesFullLto = false;
};

// A string that stays owned by the side that made it.
struct Text {
  const char *bytes;
  size_t length;
  operator llvm::StringRef() const { return {bytes, length}; }
};

inline Text textOf(llvm::StringRef text) { return {text.data(), text.size()}; }

// Where the user would look for an instruction: at the start of the loop that it closes, and outside of code that was
// inlined from other files.
inline const llvm::DILocation *userLocation(const llvm::Instruction *instruction) {
  const llvm::DILocation *at = instruction->getDebugLoc();
  if (llvm::MDNode *loop = instruction->getMetadata(llvm::LLVMContext::MD_loop))
    if (loop->getNumOperands() > 1 && llvm::isa<llvm::DILocation>(loop->getOperand(1)))
      at = llvm::cast<llvm::DILocation>(loop->getOperand(1));
  if (!at) return nullptr;
  llvm::StringRef own = at->getInlinedAtScope()->getFilename();
  while (at->getInlinedAt() && at->getFilename() != own) at = at->getInlinedAt();
  return at;
}
